"""Which operators Google's GPU runtime takes, as of LiteRT 2.4 (`model_builder.cc`)."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...frontend.tflite.model import ABSENT, DTYPES, Model, Operator, Subgraph, Tensor
from .rebuilding import MAX_RANK

_FLOATS = frozenset(["FLOAT32", "FLOAT16", "INT8", "UINT8"])
"""It computes quantised tensors in floats."""
_NUMBERS = _FLOATS | {"INT16", "INT32"}
_ANY = _NUMBERS | {"BOOL", "UINT16", "UINT32"}
_ALL_VERSIONS = 99


class _Support(NamedTuple):
    types: frozenset[str]
    """Of the tensors that are not constant."""
    newest_version: int = _ALL_VERSIONS


_TABLE = {
    """BATCH_MATMUL CUMSUM HARD_SWISH MEAN MIRROR_PAD PRELU SOFTMAX
    Resampler MaxPoolingWithArgmax2D MaxUnpooling2D""": _Support(_FLOATS),
    """AVERAGE_POOL_2D CEIL ELU EXP FLOOR LEAKY_RELU LOG LOGISTIC MAX_POOL_2D POW QUANTIZE RELU
    RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SQRT SQUARE SQUARED_DIFFERENCE
    TANH""": _Support(_FLOATS, 2),
    "GELU RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV": _Support(_FLOATS, 3),
    "DEQUANTIZE": _Support(_FLOATS, 3),
    "CONV_2D DEPTHWISE_CONV_2D": _Support(_FLOATS, 6),
    "FULLY_CONNECTED": _Support(_FLOATS, 14),
    "EMBEDDING_LOOKUP": _Support(_FLOATS | {"INT32"}),
    "TOPK_V2": _Support(_FLOATS | {"INT32"}, 1),
    "ARG_MAX": _Support(_NUMBERS),
    "ABS ADD MAXIMUM MINIMUM MUL REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM TILE": _Support(_NUMBERS),
    "ATAN2 COS DIV FLOOR_DIV FLOOR_MOD NEG RIGHT_SHIFT SIGN SIN SUB": _Support(_NUMBERS, 2),
    "LOGICAL_AND LOGICAL_NOT LOGICAL_OR": _Support(_NUMBERS | {"BOOL"}),
    "REDUCE_ALL REDUCE_ANY": _Support(frozenset(["BOOL"])),
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL STRIDED_SLICE": _Support(_ANY, 2),
    """BITCAST CAST CONCATENATION DYNAMIC_UPDATE_SLICE GATHER PAD PADV2 RESHAPE SELECT_V2 SLICE
    TRANSPOSE""": _Support(_ANY),
}
"""Of the operators that tflgpu writes."""
_SUPPORT = {code: support for codes, support in _TABLE.items() for code in codes.split()}


def complaints(model: Model, index: int) -> Iterator[tuple[Operator, str]]:
    """The operators of a subgraph that stay on the CPU, or may be wrong, and why."""
    subgraph = model.subgraphs[index]
    codes = model.table["operator_codes"]
    tables = model.table["subgraphs"][index]["operators"]
    for operator, table in zip(subgraph.operators, tables, strict=True):
        version: int = codes[table["opcode_index"]]["version"]
        if reason := _refusal(operator, version, subgraph):
            yield operator, f"stays on the CPU as {operator.name}: {reason}"
        elif reason := _doubt(operator, subgraph):
            yield operator, f"may be wrong on the GPU as {operator.name}: {reason}"


def _doubt(operator: Operator, subgraph: Subgraph) -> str | None:
    if operator.name == "LEAKY_RELU" and operator.options:
        is_safe = 0 <= operator.options["alpha"] <= 1
        return None if is_safe else "the delegate takes only a slope from 0 to 1"
    if operator.name == "POW":
        base, exponent = (subgraph.tensors[index] for index in operator.inputs)
        is_one_number = exponent.data is not None and math.prod(exponent.shape) == 1
        is_safe = is_one_number or base.data is not None
        return None if is_safe else "the delegate gives NaN for a negative base"
    if operator.name == "RESHAPE":
        first, second = (subgraph.tensors[each[0]] for each in (operator.inputs, operator.outputs))
        return None if first.grid == second.grid else "the delegate can't read stored integers"
    if operator.name != "CAST":
        return None
    source = DTYPES.get(subgraph.tensors[operator.inputs[0]].type)
    result = DTYPES.get(subgraph.tensors[operator.outputs[0]].type)
    if source is None or result is None:
        return None
    if source.kind in "iu" and result.kind in "iu" and not np.can_cast(source, result):
        return f"the delegate does not wrap a value that is too large for {result}"
    return None


def _refusal(operator: Operator, version: int, subgraph: Subgraph) -> str | None:
    if (support := _SUPPORT.get(operator.name)) is None:
        return "the delegate has no such op"
    inputs = [subgraph.tensors[index] for index in operator.inputs if index != ABSENT]
    tensors: list[Tensor] = [*inputs, *(subgraph.tensors[index] for index in operator.outputs)]
    if (rank := max(len(tensor.shape) for tensor in tensors)) > MAX_RANK:
        return f"it has a tensor of rank {rank}, and the delegate stops at {MAX_RANK}"
    for tensor in tensors:
        if tensor.data is None and tensor.type not in support.types:
            return f"the delegate does not take {tensor.type.lower()} there"
    if operator.name == "TOPK_V2" and inputs[0].type not in _FLOATS:
        return f"the delegate does not take {inputs[0].type.lower()} there"
    if version > support.newest_version:
        return f"it needs version {version}, and the delegate stops at {support.newest_version}"
    if operator.name == "SOFTMAX" and operator.options and operator.options["beta"] != 1:
        return "its beta is not 1"
    if operator.name == "PRELU" and inputs[1].data is None:
        return "its slopes are not constant"
    if operator.name.endswith("CONV_2D") and inputs[0].data is not None:
        return "its image is a constant"
    if operator.name != "DEQUANTIZE" and all(tensor.data is not None for tensor in inputs):
        return "all its inputs are constants"
    return None
