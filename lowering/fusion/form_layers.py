"""Gives layers the forms that their kernels take."""

import math
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ... import dialects as d
from ...dialects.layers import CachedAttentionOp, ProjectOp, VisibleKeysOp, can_project, with_time
from ...dialects.layout import bhwc_of
from ...dialects.signatures import SHARES_WEIGHTS
from ...passes.remarks import remark
from ...passes.rewriting import PatternPass, named_after, producer, replace, with_operands

_WORTH_SEARCHING = 256
"""Keys. With fewer, skipping the hidden ones can't win back the launch that finds them."""
_WORTH_SHARING = 2049
"""Keys, for one query. With fewer, each work group's own look at its part of the mask will do."""
_WORTH_STREAMING = 4_000_000
"""Weights. One row times so many is bound by the device's memory, as a token's products are."""


def _shares_weights(op: Operation) -> bool:
    parent = op.parent_op()
    if isinstance(parent, FuncOp):
        return SHARES_WEIGHTS in parent.attributes
    return parent is not None and _shares_weights(parent)


class KeepWeights(RewritePattern):
    """Packed weights stay packed, and those of several signatures stay one copy."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.FullyConnectedOp, rewriter: PatternRewriter, /) -> None:
        is_packed = d.quantized_constant(op.weights) is not None
        is_streamed = (
            bhwc_of(op.result).rows == 1 and math.prod(d.shape_of(op.weights)) >= _WORTH_STREAMING
        )
        if can_project(op.weights) and (is_packed or is_streamed or _shares_weights(op)):
            project = ProjectOp(op.input, op.weights, op.bias)
            project.dynamic_range = op.dynamic_range
            replace(rewriter, op, project)
        elif is_packed:
            remark(op, "unpacks its weights: their rows or blocks are no whole 32-bit words")


class SpreadChannels(RewritePattern):
    """The depthwise kernel gives one output for each input. Converters write any convolution of
    one input channel as a depthwise one with many."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.DepthwiseConv2DOp, rewriter: PatternRewriter, /) -> None:
        # Vectors of outputs must not straddle the groups.
        fills_vectors = d.shape_of(op.input)[3] == 1 or op.multiplier % 4 == 0
        if op.multiplier == 1 or not fills_vectors:
            return
        if (weights := d.constant_value(op.weights)) is None:
            return
        by_output = named_after(d.ConstantOp(weights.transpose(3, 1, 2, 0)), op.weights)
        window = {name: getattr(op, name).data for name in ("strides", "dilations", "pads")}
        replace(rewriter, op, by_output, d.Conv2DOp(op.input, by_output.result, op.bias, **window))


class FindVisibleKeys(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.AttentionOp, rewriter: PatternRewriter, /) -> None:
        if op.mask is None or op.visible is not None:
            return
        least = _WORTH_SHARING if op.query_shape.time == 1 else _WORTH_SEARCHING
        if d.shape_of(op.mask)[-1] < least:
            return
        users = (use.operation for use in op.mask.uses)
        search = next((u for u in users if isinstance(u, VisibleKeysOp)), None)
        if search is None:
            search = rewriter.insert(VisibleKeysOp(op.mask), _after_definition(op.mask))
        replace(rewriter, op, with_operands(op, [*op.operands, search.result]))


class ConvertCachesApart(RewritePattern):
    """Layers that share a cache of integers each get their own conversion, which can then fuse."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.AttentionOp, rewriter: PatternRewriter, /) -> None:
        for index, value in enumerate(op.operands):
            shared = producer(value, d.DequantizeOp)
            if shared and op.absorbs(shared) and not value.has_one_use():
                op.operands[index] = rewriter.insert(shared.clone()).result
                rewriter.notify_op_modified(op)


def _after_definition(value: SSAValue) -> InsertPoint:
    owner = value.owner
    return InsertPoint.after(owner) if isinstance(owner, Operation) else InsertPoint.at_start(owner)


def _cache_refusal(op: d.AttentionOp, update: d.UpdateSliceOp, axes: str) -> str | None:
    if d.shape_of(update.update) != with_time(d.shape_of(update.input), axes, op.query_shape.time):
        return "an update is not one step of time for each query"
    if update.parent is not op.parent or op.key is op.value:
        return "the keys and values are not two updates beside it"
    others = (use.operation for use in update.result.uses if use.operation is not op)
    if any(user.parent is not op.parent or user.is_before_in_block(op) for user in others):
        return "an updated cache is read before it"
    return None


class JoinCacheUpdates(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.AttentionOp, rewriter: PatternRewriter, /) -> None:
        key = producer(op.key, d.UpdateSliceOp)
        value = producer(op.value, d.UpdateSliceOp)
        if key is None or value is None:
            return
        keys = op.key_axes.data
        values = op.value_axes.data
        if reason := _cache_refusal(op, key, keys) or _cache_refusal(op, value, values):
            remark(op, f"does not take in its caches' updates: {reason}")
            return
        joined = rewriter.insert(named_after(CachedAttentionOp(op, key, value), op.result))
        for old, new in zip((op, key, value), joined.results, strict=True):
            rewriter.replace(old, [], [new])


@dataclass(frozen=True)
class FormLayersPass(PatternPass):
    """Keep packed weights packed, join attention with its caches' updates, and search its mask.

    A `fully_connected` becomes a `project` if its weights are quantised, if other signatures share
    them, or if there are millions for one row. An `attention` to two updated caches becomes a
    `cached_attention`. One with a long mask gets the `visible_keys` of that mask, which all layers
    share. A `depthwise_conv2d` with several outputs for each input becomes a grouped `conv2d`.
    """

    name = "form-layers"

    def patterns(self) -> list[RewritePattern]:
        return [
            KeepWeights(),
            SpreadChannels(),
            FindVisibleKeys(),
            ConvertCachesApart(),
            JoinCacheUpdates(),
        ]
