"""What a model's files say about talking to it: from a bundle, or from beside a tokenizer."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from ...errors import ModelError
from ...extras import import_llm_extra
from ...frontend.tflite.bundle import Bundle
from .template import affix_template, gemma_template

Tokens = tuple[int, ...]
Spelled = str | Tokens
"""Files give a start or a stop either as text or as tokens."""

_TEMPLATES_OF_TYPES = {
    "gemma3": gemma_template(None),
    "gemma3n": gemma_template(None),
    "function_gemma": gemma_template("developer"),
}
"""LiteRT-LM has these built in, so a bundle of such a type may bring none."""


@dataclass(frozen=True)
class Channel:
    """A part of what a model says that is not its answer, such as its thoughts."""

    start: str
    end: str


@dataclass
class Settings:
    is_from_bundle: bool = False
    template: str = ""
    lacks_type: bool = False
    """Whether it is a bundle from before they named their model's type."""
    spells_bytes: bool = False
    """Whether a SentencePiece model's text has a letter for each byte, as GPT-2's has."""
    start: Spelled | None = None
    """None leaves it to the template, or else to the tokenizer."""
    stops: list[Spelled] = field(default_factory=list[Spelled])
    suppressed: list[int] = field(default_factory=list[int])
    channels: list[Channel] = field(default_factory=list[Channel])
    variables: dict[str, str] = field(default_factory=dict[str, str])
    sampling: dict[str, Any] = field(default_factory=dict[str, Any])
    """The options of `chat` that the model's makers suggest."""

    @property
    def markup(self) -> str:
        """All the text that may spell a marker."""
        parts = [self.template, self.start, *self.stops, *self.variables.values()]
        parts += [channel.start + channel.end for channel in self.channels]
        return "\n".join(part for part in parts if isinstance(part, str))


def read_proto(bundle: Bundle, module: str, name: str) -> Any:
    """The message `name` of LiteRT-LM's schemas, if the bundle has a section for it."""
    section = bundle.find(f"{name}Proto")
    return None if section is None else _parsed(_schema(module, name), section)


def _schema(module: str, name: str) -> Any:
    return getattr(import_llm_extra(f"litert_lm_builder.runtime.proto.{module}_pb2"), name)


def _parsed(schema: Any, data: bytes | memoryview) -> Any:
    try:
        return schema.FromString(bytes(data))
    except import_llm_extra("google.protobuf.message").DecodeError:
        raise ModelError("the bundle is damaged: its metadata is unreadable") from None


def spelled(token: Any) -> Spelled:
    """Of a `TokenUnion`."""
    return token.token_str or tuple(token.token_ids.ids)


def bundle_settings(bundle: Bundle) -> Settings | None:
    metadata = read_proto(bundle, "llm_metadata", "LlmMetadata")
    if (section := bundle.find("TaskMetadata")) is not None:
        if settings := _task_settings(_fields(section)):
            return settings
        metadata = _parsed(_schema("llm_metadata", "LlmMetadata"), section)
    if metadata is None:
        return None
    model_type = metadata.llm_model_type.WhichOneof("model_type")
    template = metadata.jinja_prompt_template or _TEMPLATES_OF_TYPES.get(model_type, "")
    if not template and metadata.HasField("prompt_templates"):
        roles = metadata.prompt_templates
        named = {"system": roles.system, "user": roles.user, "assistant": roles.model}
        template = affix_template({role: (it.prefix, it.suffix) for role, it in named.items()})
    return Settings(
        is_from_bundle=True,
        template=template,
        lacks_type=model_type is None,
        start=spelled(metadata.start_token),
        stops=list(map(spelled, metadata.stop_tokens)),
        suppressed=list(metadata.suppress_tokens.ids),
        channels=[Channel(each.start, each.end) for each in metadata.channels if each.start],
        sampling=_bundle_sampling(metadata.sampler_params),
    )


