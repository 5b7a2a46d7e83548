"""Chooses how the file stores each constant. No choice changes its values beyond rounding."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Bytes
from ...dialects.model_file import ModelFile
from ...dialects.quantized import pack_bits
from ...dialects.tensors import Array, DType, Shape
from ..importing.file_notes import SPARSE
from ..importing.quantization import STORED_TYPES
from ..schema.packing import Fields
from ..tflite.model import Quantization
from .operator import OperatorOp
from .requantize import requantize

_SMALLEST_WEIGHTS = 256
"""Elements. For fewer, the scales or indices and their op take about the room that they save."""
_DENSEST = 0.5
"""The share of nonzeros up to which their indices take less room than the zeros, even of halves."""


@dataclass(frozen=True, eq=False)
class Stored:
    type: str
    shape: Shape
    data: Bytes
    quantization: Quantization | None = None
    block: int = 0
    """If set, each run of this length along the last axis has one of the scales."""
    sparsity: Fields | None = None

    @property
    def is_symmetric(self) -> bool:
        return self.quantization is not None and not self.quantization.zero_points.any()


def type_name(dtype: DType) -> str:
    return dtype.name.upper()


def scales_of(element: d.QuantizedType) -> Quantization:
    found = element.data
    scales = np.array(found.scales, np.float32)
    return Quantization(scales, np.array(found.zero_points, np.int64), found.axis or 0)


def plain(array: Array) -> Stored:
    return Stored(type_name(array.dtype), array.shape, Bytes.of(array))


def stored_form(constant: d.Constant, file: ModelFile, scale_axis: int = 0) -> Stored:
    """Packed weights stay so. Floats take the forms that the source `file` uses, where they fit.

    That is how weights that the import widened, or that a pass only scaled, get their type back.
    """
    if isinstance(constant, d.QuantizedConstantOp) and (packed := _packed(constant)):
        return packed
    array = constant.array
    if element := d.quantized_type_of(constant.results[0]):
        found = element.data
        data = pack_bits(array, found.bits) if found.bits < 8 else array
        return Stored(STORED_TYPES[found.storage], array.shape, Bytes.of(data), scales_of(element))
    if array.dtype != np.float32 or array.size == 1:
        return plain(array)
    is_large = array.size >= _SMALLEST_WEIGHTS
    widths = [bits for bits in (2, 4, 8) if f"INT{bits}" in file.uses]
    # Converters quantise the weights above some size. Smaller ones fit a grid only by chance.
    was_quantized = is_large and widths and array.size > file.float_weights
    if was_quantized and (found := requantize(array, widths, scale_axis)):
        return _quantized(*found)
    if "FLOAT16" in file.uses:
        with np.errstate(over="ignore"):
            halves = array.astype(np.float16)
        array = halves if np.array_equal(halves, array) else array
    if is_large and SPARSE in file.uses and np.count_nonzero(array) <= _DENSEST * array.size:
        return _sparse(array)
    return plain(array)


def integer_form(constant: d.Constant, scale_axis: int) -> Stored | None:
    """The weights of a dynamic-range layer. None if they have been edited, and fit no grid."""
    if isinstance(constant, d.QuantizedConstantOp):
        return _packed(constant)
    found = requantize(constant.array, [8], scale_axis, is_symmetric=True)
    return found and _quantized(*found)


def _quantized(bits: int, integers: Array, quantization: Quantization) -> Stored:
    return Stored(f"INT{bits}", integers.shape, Bytes.of(pack_bits(integers, bits)), quantization)


def _packed(op: d.QuantizedConstantOp) -> Stored | None:
    """None where TFLite can't say what the op does."""
    shape = d.shape_of(op.result)
    run = op.block.data
    scales = op.block_scales
    offsets = np.zeros(len(scales)) if op.block_zero_points is None else op.block_zero_points
    if (np.clip(np.rint(offsets), -128, 127) != offsets).any():
        return None
    axis = next((axis for axis, n in enumerate(shape) if n > 1), 0)
    row = math.prod(shape[axis + 1 :])
    block = 0
    if len(scales) > 1:
        # Only the scales of blocks may be halves.
        if run % row or (scales.dtype == np.float16 and run == shape[-1]):
            block = math.gcd(run, shape[-1])
        scales, offsets = (np.repeat(x, run // (block or row)) for x in (scales, offsets))
    axis = 0 if block or len(scales) == 1 else axis
    quantization = Quantization(scales, offsets.astype(np.int64), axis)
    return Stored(f"INT{op.bits.data}", shape, op.value, quantization, block)


def _sparse(array: Array) -> Stored:
    """Compressed rows: only the last axis is sparse."""
    rows = array.reshape(-1, array.shape[-1])
    kept = rows != 0
    segments = np.cumsum([0, *kept.sum(axis=1)])

    def indices(values: Array) -> tuple[str, Fields]:
        highest = values.max(initial=0)
        kind = "Uint8" if highest < 2**8 else "Uint16" if highest < 2**16 else "Int32"
        return f"{kind}Vector", {"values": values}

    levels: list[Fields] = [{"dense_size": n} for n in array.shape[:-1]]
    columns = indices(np.nonzero(kept)[1])
    levels.append({"format": 1, "array_segments": indices(segments), "array_indices": columns})
    sparsity = {"traversal_order": range(array.ndim), "dim_metadata": levels}
    # LiteRT takes a tensor with no data for no constant.
    if not kept.any():
        return plain(array)
    return Stored(type_name(array.dtype), array.shape, Bytes.of(rows[kept]), sparsity=sparsity)


def without_blocks(stored: Stored) -> Stored:
    """DEQUANTIZE takes no blocks, so each becomes a row."""
    if not stored.block:
        return stored
    return replace(stored, shape=(math.prod(stored.shape) // stored.block, stored.block), block=0)


def as_read_by(op: OperatorOp, stored: Stored) -> Stored | None:
    """The weights as the op's own kernel takes them, if it does."""
    found = stored.quantization
    shape = stored.shape
    if found is None or not stored.is_symmetric:
        return None
    if stored.block and (stored.type, found.scales.dtype) != ("INT4", np.float16):
        return None
    axis = 3 if op.code == "DEPTHWISE_CONV_2D" else 0
    if len(found.scales) > 1 and found.axis != axis:
        return None
    if op.code in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP"):
        has_whole_bytes = shape[-1] * int(stored.type[-1]) % 8 == 0
        return stored if len(shape) == 2 and has_whole_bytes else None
    if stored.block:
        return None
    if op.code == "BATCH_MATMUL":
        return stored if len(found.scales) == 1 else None
    if op.code == "CONV_2D":
        return stored
    scales, zeros = (np.broadcast_to(x, shape[axis]) for x in (found.scales, found.zero_points))
    return replace(stored, quantization=Quantization(scales, zeros, axis))
