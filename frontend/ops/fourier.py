"""Complex numbers, held as a last axis of [real, imaginary], and the Fourier transform."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import Array, require
from ..builder import Builder
from ..node import Node
from ..tflite.weights import check_generated
from .registry import translates

_LONGEST_REAL = 512
_LONGEST_COMPLEX = 128
"""Longer transforms are factored, which keeps each matrix within about 1 MB."""


def _roots(rows: int, columns: int, length: int) -> Array:
    """`exp(-2 pi i * row * column / length)`."""
    turns = np.outer(np.arange(rows), np.arange(columns)) % length
    return np.exp(-2j * np.pi * turns / length)


def _as_real(factors: Array) -> Array:
    """For each complex factor, the 2x2 matrix that multiplies by it, in two new last axes."""
    real = np.real(factors)
    imaginary = np.imag(factors)
    return np.stack([real, -imaginary, imaginary, real], -1).reshape(*factors.shape, 2, 2)


def _transform_columns(graph: Builder, x: SSAValue) -> SSAValue:
    """The transform along axis 1 of complex [batch, length, columns, 2], transposed."""
    batch, length, columns, _ = d.shape_of(x)
    rows = graph.reshape(graph.transpose(x, [0, 2, 1, 3]), (batch * columns, length, 2))
    return graph.reshape(_transform(graph, rows), (batch, columns, length, 2))


def _transform(graph: Builder, x: SSAValue) -> SSAValue:
    """The transform of each row of complex [batch, length, 2]."""
    batch, length, _ = shape = d.shape_of(x)
    if length <= _LONGEST_COMPLEX:
        matrix = _as_real(_roots(length, length, length)).swapaxes(1, 2).reshape(2 * length, -1)
        flat = graph.reshape(x, (batch, 2 * length))
        return graph.reshape(graph.add(d.FullyConnectedOp(flat, graph.like(matrix, x))), shape)
    # Cooley and Tukey: transform the columns of a table, twist, then transform its rows.
    height = 1 << length.bit_length() // 2
    width = length // height
    x = _transform_columns(graph, graph.reshape(x, (batch, height, width, 2)))
    twists = graph.like(_as_real(_roots(width, height, length)), x)
    products = graph.add(d.MulOp(graph.reshape(x, (batch, width, height, 1, 2)), twists))
    x = graph.reshape(graph.add(d.SumOp(products, [4])), (batch, width, height, 2))
    return graph.reshape(graph.transpose(_transform_columns(graph, x), [0, 2, 1, 3]), shape)


def _transform_real(graph: Builder, x: SSAValue, length: int) -> SSAValue:
    """The first `length / 2 + 1` terms for each row of real [batch, at most length]."""
    batch, samples = d.shape_of(x)
    terms = length // 2 + 1
    if length <= _LONGEST_REAL:
        matrix = _as_real(_roots(terms, samples, length))[..., 0].swapaxes(1, 2)
        weights = graph.like(matrix.reshape(2 * terms, samples), x)
        return graph.reshape(graph.add(d.FullyConnectedOp(x, weights)), (batch, terms, 2))
    x = graph.pad(graph.reshape(x, (batch, samples, 1)), (0, 0, 0), (0, length - samples, 1))
    return graph.slice_axis(_transform(graph, x), 1, range(terms))


@translates("RFFT2D", inputs=2, takes_complex=True)
def rfft2d(node: Node, graph: Builder) -> SSAValue:
    """Products with constant matrices, factored when long. Lengths are powers of 2."""
    lengths = node.integers(1, "length", 2)
    shape = node.shape(0)
    require(
        (node.tensor(0).type, node.outputs[0].type) == ("FLOAT32", "COMPLEX64") and len(shape) > 1,
        "takes float32 of rank 2 or more, and gives complex64",
    )
    require(all(n > 0 and n.bit_count() == 1 for n in lengths), f"{lengths} are not powers of 2")
    check_generated(4 * max(lengths))
    batch = math.prod(shape[:-2])
    height, width = lengths
    terms = lengths[1] // 2 + 1
    rows, samples = map(min, shape[-2:], lengths)
    x = graph.slice(node.input(0), [*map(range, shape[:-2]), range(rows), range(samples)])
    x = _transform_real(graph, graph.reshape(x, (batch * rows, samples)), width)
    if height > 1:
        x = graph.pad(graph.reshape(x, (batch, rows, terms, 2)), [0] * 4, (0, height - rows, 0, 0))
        x = graph.transpose(_transform_columns(graph, x), [0, 2, 1, 3])
    return graph.reshape(x, (*shape[:-2], height, terms, 2))


@translates("COMPLEX_ABS", "REAL", "IMAG", inputs=1, takes_complex=True)
def complex_part(node: Node, graph: Builder) -> SSAValue:
    """From complex64, which RESHAPE, SQUEEZE and EXPAND_DIMS may carry from RFFT2D."""
    require(
        (node.tensor(0).type, node.outputs[0].type) == ("COMPLEX64", "FLOAT32"),
        "takes complex64 and gives float32",
    )
    x = node.input(0)
    shape = node.shape(0)
    name = node.operator.name
    real, imaginary = (graph.slice_axis(x, len(shape), range(i, i + 1)) for i in range(2))
    if name != "COMPLEX_ABS":
        return graph.reshape(real if name == "REAL" else imaginary, shape)
    # Elementwise ops fuse into one kernel, so no square is stored where half would overflow.
    power = graph.add(d.AddOp(graph.add(d.SquareOp(real)), graph.add(d.SquareOp(imaginary))))
    return graph.reshape(graph.add(d.SqrtOp(power)), shape)
