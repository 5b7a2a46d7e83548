"""Elementwise ops."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, require
from ..builder import Builder
from ..importing.quantization import quantized_type
from ..importing.scope import Value
from ..node import Node
from .activation import activate, clamp
from .registry import Kind, translates

_UNARY: dict[str, type[d.UnaryOp]] = {
    "ABS": d.AbsOp,
    "CEIL": d.CeilOp,
    "COS": d.CosOp,
    "ELU": d.EluOp,
    "EXP": d.ExpOp,
    "FLOOR": d.FloorOp,
    "HARD_SWISH": d.HardSwishOp,
    "LOG": d.LogOp,
    "LOGICAL_NOT": d.LogicalNotOp,
    "LOGISTIC": d.SigmoidOp,
    "NEG": d.NegOp,
    "ROUND": d.RoundOp,
    "RSQRT": d.RsqrtOp,
    "SIGN": d.SignOp,
    "SIN": d.SinOp,
    "SQRT": d.SqrtOp,
    "SQUARE": d.SquareOp,
    "TANH": d.TanhOp,
}
_BINARY: dict[str, type[d.BinaryOp]] = {
    "ATAN2": d.Atan2Op,
    "POW": d.PowOp,
    "PRELU": d.PreluOp,
    "SQUARED_DIFFERENCE": d.SquaredDiffOp,
    "LOGICAL_AND": d.LogicalAndOp,
    "LOGICAL_OR": d.LogicalOrOp,
    "EQUAL": d.EqualOp,
    "NOT_EQUAL": d.NotEqualOp,
    "LESS": d.LessOp,
    "LESS_EQUAL": d.LessEqualOp,
    "GREATER": d.GreaterOp,
    "GREATER_EQUAL": d.GreaterEqualOp,
}
_ARITHMETIC: dict[str, type[d.BinaryOp]] = {
    "ADD": d.AddOp,
    "SUB": d.SubOp,
    "MUL": d.MulOp,
    "DIV": d.DivOp,
}
_RELU_RANGES = {
    "RELU": (0, math.inf),
    "RELU6": (0, 6),
    "RELU_0_TO_1": (0, 1),
    "RELU_N1_TO_1": (-1, 1),
}


@translates(*_UNARY, inputs=1, kind=Kind.RESCALES)
def unary(node: Node, graph: Builder) -> SSAValue:
    """One elementwise op each."""
    return graph.add(_UNARY[node.operator.name](node.input(0)))


@translates("GELU", inputs=1, kind=Kind.RESCALES)
def gelu(node: Node, graph: Builder) -> SSAValue:
    """Exact, or the tanh form with `approximate`."""
    approximate = node.options("GeluOptions").approximate
    return graph.add((d.GeluTanhOp if approximate else d.GeluOp)(node.input(0)))


@translates(*_RELU_RANGES, inputs=1, kind=Kind.RESCALES)
def relu(node: Node, graph: Builder) -> SSAValue:
    """`relu` or `clamp`."""
    return clamp(graph, node.input(0), *_RELU_RANGES[node.operator.name])


@translates("LEAKY_RELU", inputs=1, kind=Kind.RESCALES)
def leaky_relu(node: Node, graph: Builder) -> SSAValue:
    """`prelu` with a scalar slope."""
    x = node.input(0)
    dtype = np.float32 if node.is_integer else d.dtype_of(x)
    return graph.add(d.PreluOp(x, graph.constant(node.options("LeakyReluOptions").alpha, dtype)))


@translates(*_ARITHMETIC, inputs=2, kind=Kind.RESCALES)
def arithmetic(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts. Any fused activation."""
    name = node.operator.name
    result = graph.add(_ARITHMETIC[name](node.input(0), node.input(1)))
    return activate(graph, result, node.options(f"{name.title()}Options").fused_activation_function)


@translates(*_BINARY, inputs=2, kind=Kind.RESCALES)
def binary(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts."""
    return graph.add(_BINARY[node.operator.name](node.input(0), node.input(1)))


@translates("MAXIMUM", "MINIMUM", inputs=2, kind=Kind.COPIES)
def extreme(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts. A NaN on either side gives NaN."""
    op_type = d.MaximumOp if node.operator.name == "MAXIMUM" else d.MinimumOp
    return graph.add(op_type(node.input(0), node.input(1)))


@translates("FLOOR_DIV", "FLOOR_MOD", inputs=2)
def floor_division(node: Node, graph: Builder) -> SSAValue:
    """Either side broadcasts. They act on a quantised tensor's integers."""
    op_type = d.FloorDivOp if node.operator.name == "FLOOR_DIV" else d.FloorModOp
    return graph.add(op_type(node.stored(0), node.stored(1)))


@translates("ADD_N", inputs=None)
def add_n(node: Node, graph: Builder) -> SSAValue:
    """Any number of inputs."""
    total = node.input(0)
    for position in node.positions[1:]:
        total = graph.add(d.AddOp(total, node.input(position)))
    return total


@translates("SELECT", "SELECT_V2", inputs=3, kind=Kind.COPIES)
def select(node: Node, graph: Builder) -> SSAValue:
    """All three inputs broadcast. In SELECT, a condition of rank 1 runs along the first axis."""
    condition = node.input(0)
    rank = len(node.shape(1))
    if node.operator.name == "SELECT" and len(node.shape(0)) == 1 and rank > 1:
        condition = graph.reshape(condition, node.shape(0) + (1,) * (rank - 1))
    result = graph.add(d.SelectOp(condition, node.input(1), node.input(2)))
    # LiteRT gives a single element the rank that the file declares for it.
    declared = node.outputs[0].shape
    is_single = set(d.shape_of(result) + declared) <= {1}
    return graph.reshape(result, declared) if is_single else result


@translates("CAST", inputs=1, takes_complex=True)
def cast(node: Node, graph: Builder) -> SSAValue:
    """Ignores scales and imaginary parts. Floats to integers truncate and saturate; NaN gives 0."""
    x = node.stored(0)
    shape = node.shape(0)
    is_complex = node.tensor(0).type == "COMPLEX64"
    if node.outputs[0].type == "COMPLEX64":
        if is_complex:
            return x
        real = graph.reshape(graph.cast(x, np.float32), (*shape, 1))
        return graph.pad(real, [0] * (len(shape) + 1), [0] * len(shape) + [1])
    if is_complex:
        x = graph.reshape(graph.slice_axis(x, len(shape), range(1)), shape)
    return graph.cast(x, node.result_dtype)


@translates("QUANTIZE", inputs=1)
def quantize(node: Node, graph: Builder) -> SSAValue:
    """From floats, or between grids of 8, 16 or 32 bits."""
    if node.tensor(0).type == "FLOAT32":
        x = node.input(0)
    else:
        x = graph.storage_cast(node.stored(0), quantized_type(node.tensor(0)))
    return graph.requantize(x, quantized_type(node.outputs[0]))


@translates("DEQUANTIZE", inputs=1)
def dequantize(node: Node, graph: Builder) -> Value:
    """From float16 or a quantised tensor. Weights of 2, 4 or 8 bits stay packed."""
    if node.outputs[0].type == "FLOAT32" and (weights := node.quantized_constant(0)):
        return weights
    if node.tensor(0).type == "FLOAT16" and (halves := node.known(0)) is not None:
        return graph.constant(halves, np.float32)
    x = node.input(0)
    require(d.dtype_of(x).kind == "f", "its input has no scale")
    return graph.cast(x, np.float32)


@translates("DENSIFY", inputs=1)
def densify(node: Node, _graph: Builder) -> Array:
    """Folds at import, with any traversal order and block shape."""
    return node.constant(0, "input")
