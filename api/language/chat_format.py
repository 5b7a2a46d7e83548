"""How a model's text is tokenised, laid out and ended: from a bundle, or a tokenizer's files."""

import json
import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import ModelError
from ...extras import import_llm_extra
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import Bundle
from .template import Message, affix_template, render
from .tokenizer import HuggingFaceTokenizer, SentencePieceTokenizer, Tokenizer

Tokens = tuple[int, ...]
Spelled = str | Tokens
"""Files give a start or a stop either as text or as tokens."""

_TOKENIZER_NAMES = ("tokenizer.json", "tokenizer.model")
_SIZE_BYTES = 8
"""A bundle's compressed tokenizer comes after its size."""


@dataclass
class Settings:
    template: str = ""
    start: Spelled | None = None
    """None leaves it to the template, or else to the tokenizer."""
    stops: list[Spelled] = field(default_factory=list[Spelled])
    suppressed: list[int] = field(default_factory=list[int])
    variables: dict[str, str] = field(default_factory=dict[str, str])

    @property
    def markup(self) -> str:
        """All the text that may spell a marker."""
        parts = [self.template, self.start, *self.stops, *self.variables.values()]
        return "\n".join(part for part in parts if isinstance(part, str))


class ChatFormat:
    def __init__(self, tokenizer: Tokenizer, settings: Settings) -> None:
        self.tokenizer, self.template = tokenizer, settings.template
        self.suppressed, start = settings.suppressed, settings.start
        if start is None:
            start = () if self.template else tuple(tokenizer.first)
        self.start = tokenizer.encode(start) if isinstance(start, str) else list(start)
        ends = [] if tokenizer.end is None else [(tokenizer.end,)]
        stops = settings.stops + ends or [(token,) for token in tokenizer.controls]
        self.stop_tokens, self.stop_texts = _sort_stops(stops, tokenizer)
        first = (self.start or tokenizer.first or [None])[0]
        end = ends[0] if ends else next(iter(self.stop_tokens), (None,))
        spelled = {"bos_token": tokenizer.spelling(first), "eos_token": tokenizer.spelling(end[0])}
        self._variables = spelled | settings.variables

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """The messages' contents must have been escaped."""
        return self.tokenizer.encode(render(self.template, messages, **self._variables))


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
    settings = _bundle_settings(bundle) if bundle else None
    if tokenizer is not None:
        path = _tokenizer_file(Path(tokenizer))
        settings = settings or _folder_settings(path.parent)
        kind = HuggingFaceTokenizer if path.suffix.lower() == ".json" else SentencePieceTokenizer
        data = bytes(read_file(path))
    elif bundle and (section := bundle.find("SP_Tokenizer")) is not None:
        kind, data = SentencePieceTokenizer, bytes(section)
    elif bundle and (section := bundle.find("HF_Tokenizer_Zlib")) is not None:
        try:
            kind, data = HuggingFaceTokenizer, zlib.decompress(section[_SIZE_BYTES:])
        except zlib.error:
            raise ModelError("the bundle is damaged: its tokenizer does not decompress") from None
    else:
        return None
    settings = settings or Settings()
    return ChatFormat(kind(data, settings.markup), settings)


def _bundle_settings(bundle: Bundle) -> Settings | None:
    if (section := bundle.find("LlmMetadataProto")) is None:
        return None
    schema = import_llm_extra("litert_lm_builder.runtime.proto.llm_metadata_pb2")
    try:
        metadata = schema.LlmMetadata.FromString(bytes(section))
    except import_llm_extra("google.protobuf.message").DecodeError:
        raise ModelError("the bundle is damaged: its metadata is unreadable") from None

    def spelled(token: Any) -> Spelled:
        return token.token_str or tuple(token.token_ids.ids)

    template, roles = metadata.jinja_prompt_template, metadata.prompt_templates
    if not template and metadata.HasField("prompt_templates"):
        named = {"system": roles.system, "user": roles.user, "assistant": roles.model}
        template = affix_template({role: (it.prefix, it.suffix) for role, it in named.items()})
    stops = list(map(spelled, metadata.stop_tokens))
    suppressed = list(metadata.suppress_tokens.ids)
    return Settings(template, spelled(metadata.start_token), stops, suppressed)


def _tokenizer_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in _TOKENIZER_NAMES:
        if (path / name).exists():
            return path / name
    raise ModelError(f"{path} has no {' or '.join(_TOKENIZER_NAMES)}")


def _folder_settings(folder: Path) -> Settings:
    """From the files that Hugging Face keeps beside a tokenizer, any of which may be missing."""

    def text(name: str) -> str:
        return (folder / name).read_text("utf-8-sig") if (folder / name).exists() else ""

    try:
        config = json.loads(text("tokenizer_config.json") or "{}")
        generation = json.loads(text("generation_config.json") or "{}")
        template: Any = text("chat_template.jinja") or config.get("chat_template") or ""
        if not isinstance(template, str):
            template = {entry["name"]: entry["template"] for entry in template}["default"]
        variables = {
            name: token if isinstance(token, str) else token["content"]
            for name in ("bos_token", "eos_token")
            if (token := config.get(name))
        }
        ends: int | Iterable[int] | None = generation.get("eos_token_id")
        stops: list[Spelled] = [
            (int(t),) for t in ([ends] if isinstance(ends, int) else ends or ())
        ]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(f"the tokenizer's settings in {folder} are damaged: {error}") from None
    if "eos_token" in variables:
        stops.append(variables["eos_token"])
    start = () if config.get("add_bos_token") is False else None
    return Settings(template, start, stops, variables=variables)
