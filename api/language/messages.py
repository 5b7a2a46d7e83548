"""A chat's messages, and how they pass through a template without any text becoming a marker."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from ...errors import InputError
from .template import Message, Template
from .tokenizer import Piece, Tokenizer, check_text

_ROLES = ("system", "user", "assistant", "tool")
_PRIVATE_CHARACTERS = range(0xF0000, 0x110000)


@dataclass(frozen=True)
class Turn:
    role: str
    content: Sequence[Piece]
    """Only what a model said itself can hold markers."""
    extras: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """A message's other keys, for the template."""


def read_messages(messages: Any) -> list[Turn]:
    """From the form that OpenAI and transformers use."""
    if not isinstance(messages, list | tuple) or not messages:
        raise InputError("messages must be a list of at least one message")
    return [_read_message(message) for message in cast(Sequence[Any], messages)]


def _read_message(message: Any) -> Turn:
    if not isinstance(message, Mapping):
        raise InputError("a message must be a dictionary with a 'role' and a 'content'")
    extras = dict(cast(Mapping[str, Any], message))
    role = extras.pop("role", None)
    content = extras.pop("content", None)
    if role == "developer":  # OpenAI's newer name.
        role = "system"
    if role not in _ROLES:
        raise InputError(f"a message's role must be one of {', '.join(_ROLES)}, not {role!r}")
    if isinstance(content, list | tuple):
        content = "".join(map(_text_of_part, cast(Sequence[Any], content)))
    elif content is None and role == "assistant":
        content = ""
    extras = {key: value for key, value in extras.items() if value is not None}
    return Turn(role, [check_text(content)], extras)


def _text_of_part(part: Any) -> str:
    fields = cast(Mapping[str, Any], part if isinstance(part, Mapping) else {})
    if (kind := fields.get("type")) != "text":
        raise InputError(
            f"a message's parts must be of the type 'text', not {kind!r}: "
            "tflgpu runs no vision or audio models"
        )
    return check_text(fields.get("text"))


def render_pieces(
    template: Template, tokenizer: Tokenizer, turns: Sequence[Turn], variables: Mapping[str, Any]
) -> list[Piece]:
    """The chat as the template lays it out. `variables` are markup for the keys `*_token` only.

    A template may cut and join texts, so no escape inside a text is safe. Instead it runs a second
    time, with stand-ins for the characters of the texts that a marker could begin or end with.
    The markers in that result can only be the template's own.
    """

    def render(disguise: dict[int, int]) -> list[Piece]:
        def spell(piece: Piece) -> str:
            is_text = isinstance(piece, str)
            return piece.translate(disguise) if is_text else tokenizer.spellings[piece]

        messages: list[Message] = [
            _translated(turn.extras, disguise)
            | {"role": turn.role, "content": "".join(map(spell, turn.content))}
            for turn in turns
        ]
        given = {
            name: value if name.endswith("_token") else _translated(value, disguise)
            for name, value in variables.items()
        }
        reveal = {stand_in: code for code, stand_in in disguise.items()}
        pieces = tokenizer.split(template.render(messages, given))
        return [_translated(piece, reveal) for piece in pieces]

    plain = render({})
    used = set(map(ord, "".join(piece for piece in plain if isinstance(piece, str))))
    edges = {ord(edge) for text in tokenizer.markers for edge in (text[0], text[-1])}
    unused = itertools.filterfalse(used.__contains__, _PRIVATE_CHARACTERS)
    disguise = dict(zip(edges, unused, strict=False))
    if len(disguise) < len(edges):
        raise InputError("the messages hold nearly every character for private use")
    safe = render(disguise)
    # The plain result is the exact one, where the template looks into a text, as for `</think>`.
    return plain if _markers(plain) == _markers(safe) else safe


def _markers(pieces: Iterable[Piece]) -> list[int]:
    return [piece for piece in pieces if isinstance(piece, int)]


def _translated(value: Any, table: dict[int, int]) -> Any:
    """With every text in it translated."""
    if isinstance(value, str):
        return check_text(value).translate(table)
    if isinstance(value, Mapping):
        items = cast(Mapping[Any, Any], value).items()
        return {_translated(key, table): _translated(item, table) for key, item in items}
    if isinstance(value, list | tuple):
        return [_translated(item, table) for item in cast(Sequence[Any], value)]
    return value
