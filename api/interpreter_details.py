"""Descriptions of tensors and ops, in the dictionaries that LiteRT's interpreter returns."""

from typing import Any

import numpy as np
from xdsl.utils.exceptions import VerifyException

from ..dialects.tensors import Array, Shape
from ..errors import ModelError
from ..frontend.tflite.model import ABSENT, Level, Operator, Subgraph, Tensor
from ..frontend.tflite.weights import stored_array

Details = dict[str, Any]

_ODD_TYPES: dict[str, type] = {
    "STRING": np.bytes_,
    "INT4": np.int8,
    "INT2": np.int8,
    "UINT4": np.uint8,
}


def scalar_type(tensor: Tensor) -> type:
    """The class, such as `np.float32`, and not a dtype: scripts compare it with `is`."""
    return _ODD_TYPES.get(tensor.type) or np.sctypeDict.get(tensor.type.lower(), np.object_)


def constant_array(tensor: Tensor) -> Array:
    try:
        return stored_array(tensor)
    except VerifyException as problem:
        raise ModelError(str(problem)) from None


def tensor_details(tensor: Tensor, index: int, shape: Shape) -> Details:
    found = tensor.quantization
    scales = np.array(found.scales if found else [], np.float32)
    zero_points = np.array(found.zero_points if found else [], np.int32)
    quantization = (scales.item(), zero_points.item()) if len(scales) == 1 else (0.0, 0)
    if blocks := tensor.blocks:
        scales = constant_array(blocks.scales).flatten()
        if blocks.zero_points:
            zero_points = constant_array(blocks.zero_points).flatten()
    is_free = tensor.shape_signature != tensor.shape
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(tensor.shape_signature if is_free else shape, np.int32),
        "dtype": scalar_type(tensor),
        "quantization": quantization,
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": found.axis if found else 0,
            "block_size": blocks.shape[-1] if blocks else 0,
        },
        "sparsity_parameters": _sparsity_details(tensor),
    }


def _sparsity_details(tensor: Tensor) -> Details:
    if tensor.sparsity is None:
        return {}
    return {
        "traversal_order": np.array(tensor.sparsity.traversal_order, np.int32),
        "block_map": np.array(tensor.sparsity.block_map, np.int32),
        "dim_metadata": [_level_details(level) for level in tensor.sparsity.levels],
    }


def _level_details(level: Level) -> Details:
    if level.segments is None:
        return {"format": 0, "dense_size": level.size}
    return {
        "format": 1,
        "array_segments": np.array(level.segments, np.int32),
        "array_indices": np.array(level.indices, np.int32),
    }


def op_details(subgraph: Subgraph, operator: Operator, index: int) -> Details:
    def types(indices: Shape) -> list[type]:
        return [scalar_type(subgraph.tensors[i]) for i in indices if i != ABSENT]

    return {
        "index": index,
        "op_name": operator.name,
        "inputs": np.array(operator.inputs, np.int32),
        "outputs": np.array(operator.outputs, np.int32),
        "operand_types": types(operator.inputs),
        "result_types": types(operator.outputs),
    }
