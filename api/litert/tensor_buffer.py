"""LiteRT's `TensorBuffer`: bytes that runs read and write, and the type that they were made for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...dialects.tensors import Array, DType, Shape
from ...runtime.execution.buffers import DeviceBuffer, HostBuffer

_ELEMENTS = (
    *("bool", "int8", "uint8", "int32", "int64"),
    *("float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32"),
)
"""The types that LiteRT copies. Leaving out float64 catches NumPy's default."""


def _checked_type(wanted: DTypeLike, own: DType | None = None) -> DType:
    try:
        dtype = np.dtype(wanted)
    except TypeError:
        raise ValueError(f"{wanted!r} is no NumPy type") from None
    if dtype.isnative and (dtype.name in _ELEMENTS or (own is not None and dtype == own)):
        return dtype
    raise ValueError(f"a TensorBuffer does not copy {dtype}: convert it to the tensor's type")


def _checked_array(given: Any, own: DType | None = None) -> Array:
    if not issubclass(type(given), np.ndarray):
        raise ValueError(f"a TensorBuffer takes a NumPy array, not a {type(given).__name__}")
    _checked_type(given.dtype, own)
    return np.asarray(given)


class TensorBuffer:
    """Made by a model, it lives on the device. `read` and `write` copy bytes, and never cast."""

    def __init__(self, storage: DeviceBuffer | HostBuffer, shape: Shape, dtype: DType) -> None:
        self._storage: DeviceBuffer | HostBuffer | None = storage
        self.shape = shape
        self.dtype = dtype

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> TensorBuffer:
        """A flat buffer that is the array itself, so each run transfers it."""
        array = _checked_array(data_array)
        if not array.flags.c_contiguous:
            raise ValueError("only a C-contiguous array can be a TensorBuffer's memory")
        return cls(HostBuffer(array), (array.size,), array.dtype)

    @property
    def is_destroyed(self) -> bool:
        return self._storage is None

    @property
    def storage(self) -> DeviceBuffer | HostBuffer:
        if self._storage is None:
            raise RuntimeError("the TensorBuffer has been destroyed")
        return self._storage

    def _holding(self, array: Array) -> DeviceBuffer | HostBuffer:
        if array.nbytes > self.storage.size:
            raise RuntimeError(
                f"{array.dtype}{list(array.shape)} has {array.nbytes} bytes, and the buffer, "
                f"{self.dtype}{list(self.shape)}, only {self.storage.size}"
            )
        return self.storage

    def write(self, data_array: Array) -> None:
        """A shorter array leaves the rest as it was."""
        array = np.ascontiguousarray(_checked_array(data_array, self.dtype))
        self._holding(array).write(array)

    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        array = np.empty(num_elements, _checked_type(output_dtype, self.dtype))
        self._holding(array).read(array)
        return array

    def get_tensor_details(self) -> dict[str, Any]:
        if self.is_destroyed:
            raise RuntimeError("the TensorBuffer has been destroyed")
        return {"dtype": self.dtype.name, "shape": list(self.shape)}

    def destroy(self) -> None:
        self._storage = None
