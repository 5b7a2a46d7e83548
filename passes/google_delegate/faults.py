"""Steers clear of what the runtime takes and then gets wrong."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, SSAValue
from xdsl.pattern_rewriter import RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.layout import ceil_div
from ...dialects.tensors import spec_of
from ...frontend.builder import Builder
from ...frontend.ops.padding import window_pads
from ..rewriting import PatternPass
from .rebuilding import LANES, MAX_RANK, BuilderAt, Rebuild, again, at_rank, rank_of, unchanged

_MAY_NOT_BE_FINITE = (
    *(d.DivOp, d.FloorDivOp, d.FloorModOp, d.PowOp),
    *(d.ExpOp, d.LogOp, d.RsqrtOp, d.SqrtOp),
)


def _fill_of(value: SSAValue) -> float | None:
    """If the runtime takes its op for a pad, as it does a concatenation with constant zeros."""
    op = value.owner
    if isinstance(op, d.PadOp):
        return op.fill.value if op.mode.data == "constant" else None
    if isinstance(op, d.ConcatOp) and len(op.inputs) == 2:
        arrays = map(d.constant_value, op.inputs)
        return 0 if any(array is not None and not array.any() for array in arrays) else None
    return None


class KeepPadFromWindow(Rebuild):
    """The runtime folds any pad into a window's own zeros, which a pool even ignores."""

    OPS = (d.PoolOp, d.ConvolutionOp)

    def rebuilt(self, op: d.PoolOp | d.ConvolutionOp, out: Builder) -> SSAValue | None:
        fill = _fill_of(op.input)
        if fill is None or (isinstance(op, d.ConvolutionOp) and fill == 0):
            return None
        return again(out, op, unchanged(out, op.input), *op.operands[1:])[0]


class KeepPadFromAdd(Rebuild):
    """The runtime drops a pad of the channels, and then neither adds its fill nor broadcasts."""

    OPS = (d.AddOp,)

    def rebuilt(self, op: d.AddOp, out: Builder) -> SSAValue | None:
        harmless = (None, 0) if op.lhs.type == op.rhs.type else (None,)
        if all(_fill_of(x) in harmless for x in op.operands):
            return None
        operands = [x if _fill_of(x) in harmless else unchanged(out, x) for x in op.operands]
        return again(out, op, *operands)[0]


class KeepScaleFromGroups(Rebuild):
    """The runtime would fold the first group's factors into the weights of every group."""

    OPS = (d.Conv2DOp,)

    def rebuilt(self, op: d.Conv2DOp, out: Builder) -> SSAValue | None:
        scaling = op.input.owner
        if op.groups == 1 or not isinstance(scaling, d.MulOp):
            return None
        if not any(map(d.is_constant, scaling.operands)):
            return None
        return again(out, op, unchanged(out, op.input), *op.operands[1:])[0]


def _has_spoilt_lanes(value: SSAValue) -> bool:
    """Whether its unused channels may hold an infinity or a NaN."""
    channels = d.shape_of(value)[-1:]
    pending = [value] if channels and channels[0] % LANES else []
    seen = set(pending)
    while pending:
        op = pending.pop().owner
        if isinstance(op, _MAY_NOT_BE_FINITE):
            return True
        if isinstance(op, d.GraphOp) and not isinstance(op, d.Conv2DOp | d.FullyConnectedOp):
            alike = {x for x in op.operands if d.shape_of(x)[-1:] == channels} - seen
            seen |= alike
            pending += alike
    return False


class ClearUnusedChannels(Rebuild):
    """A layer or a sum multiplies them by zero, which leaves a NaN. A pad clears them."""

    OPS = (d.Conv2DOp, d.TransposeConv2DOp, d.FullyConnectedOp, d.MatMulOp, d.ReductionOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GraphOp, out: Builder) -> SSAValue | None:
        x, *others = op.operands
        keeps_channels = isinstance(op, d.ReductionOp) and rank_of(x) - 1 not in op.axes.data
        if keeps_channels or rank_of(x) > MAX_RANK or not _has_spoilt_lanes(x):
            return None
        shape = d.shape_of(x)
        image = at_rank(out, x, MAX_RANK)
        padded = out.pad(image, [0] * 4, [0, 0, 0, -shape[-1] % LANES])
        cleared = out.reshape(out.slice_axis(padded, 3, range(shape[-1])), shape)
        return again(out, op, cleared, *others)[0]


class FillChannelsForArgMax(Rebuild):
    """The runtime lets the unused channels compete. Copies of the last one never come first."""

    OPS = (d.ArgMaxOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.ArgMaxOp, out: Builder) -> SSAValue | None:
        (axis,) = op.axes.data
        channels = d.shape_of(op.input)[-1]
        if axis == 0 or axis != rank_of(op.input) - 1 or channels % LANES == 0:
            return None
        sources = np.pad(np.arange(channels), (0, -channels % LANES), "edge")
        filled = out.add(d.GatherOp(op.input, out.constant(sources, np.int32), axis))
        return again(out, op, filled)[0]


