"""Reads the table of contents of a .litertlm or .task bundle. Its sections are views of it."""

import struct
from dataclasses import dataclass
from typing import Any

from ...errors import ModelError, UnsupportedModelError
from ...extras import import_llm_extra
from .model import ModelParts, Source
from .task import is_task, task_members

MAIN_MODEL = "tf_lite_prefill_decode"

_MAGIC = b"LITERTLM"
_PREAMBLE = struct.Struct("<8sIII4xQ")
"""The magic, a version in three parts, and where the header that follows ends."""
_MAJOR_VERSION = 1
_TASK_KINDS = {"TOKENIZER_MODEL": "SP_Tokenizer", "METADATA": "TaskMetadata"}
_REFUSED = {
    "tf_lite_aux": "a build for an NPU; use the bundle that names no chip",
    "tf_lite_artisan_text_decoder": "in the private format of Google's own GPU runtime; "
    "use the bundle without '-gpu' or '-web' in its name",
}
_UNUSED = {"vision": "a vision model", "audio": "an audio model", "mtp": "a drafter"}


@dataclass(frozen=True, eq=False)
class Section:
    kind: str
    """A name of the schema's `AnySectionDataType`, such as `TFLiteModel` or `SP_Tokenizer`."""
    model_type: str
    """Which of the bundle's models it is, or belongs to."""
    data: memoryview
    offset: int | None
    """In the bundle, unless the data had to be unpacked."""


@dataclass(frozen=True, eq=False)
class Bundle:
    sections: tuple[Section, ...]

    def find(self, kind: str, model_type: str = MAIN_MODEL) -> memoryview | None:
        wanted = (s.data for s in self.sections if (s.kind, s.model_type) == (kind, model_type))
        return next(wanted, None)

    def has_model(self, model_type: str) -> bool:
        return self.find("TFLiteModel", model_type) is not None

    def model(self, model_type: str = MAIN_MODEL) -> ModelParts:
        """A whole .tflite file, whose offsets count from the start of its view."""
        for refused, reason in _REFUSED.items():
            if self.has_model(refused):
                raise UnsupportedModelError(f"the bundle is {reason}")
        if (found := self.find("TFLiteModel", model_type)) is None:
            held = (_described(s.model_type) for s in self.sections if s.kind == "TFLiteModel")
            raise UnsupportedModelError(
                f"the bundle has no {model_type} model; it has {', '.join(held) or 'none'}"
            )
        return ModelParts(found, self.find("TFLiteWeights", model_type))


def _described(model_type: str) -> str:
    kinds = (kind for word, kind in _UNUSED.items() if word in model_type)
    return next((f"{model_type} ({kind}, which tflgpu does not run)" for kind in kinds), model_type)


def is_bundle(source: Source) -> bool:
    return source[: len(_MAGIC)] == _MAGIC or is_task(source)


def model_of(source: Source) -> Source:
    """A bundle's main model as a view of it, and any other file as it is."""
    return read_bundle(source).model().file if is_bundle(source) else source


def read_bundle(source: Source) -> Bundle:
    """Raises `ModelError` unless the header is whole and every section lies inside the file."""
    file = memoryview(source).cast("B")
    if is_task(file):
        return Bundle(tuple(_task_section(*member) for member in task_members(file)))
    if len(file) < _PREAMBLE.size or not is_bundle(file):
        raise ModelError("the bundle is truncated or damaged: it has no header")
    _, major, minor, patch, header_end = _PREAMBLE.unpack_from(file)
    if major != _MAJOR_VERSION:
        raise UnsupportedModelError(
            f"the bundle's format is version {major}.{minor}.{patch}, not {_MAJOR_VERSION}"
        )
    schema = import_llm_extra("litert_lm_builder.litertlm_header_schema_py_generated")
    try:
        header = schema.LiteRTLMMetaData.GetRootAs(file[_PREAMBLE.size : header_end])
        table = header.SectionMetadata()
        entries = (table.Objects(index) for index in range(table.ObjectsLength()))
        return Bundle(tuple(_section(schema, entry, file) for entry in entries))
    except ModelError:
        raise
    except (struct.error, AttributeError, TypeError, ValueError, OverflowError):
        # These are how flatbuffers refuses an offset outside the header, or a missing table.
        raise ModelError("the bundle is truncated or damaged: its header is unreadable") from None


def _section(schema: Any, entry: Any, file: memoryview) -> Section:
    kinds = schema.AnySectionDataType
    code = entry.DataType()
    kind = next((name for name in dir(kinds) if getattr(kinds, name) == code), "unknown")
    begin = entry.BeginOffset()
    end = entry.EndOffset()
    if not begin <= end <= len(file):
        raise ModelError(
            f"the bundle is truncated or damaged: its {kind} section lies at bytes "
            f"{begin:,} to {end:,}, and the file has {len(file):,}"
        )
    model_type = MAIN_MODEL
    for item in map(entry.Items, range(entry.ItemsLength())):
        if item.Key() == b"model_type" and item.ValueType() == schema.VData.StringValue:
            text = schema.StringValue()
            text.Init(item.Value().Bytes, item.Value().Pos)
            model_type = str(text.Value(), "utf-8").lower()
    return Section(kind, model_type, file[begin:end], begin)


def _task_section(name: str, data: memoryview, offset: int | None) -> Section:
    if name.startswith("TF_LITE_"):
        return Section("TFLiteModel", name.lower(), data, offset)
    return Section(_TASK_KINDS.get(name, "unknown"), MAIN_MODEL, data, offset)