def _fields(data: bytes | memoryview) -> dict[int, list[Any]]:
    """Those of a protocol buffer whose schema is not at hand, by number."""
    message = _parsed(import_llm_extra("google.protobuf.empty_pb2").Empty, data)
    fields: dict[int, list[Any]] = defaultdict(list)
    for each in import_llm_extra("google.protobuf.unknown_fields").UnknownFieldSet(message):
        fields[each.field_number].append(each.data)
    return fields


class _Task(IntEnum):
    """The fields of MediaPipe's `LlmParameters`."""

    START_TOKEN_ID = 4
    STOP_TOKENS = 5
    START_TOKEN = 6
    NORMALIZATIONS = 7
    PROMPT_TEMPLATE = 8
    PROMPT_TEMPLATES = 17


_TASK_ROLES = {"user": 1, "assistant": 2, "system": 3}
_BYTES_TO_UNICODE = (1, b"\x01")
"""As a number, and as a packed list of it."""


def _task_settings(fields: dict[int, list[Any]]) -> Settings | None:
    """None if the metadata is in LiteRT-LM's schema, as a newer .task has it."""

    def texts(values: list[Any]) -> list[str]:
        return [value.decode(errors="replace") for value in values if isinstance(value, bytes)]

    def inner(values: list[Any]) -> dict[int, list[Any]]:
        return _fields(b"".join(value for value in values if isinstance(value, bytes)))

    def affixes(values: list[Any]) -> tuple[str, str, str]:
        """What comes before the whole chat, before a message, and after it."""
        first, prefix, suffix = ("".join(texts(inner(values)[number])) for number in (1, 2, 3))
        return first, prefix, suffix

    stops = texts(fields[_Task.STOP_TOKENS])
    start_ids = tuple(each for each in fields[_Task.START_TOKEN_ID] if isinstance(each, int))
    if not (stops or start_ids):
        return None
    template = ""
    if fields[_Task.PROMPT_TEMPLATES]:
        roles = inner(fields[_Task.PROMPT_TEMPLATES])
        template = affix_template({role: affixes(roles[n])[1:] for role, n in _TASK_ROLES.items()})
    elif any(whole := affixes(fields[_Task.PROMPT_TEMPLATE])):
        # The suffix ends the user's turn and opens the model's, which ends in the same way.
        first, prefix, suffix = whole
        ending = re.match(f"(?s)(.*?({'|'.join(map(re.escape, stops))})\n?)?", suffix)
        answer = "", ending[0] if ending else ""
        named = {"system": ("", "\n"), "user": (prefix, suffix), "assistant": answer}
        template = affix_template(named, first)
    return Settings(
        is_from_bundle=True,
        template=template,
        spells_bytes=any(each in _BYTES_TO_UNICODE for each in fields[_Task.NORMALIZATIONS]),
        start="".join(texts(fields[_Task.START_TOKEN])) or start_ids,
        stops=list(stops),
    )


def _bundle_sampling(parameters: Any) -> dict[str, Any]:
    if parameters.type not in (parameters.TOP_K, parameters.TOP_P):
        return {}
    sampling = {"temperature": parameters.temperature, "top_k": max(parameters.k, 0)}
    if parameters.type == parameters.TOP_P and parameters.p > 0:
        sampling["top_p"] = parameters.p
    return sampling


def folder_settings(folder: Path) -> Settings:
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
            for name in ("bos_token", "eos_token", "pad_token", "unk_token")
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
    sampling: dict[str, Any] = {}
    if generation.get("do_sample"):
        names = ("temperature", "top_k", "top_p", "repetition_penalty")
        given = {name: generation[name] for name in names if generation.get(name) is not None}
        sampling = {"temperature": 1.0} | given
    return Settings(
        template=template,
        start=() if config.get("add_bos_token") is False else None,
        stops=stops,
        variables=variables,
        sampling=sampling,
    )
