"""Notes on a module what its .tflite file holds beside the graph, for `export` to write back."""

import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from ...dialects import main_function
from ...dialects.attributes import Bytes, Text
from ...dialects.model_file import ModelFile, SignatureNames, set_model_file
from ...dialects.signatures import SIGNATURE
from ..schema import Table
from ..tflite.model import ABSENT, Model, Signature, Subgraph

SPARSE = "sparse"

_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")
_ARCHIVE_END = b"PK\x05\x06"
_ARCHIVE_END_SIZE = 22
_ABOUT_TENSORS = ("OfflineMemoryAllocation",)
"""Metadata that goes by the numbers of tensors, and so would be wrong for any other graph."""


def note_file(
    module: ModuleOp, model: Model, index: int, signature: str | None, is_resized: bool
) -> None:
    """`module` holds subgraph `index`. With no `signature`, all the model's are noted."""
    signatures = {key: s for key, s in model.signatures.items() if signature in (None, key)}
    if (key := next((k for k, s in signatures.items() if s.subgraph == index), None)) is not None:
        main_function(module).attributes[SIGNATURE] = Text(key)
    set_model_file(module, file_of(model, index, signatures, is_resized))


def file_of(
    model: Model, index: int, signatures: Mapping[str, Signature], is_resized: bool
) -> ModelFile:
    subgraph = model.subgraphs[index]
    inputs = [] if is_resized else [subgraph.tensors[i] for i in subgraph.inputs]
    names = (SignatureNames(key, (*s.inputs,), (*s.outputs,)) for key, s in signatures.items())
    reached = list(_reached(model, index))
    uses = _uses(reached)
    is_quantized = any(form.startswith("INT") for form in uses)
    file = ModelFile(
        description=str(model.table["description"], "utf-8", "replace"),
        signatures=tuple(names),
        free=tuple(tensor.name for tensor in inputs if -1 in tensor.shape_signature),
        uses=tuple(sorted(uses)),
        float_weights=_largest_float_weights(reached) if is_quantized else 0,
    )
    return with_attachments(file, model)


def with_attachments(file: ModelFile, model: Model) -> ModelFile:
    """Adds the model's metadata and its packed files."""
    metadata = tuple(_metadata(model.table))
    return replace(file, metadata=metadata, archive=_archive(model.table.file))


def _reached(model: Model, entry: int) -> Iterator[Subgraph]:
    indices = [entry]
    seen = {entry}
    for index in indices:
        yield (subgraph := model.subgraphs[index])
        for operator in subgraph.operators:
            called = set(operator.subgraphs)
            indices += [i for i in called - seen if 0 <= i < len(model.subgraphs)]
            seen |= called


def _uses(subgraphs: Iterable[Subgraph]) -> set[str]:
    found = set[str]()
    for subgraph in subgraphs:
        for operator in subgraph.operators:
            tensors = (subgraph.tensors[i] for i in operator.inputs if i != ABSENT)
            constants = [tensor for tensor in tensors if tensor.data is not None]
            packed = {tensor.type.removeprefix("U") for tensor in constants if tensor.is_quantized}
            found |= packed | ({tensor.type for tensor in constants} & {"FLOAT16"})
            found.update(SPARSE for tensor in constants if tensor.sparsity)
            if operator.is_custom:
                found.add(operator.name)
    return found


def _largest_float_weights(subgraphs: Iterable[Subgraph]) -> int:
    weights = (
        subgraph.tensors[index]
        for subgraph in subgraphs
        for operator in subgraph.operators
        if operator.name in _LAYERS
        for index in operator.inputs[1:2]
    )
    floats = (tensor for tensor in weights if tensor.type == "FLOAT32" and tensor.data is not None)
    return max((math.prod(tensor.shape) for tensor in floats), default=0)


def _metadata(root: Table) -> Iterator[tuple[str, Bytes]]:
    buffers = root["buffers"]
    for entry in root["metadata"]:
        name = str(entry["name"], "utf-8", "replace")
        if entry["buffer"] < len(buffers) and name not in _ABOUT_TENSORS:
            buffer = buffers[entry["buffer"]]
            start = buffer["offset"]
            size = buffer["size"]
            yield name, Bytes(bytes(root.file[start:][:size] if start > 1 else buffer["data"]))


def _archive(file: memoryview) -> Bytes | None:
    if not bytes(file[-_ARCHIVE_END_SIZE:]).startswith(_ARCHIVE_END):
        return None
    try:
        members = zipfile.ZipFile(io.BytesIO(file)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    start = min((member.header_offset for member in members), default=-_ARCHIVE_END_SIZE)
    return Bytes(bytes(file[start:]))
