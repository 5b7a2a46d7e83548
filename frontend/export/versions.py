"""The version of each builtin, as LiteRT's converter would state it (`op_version.cc`).

A runtime or a delegate refuses a version that is newer than it knows. So one that is too high
keeps an op off a GPU, and one that is too low lets an old runtime misread it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ..schema import TENSOR_TYPES
from ..schema.packing import Fields


class Use(NamedTuple):
    """One operator's tensors and options. An input that is left out is None."""

    inputs: Sequence[Fields | None]
    outputs: Sequence[Fields]
    options: Fields

    def input(self, position: int) -> Fields:
        """Empty if there is none."""
        return (self.inputs[position] if position < len(self.inputs) else None) or {}


_Test: TypeAlias = Callable[[Use], object]


def _takes(*types: str, at: int = 0) -> _Test:
    return lambda use: use.input(at) and TENSOR_TYPES[use.input(at)["type"]] in types


def _gives(*types: str) -> _Test:
    return lambda use: TENSOR_TYPES[use.outputs[0]["type"]] in types


def _both(first: _Test, second: _Test) -> _Test:
    return lambda use: first(use) and second(use)


def _either_side(*types: str) -> _Test:
    return lambda use: _takes(*types)(use) or _gives(*types)(use)


def _layer(data: str, weights: str) -> _Test:
    return _both(_takes(data), _takes(weights, at=1))


def _option(*names: str) -> _Test:
    return lambda use: any(use.options.get(name) for name in names)


def _rank_above(rank: int) -> _Test:
    return lambda use: len(use.input(0)["shape"]) > rank


def _scales(tensor: Fields) -> Sequence[float]:
    quantization: Fields = tensor.get("quantization") or {}
    return quantization.get("scale", ())


def _scale_for_each(axis: int) -> _Test:
    """Of the weights. A single channel counts too."""
    return lambda use: len(_scales(use.input(1))) == use.input(1)["shape"][axis]


def _several_scales(at: int) -> _Test:
    return lambda use: len(_scales(use.input(at))) > 1


def _is_grouped(use: Use) -> bool:
    return use.input(0)["shape"][3] != use.input(1)["shape"][3]


def _is_dilated(use: Use) -> bool:
    return any(use.options.get(f"dilation_{axis}_factor", 1) > 1 for axis in "hw")


def _broadcasts_above_rank_4(use: Use) -> bool:
    lhs = tuple(use.input(0)["shape"])
    rhs = tuple(use.input(1)["shape"])
    return lhs != rhs and max(len(lhs), len(rhs)) > 4


def _is_unscaled(use: Use) -> bool:
    return not len(_scales(use.input(0)))


def _scales_up(use: Use) -> bool:
    """Whether a quantised product's multiplier is at least 1."""
    lhs, rhs, result = map(_scales, (use.input(0), use.input(1), use.outputs[0]))
    return all(map(len, (lhs, rhs, result))) and lhs[0] * rhs[0] >= result[0]


_BOOL = _takes("BOOL")
_INT2 = _takes("INT2")
_INT4 = _takes("INT4")
_INT8 = _takes("INT8")
_BYTES = _takes("INT8", "UINT8")
_INT16 = _takes("INT16")
_INT32 = _takes("INT32")
_UINT32 = _takes("UINT32")
_INT64 = _takes("INT64")
_HALVES = _takes("FLOAT16")
_DYNAMIC_RANGE = _layer("FLOAT32", "INT8")
_ASYMMETRIC = _both(_DYNAMIC_RANGE, _option("asymmetric_quantize_inputs"))
_WIDE_BIAS = _both(_gives("INT16"), _option("quantized_bias_type"))

