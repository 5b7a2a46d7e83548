"""The quantised type of a tensor of the file."""

from ...dialects import QuantizedType
from ...dialects.tensors import require
from ..tflite.model import Tensor

_STORAGE = {
    "INT2": "i2",
    "INT4": "i4",
    "INT8": "i8",
    "UINT8": "ui8",
    "INT16": "i16",
    "INT32": "i32",
}
STORED_TYPES = {storage: name for name, storage in _STORAGE.items()}
"""The schema's name for each kind of stored integer."""


def quantized_type(tensor: Tensor) -> QuantizedType:
    """Raises `VerifyException` if the tensor has no scale, or one that no type can hold."""
    found = tensor.quantization
    require(found and tensor.type in _STORAGE, f"tensor {tensor.name!r} has no quantised type")
    assert found is not None
    axis = found.axis if len(found.scales) > 1 else None
    return QuantizedType.of(_STORAGE[tensor.type], found.scales, found.zero_points, axis)
