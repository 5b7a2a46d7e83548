"""Makes the products that give an attention its queries, keys and values into one."""

from dataclasses import dataclass
from functools import cmp_to_key
from itertools import accumulate
from typing import TypeGuard

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from .. import dialects as d
from ..dialects.attributes import Bytes
from ..dialects.tensors import Array, spec_of
from .rewriting import PatternPass, is_open, named_after, replace

_FARTHEST = 8
"""Ops between a product and its attention: reshapes, a norm, the rotation, a cache's update."""


def _reaches_attention(value: SSAValue, steps: int = _FARTHEST) -> bool:
    for user in (use.operation for use in value.uses):
        if isinstance(user, d.AttentionOp):
            return True
        is_between = isinstance(user, d.GraphOp) and not isinstance(user, d.WeightedOp)
        if is_between and steps and _reaches_attention(user.results[0], steps - 1):
            return True
    return False


def _format(layer: d.FullyConnectedOp) -> object:
    """Equal for weights whose rows can stand in one table, and None if they can't."""
    if not all(d.is_constant(value) for value in layer.operands[1:]):
        return None
    if not layer.weights.has_one_use() or layer.is_dynamic_range:
        return None
    if (packed := d.quantized_constant(layer.weights)) is None:
        return "floats"
    depth = d.shape_of(layer.weights)[1]
    if depth * packed.bits.data % 8 or (depth % packed.block.data and packed.blocks > 1):
        return None
    return packed.bits, min(packed.block.data, depth), packed.block_scales.dtype


def _joined_weights(layers: list[d.FullyConnectedOp]) -> d.GraphOp:
    tables = [table for layer in layers if (table := d.quantized_constant(layer.weights))]
    if not tables:
        return d.ConstantOp(np.concatenate([_array(layer.weights) for layer in layers]))
    shapes = [d.shape_of(table.result) for table in tables]
    block = min(tables[0].block.data, shapes[0][1])
    counts = [spec_of(table.result).size // block for table in tables]
    scales = [np.broadcast_to(t.block_scales, n) for t, n in zip(tables, counts, strict=True)]
    zero_points = [
        np.broadcast_to(0 if table.block_zero_points is None else table.block_zero_points, count)
        for table, count in zip(tables, counts, strict=True)
    ]
    return d.QuantizedConstantOp(
        Bytes(b"".join(table.value.data for table in tables)),
        (sum(shape[0] for shape in shapes), shapes[0][1]),
        tables[0].bits.data,
        np.concatenate(scales),
        np.concatenate(zero_points),
    )


def _array(constant: SSAValue) -> Array:
    array = d.constant_value(constant)
    assert array is not None
    return array


def _joined_bias(layers: list[d.FullyConnectedOp]) -> list[d.ConstantOp]:
    if all(layer.bias is None for layer in layers):
        return []
    parts = [
        np.zeros(d.shape_of(op.weights)[0], d.dtype_of(op.input))
        if op.bias is None
        else _array(op.bias)
        for op in layers
    ]
    return [d.ConstantOp(np.concatenate(parts))]


class MergeProjections(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.FullyConnectedOp, rewriter: PatternRewriter, /) -> None:
        def is_sibling(other: Operation) -> TypeGuard[d.FullyConnectedOp]:
            return (
                isinstance(other, d.FullyConnectedOp)
                and (other.input, other.parent) == (op.input, op.parent)
                and is_open(other)
                and _format(other) == format
                and _reaches_attention(other.result)
            )

        if (format := _format(op)) is None or op.parent is None:
            return
        layers = list(filter(is_sibling, {use.operation for use in op.input.uses}))
        if len(layers) < 2 or op not in layers:
            return
        # In the order of the text, so that every signature builds the same table.
        layers.sort(key=cmp_to_key(lambda a, b: -1 if a.is_before_in_block(b) else 1))
        constants = [named_after(_joined_weights(layers), layers[0].weights), *_joined_bias(layers)]
        merged = d.FullyConnectedOp(op.input, *(constant.result for constant in constants))
        rewriter.insert([*constants, named_after(merged, op.result)], InsertPoint.before(layers[0]))
        firsts = accumulate((d.shape_of(layer.weights)[0] for layer in layers), initial=0)
        for layer, first in zip(layers, firsts, strict=False):
            shape = d.shape_of(layer.result)
            replace(
                rewriter, layer, d.SliceOp(merged.result, [0] * (len(shape) - 1) + [first], shape)
            )


@dataclass(frozen=True)
class MergeProjectionsPass(PatternPass):
    """Make the fully connected layers that share an input and feed an attention into one.

    Each becomes a slice of the joint result. Their weights must be constant and of one format.
    """

    name = "merge-projections"

    def patterns(self) -> list[RewritePattern]:
        return [MergeProjections()]
