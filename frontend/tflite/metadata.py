"""What a model's `TFLITE_METADATA` says of its tensors: how to scale inputs, and class labels."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...dialects.model_file import ModelFile
from ...errors import ModelError
from ..schema import Field, Table
from ..schema.tables import parse_tables

_NAME = "TFLITE_METADATA"
_IDENTIFIER = b"M001"
_AXIS_LABELS = 2
_VALUE_LABELS = 3
_LARGEST_LABEL_FILE = 2**26

# The part of TFLite Support's metadata_schema.fbs that is read. `_` is a field that is not.
_TABLES = """
ModelMetadata _ _ _ subgraph_metadata:[SubGraphMetadata]
SubGraphMetadata _ _ input_tensor_metadata:[TensorMetadata] output_tensor_metadata:[TensorMetadata]
TensorMetadata _ _ _ _ process_units:[ProcessUnit] _ associated_files:[AssociatedFile]
ProcessUnit options_type:u8 options:ProcessUnitOptions
NormalizationOptions mean:[f32] std:[f32]
AssociatedFile name:string _ type:i8
"""


class _MetadataTable(Table):
    ROOT = "ModelMetadata"
    TABLES: ClassVar[dict[str, dict[str, Field]]] = parse_tables(_TABLES)
    UNIONS: ClassVar[dict[str, dict[int, str]]] = {
        "ProcessUnitOptions": {1: "NormalizationOptions"}
    }


@dataclass(frozen=True)
class Normalization:
    """A level from 0 to 255 becomes `(level - mean) / std`. One value serves all channels."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class LabelFile:
    name: str
    data: bytes
    names_values: bool
    """Whether the tensor holds class numbers, as a detector's does, and not a score a class."""


class Metadata:
    """Of one subgraph's inputs and outputs, by position. Damage raises `ModelError` when read."""

    def __init__(self, file: ModelFile, subgraph: int) -> None:
        self._file = file
        self._subgraph = subgraph

    def normalization(self, position: int) -> Normalization | None:
        tensor = self._tensor("input_tensor_metadata", position)
        for unit in tensor["process_units"] if tensor else ():
            if options := unit["options"]:
                mean = options["mean"]
                std = options["std"]
                if not (mean.size and std.size and np.isfinite([*mean, *std]).all() and std.all()):
                    raise ModelError(f"it has the mean {mean} and the deviation {std}")
                return Normalization(tuple(mean.tolist()), tuple(std.tolist()))
        return None

    def labels(self, position: int) -> LabelFile | None:
        """An output's first file of labels. Any later ones are translations."""
        tensor = self._tensor("output_tensor_metadata", position)
        for entry in tensor["associated_files"] if tensor else ():
            if entry["type"] in (_AXIS_LABELS, _VALUE_LABELS):
                name = str(entry["name"], "utf-8", "replace")
                return LabelFile(name, self._packed_file(name), entry["type"] == _VALUE_LABELS)
        return None

    def _tensor(self, field: str, position: int) -> Table | None:
        if (stored := dict(self._file.metadata).get(_NAME)) is None:
            return None
        data = memoryview(stored.data)
        if bytes(data[4:8]) != _IDENTIFIER:
            raise ModelError(f"its {_NAME} is in an unknown format")
        subgraphs = _MetadataTable.root(data)["subgraph_metadata"]
        tensors = subgraphs[self._subgraph][field] if self._subgraph < len(subgraphs) else ()
        return tensors[position] if position < len(tensors) else None

    def _packed_file(self, name: str) -> bytes:
        packed = self._file.archive.data if self._file.archive else b""
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                if archive.getinfo(name).file_size > _LARGEST_LABEL_FILE:
                    raise ModelError(f"its {name!r} is above {_LARGEST_LABEL_FILE:,} bytes")
                return archive.read(name)
        except (KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
            raise ModelError(f"its file {name!r} is missing or damaged") from None