_RULES: dict[str, dict[int, _Test]] = {
    "ABS": {5: _INT32, 4: _both(_INT16, _is_unscaled), 3: _INT16, 2: _BYTES},
    "ADD": {6: _HALVES, 5: _both(_INT16, _is_unscaled), 4: _INT64, 3: _INT16, 2: _INT8},
    "ARG_MAX ARG_MIN": {3: _BOOL, 2: _INT8},
    "AVERAGE_POOL_2D MAX_POOL_2D LOGISTIC TANH LESS GREATER_EQUAL": {3: _INT16, 2: _INT8},
    "BATCH_MATMUL": {3: _INT16, 2: _INT8, 4: _ASYMMETRIC},
    "BROADCAST_TO": {3: _takes("INT8", "INT16"), 2: lambda _use: True},
    "CAST": {
        5: _either_side("FLOAT16"),
        4: _either_side("UINT16"),
        3: _either_side("INT8"),
        2: _either_side("UINT32"),
    },
    "CONCATENATION": {6: _HALVES, 4: _UINT32, 3: _INT16, 2: _INT8},
    "CONV_2D": {
        8: _WIDE_BIAS,
        6: _is_grouped,
        3: _layer("INT8", "INT8"),
        7: _layer("INT8", "INT4"),
        5: _both(_DYNAMIC_RANGE, _scale_for_each(0)),
        2: _DYNAMIC_RANGE,
    },
    "COS SIN": {2: _HALVES},
    "DEPTHWISE_CONV_2D": {
        6: _both(_DYNAMIC_RANGE, _scale_for_each(3)),
        4: _DYNAMIC_RANGE,
        3: _layer("INT8", "INT8"),
        7: _layer("INT8", "INT4"),
        2: _is_dilated,
    },
    "DEQUANTIZE": {
        7: _INT2,
        6: _INT4,
        3: _takes("INT16", "FLOAT16"),
        5: _both(_INT8, _several_scales(0)),
        2: _INT8,
    },
    "DIV": {2: _broadcasts_above_rank_4},
    "DYNAMIC_UPDATE_SLICE": {4: _INT16, 3: _HALVES, 2: _takes("INT64", at=2)},
    "EMBEDDING_LOOKUP": {
        4: lambda use: _takes("INT4", at=1)(use) or _several_scales(1)(use),
        5: _takes("INT2", at=1),
    },
    "EQUAL": {5: _INT16, 2: _INT8},
    "EXP LOG SQRT REDUCE_PROD FLOOR_MOD": {2: _takes("INT8", "INT16")},
    "FLOOR_DIV": {3: _takes("INT8", "INT16"), 2: _takes("FLOAT32")},
    "FULLY_CONNECTED": {
        14: _takes("INT2", at=1),
        13: _layer("INT16", "INT4"),
        12: _both(_DYNAMIC_RANGE, _scale_for_each(0)),
        11: _WIDE_BIAS,
        7: _layer("INT16", "INT16"),
        6: lambda use: len(use.inputs) == 2,
        5: _option("keep_num_dims"),
        4: _layer("INT8", "INT8"),
        10: _layer("INT8", "INT4"),
        9: _ASYMMETRIC,
        3: _DYNAMIC_RANGE,
    },
    "GATHER": {6: _takes("INT16", at=1), 5: _option("batch_dims"), 4: _INT16, 3: _BOOL, 2: _INT8},
    "GELU": {3: _HALVES, 2: _BYTES},
    "L2_NORMALIZATION": {2: _gives("INT8")},
    "LEAKY_RELU": {2: _INT16},
    "MAXIMUM MINIMUM": {4: _INT16, 3: _broadcasts_above_rank_4, 2: _INT8},
    "MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN RELU6 RSQRT": {3: _INT16, 2: _INT8},
    "MUL": {
        8: _HALVES,
        7: lambda use: _UINT32(use) or _both(_INT16, _is_unscaled)(use),
        5: _INT64,
        4: _INT16,
        3: _scales_up,
        2: _INT8,
    },
    "NOT_EQUAL": {4: _INT16, 2: _INT8},
    "PAD PADV2": {5: _BOOL, 4: _rank_above(4), 3: _INT16, 2: _INT8},
    "QUANTIZE": {2: _gives("INT16")},
    "RELU": {3: _INT16, 2: _BYTES},
    "RESIZE_BILINEAR": {4: _INT16, 3: _option("half_pixel_centers"), 2: _INT8},
    "RESIZE_NEAREST_NEIGHBOR": {
        4: _INT16,
        3: _option("half_pixel_centers", "align_corners"),
        2: _INT8,
    },
    "SIGN": {2: _INT32},
    "SLICE": {8: _HALVES, 6: _UINT32, 5: _rank_above(4), 4: _INT16, 2: _INT8},
    "SOFTMAX": {4: _HALVES, 3: _INT16, 2: _INT8},
    "STRIDED_SLICE": {7: _UINT32, 4: _rank_above(4), 3: _BOOL, 2: _INT8},
    "SUB": {5: _INT16, 4: _INT64, 3: _broadcasts_above_rank_4, 2: _INT8},
    "SUM LOG_SOFTMAX GREATER LESS_EQUAL SQUARED_DIFFERENCE": {2: _INT8},
    "TILE": {3: _INT8},
    "TOPK_V2": {3: _INT16, 2: _INT8},
    "TRANSPOSE": {
        9: _HALVES,
        8: _rank_above(6),
        6: _rank_above(5),
        5: _INT16,
        4: _rank_above(4),
        3: _BOOL,
        2: _INT8,
    },
    "TRANSPOSE_CONV": {
        4: _option("fused_activation_function"),
        3: lambda use: use.input(3),
        2: _takes("INT8", at=1),
    },
}
"""For the builtins that are written. The first test that holds decides, not the highest."""
_RULES_BY_CODE = {code: rules for codes, rules in _RULES.items() for code in codes.split()}


def version_for(code: str, use: Use) -> int:
    rules = _RULES_BY_CODE.get(code, {})
    return next((version for version, holds in rules.items() if holds(use)), 1)
