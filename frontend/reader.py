"""Reads the flatbuffer, and checks every index and length in it."""

import struct
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ..dialects.interface import MAX_OPS
from ..dialects.tensors import Array, Shape
from ..errors import ModelError
from . import schema
from .model import (
    ABSENT,
    Level,
    Model,
    Operator,
    Quantization,
    Signature,
    Source,
    Sparsity,
    Subgraph,
    Tensor,
)

T = TypeVar("T")

MAX_TENSORS = 5 * MAX_OPS
_LONGEST_SHAPE = 64
_LONGEST_NAME = 4096
_MOST_OPERANDS = 2**16

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, such as a .task bundle or a PyTorch file; unpack it",
    b"\0\0PK\x03\x04": "a zip archive, such as a .task bundle; unpack it",
    b"version https://git-lfs": "a Git LFS pointer; fetch the model with `git lfs pull`",
    b"\x89HDF": "an HDF5 file, such as a Keras model; convert it to .tflite",
    b"\x1f\x8b": "a gzip archive; unpack it",
    b"GGUF": "a GGUF model",
    b"LITERTLM": "a LiteRT-LM bundle",
    b"<": "an HTML or XML page, perhaps from a failed download",
    b"\x08\x01\x12": "a TensorFlow SavedModel; convert it to .tflite",
    b"\x08": "an ONNX model; convert it to .tflite",
}
_INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}


def read_model(source: Source) -> Model:
    """Raises `ModelError` for anything but a well-formed TFLite flatbuffer."""
    file = memoryview(source).cast("B")
    _check_format(bytes(file[:64]))
    try:
        return _Reader(file).model()
    except ModelError:
        raise
    except (struct.error, TypeError, ValueError, OverflowError):
        # These are how flatbuffers and NumPy refuse an offset outside the file.
        raise ModelError(
            "the model is truncated or damaged: an offset points outside the file"
        ) from None


def _check_format(head: bytes) -> None:
    if not head:
        raise ModelError("the model file is empty")
    if head[4:8] == b"TFL3":
        return
    for magic, description in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise ModelError(f"not a TFLite model: it looks like {description}")
    raise ModelError("not a TFLite model: the TFL3 identifier is missing")


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(f"the model is damaged: {problem}")


def _vector(found: Any) -> Array:
    """The generated getters give 0 for an absent vector."""
    return np.zeros(0, np.int32) if isinstance(found, int) else found


def _integers(found: Any, longest: int, what: str) -> Shape:
    _expect(len(values := _vector(found)) <= longest, f"{what} has {len(values):,} entries")
    return tuple(values.tolist())


def _text(found: bytes | None) -> str:
    return (found or b"")[:_LONGEST_NAME].decode(errors="replace")


def _check_indices(indices: Iterable[int], count: int, owner: str) -> None:
    for index in indices:
        _expect(0 <= index < count, f"{owner} names tensor {index}, but there are {count}")


