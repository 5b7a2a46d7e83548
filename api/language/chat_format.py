"""How a model's text is tokenised, laid out and ended."""

import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import ModelError
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import Bundle
from .messages import Turn, render_pieces
from .settings import Channel, Settings, Spelled, Tokens, bundle_settings, folder_settings
from .template import Template, gemma_template
from .tokenizer import HuggingFaceTokenizer, Piece, SentencePieceTokenizer, Tokenizer

_TOKENIZER_NAMES = ("tokenizer.json", "tokenizer.model")
_SIZE_BYTES = 8
"""A bundle's compressed tokenizer comes after its size."""


class ChatFormat:
    def __init__(self, tokenizer: Tokenizer, settings: Settings) -> None:
        self.tokenizer = tokenizer
        self.settings = settings
        self.template = None
        if settings.template:
            self.template = Template(settings.template, settings.is_from_bundle)
        start = settings.start
        if start is None:
            start = () if self.template else tuple(tokenizer.first)
        self.start = self.tokens_of(start)
        ends = [] if tokenizer.end is None else [(tokenizer.end,)]
        stops = settings.stops + ends or [(token,) for token in tokenizer.controls]
        self.stop_tokens, self.stop_texts = _sort_stops(stops, tokenizer)
        first = (self.start or tokenizer.first or [-1])[0]
        end = (ends or self.stop_tokens or [(-1,)])[0][0]
        self._variables = {
            "bos_token": tokenizer.spellings.get(first, ""),
            "eos_token": tokenizer.spellings.get(end, ""),
            **settings.variables,
        }

    def tokens_of(self, spelled: Spelled) -> list[int]:
        if not isinstance(spelled, str):
            return list(spelled)
        if spelled in self.tokenizer.markers:
            return [self.tokenizer.markers[spelled]]
        return self.tokenizer.encode(self.tokenizer.split(spelled))

    def lay_out(self, turns: Sequence[Turn], variables: Mapping[str, Any]) -> list[Piece]:
        """The turns and the opening of an answer. Without a template, they are simply joined."""
        if self.template is None:
            return [piece for turn in turns for piece in turn.content]
        return render_pieces(self.template, self.tokenizer, turns, {**self._variables, **variables})

    def encode(self, pieces: list[Piece], is_first: bool) -> list[int]:
        """What `is_first` in a context gets the start token, once."""
        if not is_first:
            return self.tokenizer.encode(pieces)
        if pieces[: len(self.start)] == self.start:
            pieces = pieces[len(self.start) :]
        tokens = self.tokenizer.encode(pieces)
        return tokens if tokens[: len(self.start)] == self.start else self.start + tokens

    def open_channel(self, pieces: Sequence[Piece]) -> Channel | None:
        """The channel that a prompt ends by opening, so that the model starts inside it."""
        if self.template is None:
            return None
        spellings = self.tokenizer.spellings
        ending = "".join(p if isinstance(p, str) else spellings[p] for p in pieces[-3:]).rstrip()
        return next((c for c in self.settings.channels if ending.endswith(c.start.rstrip())), None)


def _sort_stops(stops: list[Spelled], tokenizer: Tokenizer) -> tuple[list[Tokens], list[str]]:
    texts = [stop for stop in stops if isinstance(stop, str) and stop]
    # Exporters repeat a stop with each punctuation mark before it, which belongs to the answer.
    texts = [text for text in texts if not any(text[1:].endswith(other) for other in texts)]
    markers = tokenizer.markers
    tokens = [stop for stop in stops if isinstance(stop, tuple) and stop]
    tokens += [(markers[text.strip()],) for text in texts if text.strip() in markers]
    return list(dict.fromkeys(tokens)), [text for text in texts if text.strip() not in markers]


def load_chat_format(
    bundle: Bundle | None, tokenizer: str | os.PathLike[str] | None
) -> ChatFormat | None:
    """None if there is no tokenizer. A given one replaces the bundle's."""
    settings = bundle_settings(bundle) if bundle else None
    if tokenizer is not None:
        path = _tokenizer_file(Path(tokenizer))
        settings = settings or folder_settings(path.parent)
        is_json = path.suffix.lower() == ".json"
        data = bytes(read_file(path))
    elif bundle and (section := bundle.find("SP_Tokenizer")) is not None:
        is_json = False
        data = bytes(section)
    elif bundle and (section := bundle.find("HF_Tokenizer_Zlib")) is not None:
        is_json = True
        try:
            data = zlib.decompress(section[_SIZE_BYTES:])
        except zlib.error:
            raise ModelError("the bundle is damaged: its tokenizer does not decompress") from None
    else:
        return None
    settings = settings or Settings(is_from_bundle=bundle is not None)

    def read(settings: Settings) -> Tokenizer:
        if is_json:
            return HuggingFaceTokenizer(data, settings.markup)
        return SentencePieceTokenizer(
            data, settings.markup, settings.is_from_bundle, settings.spells_bytes
        )

    found = read(settings)
    if settings.lacks_type and not settings.template and _is_gemmas(found):
        settings.template = gemma_template(None)
        found = read(settings)  # The template names more markers.
    return ChatFormat(found, settings)


def _is_gemmas(tokenizer: Tokenizer) -> bool:
    """LiteRT-LM tells by this token."""
    return tokenizer.token_bytes(105) == b"<start_of_turn>"


def _tokenizer_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in _TOKENIZER_NAMES:
        if (path / name).exists():
            return path / name
    raise ModelError(f"{path} has no {' or '.join(_TOKENIZER_NAMES)}")
