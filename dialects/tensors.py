"""Statically shaped tensor types, seen as NumPy shapes and dtypes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from xdsl.dialects import builtin
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .quantized_type import Quantization, QuantizedType

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Element: TypeAlias = DTypeLike | QuantizedType

MAX_RANK = 8
MAX_ELEMENTS = 2**30
"""Kernels index with 32 bits, and need headroom for their tiles."""

ELEMENT_TYPES: dict[DType, Attribute] = {
    np.dtype(np.float32): builtin.f32,
    np.dtype(np.float16): builtin.f16,
    np.dtype(np.int64): builtin.i64,
    np.dtype(np.int32): builtin.i32,
    np.dtype(np.int16): builtin.i16,
    np.dtype(np.int8): builtin.i8,
    np.dtype(np.uint32): builtin.IntegerType(32, builtin.Signedness.UNSIGNED),
    np.dtype(np.uint16): builtin.IntegerType(16, builtin.Signedness.UNSIGNED),
    np.dtype(np.uint8): builtin.IntegerType(8, builtin.Signedness.UNSIGNED),
    np.dtype(np.bool_): builtin.i1,
}
_DTYPES = {element: dtype for dtype, element in ELEMENT_TYPES.items()}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise VerifyException(problem)


class Spec(NamedTuple):
    """The shape and element type of a tensor. For a quantised one, that of its stored integers."""

    shape: Shape
    dtype: DType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def check_limits(self, may_be_empty: bool = False) -> None:
        shape = list(self.shape)
        require(len(shape) <= MAX_RANK, f"rank {len(shape)} is above the limit of {MAX_RANK}")
        if any(n < (0 if may_be_empty else 1) for n in shape):
            sizes = ", ".join("?" if n == builtin.DYNAMIC_INDEX else str(n) for n in shape)
            wanted = "static" if may_be_empty else "static, with no empty axis"
            raise VerifyException(f"shape [{sizes}] must be {wanted}")
        require(
            math.prod(filter(None, shape)) <= MAX_ELEMENTS,
            f"shape {shape} is above the limit of {MAX_ELEMENTS:,} elements",
        )


def tensor_type(shape: Sequence[int], dtype: Element = np.float32) -> builtin.TensorType:
    if isinstance(dtype, QuantizedType):
        return builtin.TensorType(dtype, tensor_type(shape).get_shape())
    return _type_for(Spec(tuple(map(int, shape)), np.dtype(dtype)))


@lru_cache(maxsize=1024)
def _type_for(spec: Spec) -> builtin.TensorType:
    """A model has few types, and xDSL verifies each new object."""
    spec.check_limits(may_be_empty=True)
    require(spec.dtype in ELEMENT_TYPES, f"element type {spec.dtype} is not supported")
    return builtin.TensorType(ELEMENT_TYPES[spec.dtype], spec.shape)


def spec_of(value: SSAValue | Attribute) -> Spec:
    return _kept_spec(value.type if isinstance(value, SSAValue) else value)


def _kept_spec(type_: Attribute) -> Spec:
    """A type never changes, so it keeps its spec. Hashing it would take as long as reading it."""
    try:
        return vars(type_)["_spec"]
    except KeyError:
        spec = _read_spec(type_)
        object.__setattr__(type_, "_spec", spec)
        return spec


def _read_spec(type_: Attribute) -> Spec:
    if not isa(type_, builtin.TensorType):
        raise VerifyException(f"expected a ranked tensor, got {type_}")
    if isinstance(type_.element_type, QuantizedType):
        return Spec(type_.get_shape(), type_.element_type.data.dtype)
    if (dtype := _DTYPES.get(type_.element_type)) is None:
        raise VerifyException(f"element type {type_.element_type} is not supported")
    return Spec(type_.get_shape(), dtype)


def shape_of(value: SSAValue) -> Shape:
    return _kept_spec(value.type).shape


def dtype_of(value: SSAValue) -> DType:
    return _kept_spec(value.type).dtype


def quantized_type_of(value: SSAValue | Attribute) -> QuantizedType | None:
    element = getattr(value.type if isinstance(value, SSAValue) else value, "element_type", None)
    return element if isinstance(element, QuantizedType) else None


def quantization_of(value: SSAValue) -> Quantization:
    """Of a value that is known to be quantised."""
    element = quantized_type_of(value)
    assert element is not None
    return element.data


def element_of(value: SSAValue) -> QuantizedType | DType:
    """What `tensor_type` takes, to make another tensor of the same elements."""
    return quantized_type_of(value) or dtype_of(value)


def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise VerifyException(f"shapes {listed} don't broadcast") from None


def check_axis(axis: int, shape: Shape) -> None:
    require(0 <= axis < len(shape), f"axis {axis} is outside a tensor of rank {len(shape)}")