class _Reader:
    def __init__(self, file: memoryview) -> None:
        self.file = file
        self.root = schema.generated.Model.GetRootAs(file)
        self.codes = self.each(self.root, "OperatorCodes", _operator_code)
        self.buffers: tuple[Array, ...] = self.each(self.root, "Buffers", self.buffer)
        self.operator_count = self.tensor_count = 0

    def each(self, table: Any, field: str, read: Callable[[Any, int], T]) -> tuple[T, ...]:
        """Read a vector of tables."""
        count, getter = getattr(table, f"{field}Length")(), getattr(table, field)
        _expect(
            count <= min(len(self.file) // 4, MAX_TENSORS), f"its {field} has {count:,} entries"
        )
        return tuple(read(getter(index), index) for index in range(count))

    def model(self) -> Model:
        version = self.root.Version()
        _expect(version == 3, f"its schema version is {version}, not 3")
        subgraphs = self.each(self.root, "Subgraphs", self.subgraph)
        _expect(subgraphs, "it has no subgraph")
        signatures = dict(self.each(self.root, "SignatureDefs", self.signature))
        for key, signature in signatures.items():
            _expect(signature.subgraph < len(subgraphs), f"signature {key!r} names no subgraph")
            named = [*signature.inputs.values(), *signature.outputs.values()]
            _check_indices(named, len(subgraphs[signature.subgraph].tensors), f"signature {key!r}")
        return Model(subgraphs, signatures)

    def appended(self, offset: int, size: int, what: str) -> Array:
        """Large models keep their data after the flatbuffer, by offset in the file."""
        if offset + size > len(self.file):
            raise ModelError(f"the model is truncated: {what} lies past the end of the file")
        return np.frombuffer(self.file, np.uint8, size, offset)

    def buffer(self, table: Any, index: int) -> Array:
        if table.Offset() > 1:
            return self.appended(table.Offset(), table.Size(), f"buffer {index}")
        return _vector(table.DataAsNumpy())

    def signature(self, table: Any, _index: int) -> tuple[str, Signature]:
        def named(entry: Any, _index: int) -> tuple[str, int]:
            return _text(entry.Name()), entry.TensorIndex()

        inputs, outputs = (dict(self.each(table, field, named)) for field in ("Inputs", "Outputs"))
        return _text(table.SignatureKey()), Signature(table.SubgraphIndex(), inputs, outputs)

    def subgraph(self, table: Any, _index: int) -> Subgraph:
        self.operator_count += table.OperatorsLength()
        self.tensor_count += table.TensorsLength()
        if self.operator_count > MAX_OPS or self.tensor_count > MAX_TENSORS:
            raise ModelError(
                f"the model lists {self.operator_count:,} ops and {self.tensor_count:,} tensors; "
                f"the limits are {MAX_OPS:,} and {MAX_TENSORS:,}"
            )
        tensors = self.each(table, "Tensors", self.tensor)
        operators = self.each(table, "Operators", self.operator)
        inputs = _integers(table.InputsAsNumpy(), _MOST_OPERANDS, "the list of inputs")
        outputs = _integers(table.OutputsAsNumpy(), _MOST_OPERANDS, "the list of outputs")
        _check_indices(inputs + outputs, len(tensors), "an input or output")
        for index, operator in enumerate(operators):
            present = [tensor for tensor in operator.inputs if tensor != ABSENT]
            _check_indices([*present, *operator.outputs], len(tensors), f"op {index}")
        return Subgraph(tensors, operators, inputs, outputs)

    def tensor(self, table: Any, index: int) -> Tensor:
        buffer: int = table.Buffer()
        code, quantization = table.Type(), table.Quantization()
        _expect(
            buffer < max(len(self.buffers), 1),
            f"tensor {index} names buffer {buffer}, but there are {len(self.buffers)}",
        )
        what = f"the shape of tensor {index}"
        shape = _integers(table.ShapeAsNumpy(), _LONGEST_SHAPE, what)
        return Tensor(
            name=_text(table.Name()),
            type=schema.TENSOR_TYPES.get(code, f"type {code}"),
            shape=shape,
            shape_signature=_integers(table.ShapeSignatureAsNumpy(), _LONGEST_SHAPE, what) or shape,
            data=self.buffers[buffer] if buffer and len(self.buffers[buffer]) else None,
            quantization=quantization and _quantization(quantization, index),
            sparsity=self.sparsity(table.Sparsity()),
            is_variable=table.IsVariable(),
            has_custom_quantization=bool(quantization and quantization.DetailsType()),
        )

    def sparsity(self, table: Any) -> Sparsity | None:
        if table is None:
            return None
        order, block_map = _vector(table.TraversalOrderAsNumpy()), _vector(table.BlockMapAsNumpy())
        return Sparsity(order, block_map, self.each(table, "DimMetadata", _level))

    def operator(self, table: Any, index: int) -> Operator:
        code: int = table.OpcodeIndex()
        _expect(
            code < len(self.codes),
            f"op {index} names operator code {code}, but there are {len(self.codes)}",
        )
        if table.BuiltinOptions2Type():
            kind, options = (
                schema.MORE_OPTIONS.get(table.BuiltinOptions2Type()),
                table.BuiltinOptions2(),
            )
        else:
            kind, options = schema.OPTIONS.get(table.BuiltinOptionsType()), table.BuiltinOptions()
        if kind in (None, "NONE") or options is None:
            kind = ""
        custom_options = _vector(table.CustomOptionsAsNumpy())
        if (offset := table.LargeCustomOptionsOffset()) > 1:
            custom_options = self.appended(offset, table.LargeCustomOptionsSize(), f"op {index}")
        return Operator(
            *self.codes[code],
            inputs=_integers(table.InputsAsNumpy(), _MOST_OPERANDS, f"op {index}"),
            outputs=_integers(table.OutputsAsNumpy(), _MOST_OPERANDS, f"op {index}"),
            options_type=kind,
            options=schema.read_options(kind, options) if kind else {},
            custom_options=custom_options,
        )


def _operator_code(table: Any, _index: int) -> tuple[str, bool]:
    code = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
    name = schema.OPERATORS.get(code, f"builtin {code}")
    return (_text(table.CustomCode()), True) if name == "CUSTOM" else (name, False)


def _quantization(table: Any, index: int) -> Quantization | None:
    scales, zero_points = _vector(table.ScaleAsNumpy()), _vector(table.ZeroPointAsNumpy())
    # Old converters leave an empty table, or a scale of zero, on tensors that have none.
    if not scales.any():
        return None
    _expect(
        len(zero_points) in (1, len(scales)),
        f"tensor {index} has {len(scales)} scales but {len(zero_points)} zero points",
    )
    zero_points = np.broadcast_to(zero_points, scales.shape)
    return Quantization(scales, zero_points, table.QuantizedDimension())


def _level(table: Any, _index: int) -> Level:
    if table.Format() == schema.generated.DimensionType.DENSE:
        return Level(table.DenseSize(), None, None)
    segments = _index_vector(table.ArraySegmentsType(), table.ArraySegments())
    return Level(0, segments, _index_vector(table.ArrayIndicesType(), table.ArrayIndices()))


def _index_vector(kind: int, table: Any) -> Array:
    _expect(kind in _INDEX_VECTORS and bool(table), "a sparse tensor lacks its indices")
    vector = getattr(schema.generated, _INDEX_VECTORS[kind])()
    vector.Init(table.Bytes, table.Pos)
    return _vector(vector.ValuesAsNumpy())