class CropTransposedConvolution(Rebuild):
    """The runtime works out SAME padding from the input's size, and LiteRT from the output's."""

    OPS = (d.TransposeConv2DOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.TransposeConv2DOp, out: Builder) -> SSAValue | None:
        pads = op.pads.data
        assumed = window_pads(True, d.shape_of(op.input)[1:3], op.window, op.strides.data)
        if not any(op.output_padding.data) and (not any(pads) or pads == assumed):
            return None
        batch, *size, channels = d.shape_of(op.result)
        kept = [range(pads[i], pads[i] + size[i]) for i in range(2)]
        # Where the result goes past the last window, pixels of zeros add windows that reach it.
        strides = op.strides.data
        beyond = [op.output_padding.data[i] - pads[i + 2] for i in range(2)]
        added = [ceil_div(max(beyond[i], 0), strides[i]) for i in range(2)]
        x = out.pad(op.input, (0, 0, 0, 0), (0, *added, 0))
        whole = d.TransposeConv2DOp(x, op.weights, op.bias, strides=strides)
        whole.dynamic_range = op.dynamic_range
        return out.slice(out.add(whole), [range(batch), *kept, range(channels)])


def _passes_for_dense(op: d.Conv2DOp) -> bool:
    """The runtime takes any 1x1 convolution with signed integer weights for a dense layer."""
    return op.window == (1, 1) and (op.is_dynamic_range or d.dtype_of(op.weights) == np.int8)


class WidenWindowForGroups(Rebuild):
    """A dense layer has no groups. A second tap, of zeros, keeps the op a convolution."""

    OPS = (d.Conv2DOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.Conv2DOp, out: Builder) -> SSAValue | None:
        if op.groups == 1 or not _passes_for_dense(op):
            return None
        if (weights := d.constant_value(op.weights)) is None:
            return None
        wider = out.constant(np.concatenate([weights, 0 * weights], 2), d.element_of(op.weights))
        top, left, bottom, right = op.pads.data
        pads = top, left, bottom, right + 1
        layer = d.Conv2DOp(op.input, wider, op.bias, strides=op.strides.data, pads=pads)
        layer.dynamic_range = op.dynamic_range
        return out.add(layer)


class SubsampleApart(Rebuild):
    """A dense layer has no stride."""

    OPS = (d.Conv2DOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.Conv2DOp, out: Builder) -> SSAValue | None:
        if op.strides.data == (1, 1) or not _passes_for_dense(op):
            return None

        def subsampled(x: SSAValue) -> SSAValue:
            steps = zip(d.shape_of(x), (1, *op.strides.data, 1), strict=True)
            return out.slice(x, [range(0, size, step) for size, step in steps])

        def convolved(x: SSAValue) -> SSAValue:
            layer = d.Conv2DOp(x, op.weights, op.bias, pads=op.pads.data)
            layer.dynamic_range = op.dynamic_range
            return out.add(layer)

        # LiteRT rounds a dynamic-range layer's input by the extremes of all its pixels.
        if op.is_dynamic_range or any(op.pads.data):
            return subsampled(convolved(op.input))
        return convolved(subsampled(op.input))


class SeparateEqualOperands(Rebuild):
    """Of the runtime's ops, only a sum and a product may read one tensor twice."""

    OPS = (d.GraphOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.GraphOp, out: Builder) -> SSAValue | None:
        def as_written(x: SSAValue) -> SSAValue:
            """A product's own options may take in a transpose."""
            if isinstance(op, d.MatMulOp) and isinstance(x.owner, d.TransposeOp):
                return x.owner.input
            return x

        read = [as_written(x) for x in op.operands]
        repeats = [x in read[:place] and not d.is_constant(x) for place, x in enumerate(read)]
        if not any(repeats) or isinstance(op, d.AddOp | d.MulOp):
            return None
        pairs = zip(op.operands, repeats, strict=True)
        return again(out, op, *(unchanged(out, x) if repeat else x for x, repeat in pairs))[0]


def _separate_outputs(end: ReturnOp) -> None:
    """The runtime fuses an op into its reader, even if the model gives that op's result too.

    Nor does it copy an input that is an output.
    """
    for position, value in enumerate(end.operands):
        op = value.owner
        is_read = any(use.operation is not end for use in value.uses)
        if not spec_of(value).size:
            continue
        if isinstance(op, Block) or (is_read and not d.is_constant(value)):
            out = BuilderAt(end if isinstance(op, Block) else op)
            end.operands[position] = unchanged(out, value)
            Rewriter.inline_block(out.block, InsertPoint.before(end))


@dataclass(frozen=True)
class AvoidDelegateFaultsPass(PatternPass):
    """Rewrite the patterns that Google's GPU runtime takes but gets wrong.

    Some get an op between them that changes nothing, so `remove-no-ops` must not follow.
    """

    name = "avoid-delegate-faults"

    def patterns(self) -> list[RewritePattern]:
        return [
            CropTransposedConvolution(),
            WidenWindowForGroups(),
            SubsampleApart(),
            KeepPadFromWindow(),
            KeepPadFromAdd(),
            KeepScaleFromGroups(),
            FillChannelsForArgMax(),
            ClearUnusedChannels(),
            SeparateEqualOperands(),
        ]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        for end in [each for each in op.walk() if isinstance(each, ReturnOp)]:
            _separate_outputs(end)
