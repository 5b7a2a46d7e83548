"""What a model's files say about talking to it: from a bundle, or from beside a tokenizer."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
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
    start: Spelled | None = None
    """None leaves it to the template, or else to the tokenizer."""
    pad: Spelled = ()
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
    if (section := bundle.find(f"{name}Proto")) is None:
        return None
    schema = import_llm_extra(f"litert_lm_builder.runtime.proto.{module}_pb2")
    try:
        return getattr(schema, name).FromString(bytes(section))
    except import_llm_extra("google.protobuf.message").DecodeError:
        raise ModelError("the bundle is damaged: its metadata is unreadable") from None


def spelled(token: Any) -> Spelled:
    """Of a `TokenUnion`."""
    return token.token_str or tuple(token.token_ids.ids)


def bundle_settings(bundle: Bundle) -> Settings | None:
    if (metadata := read_proto(bundle, "llm_metadata", "LlmMetadata")) is None:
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
        start=spelled(metadata.start_token),
        pad=spelled(metadata.pad_token),
        stops=list(map(spelled, metadata.stop_tokens)),
        suppressed=list(metadata.suppress_tokens.ids),
        channels=[Channel(each.start, each.end) for each in metadata.channels if each.start],
        sampling=_bundle_sampling(metadata.sampler_params),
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
        pad=variables.get("pad_token", ()),
        stops=stops,
        variables=variables,
        sampling=sampling,
    )
