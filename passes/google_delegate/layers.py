"""The forms of layers, pools and weights that the runtime takes."""

import math

import numpy as np
from xdsl.ir import Operation, SSAValue

from ... import dialects as d
from ...frontend.builder import Builder
from ..rewriting import is_exact
from .rebuilding import Rebuild, again, at_rank, rank_of


class DenseOnRows(Rebuild):
    """The runtime takes a vector for a batch, and wants the data at run time."""

    OPS = (d.FullyConnectedOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.FullyConnectedOp, out: Builder) -> SSAValue | None:
        shape = d.shape_of(op.result)
        if rank_of(op.input) == 1:
            return out.reshape(
                again(out, op, at_rank(out, op.input, 2), *op.operands[1:])[0], shape
            )
        if d.is_constant(op.weights) or is_exact(op):
            return None
        y = out.add(d.MatMulOp(op.input, out.transpose(op.weights, [1, 0])))
        return out.add(d.AddOp(y, op.bias)) if op.bias else y


class ConstantOnTheRight(Rebuild):
    """`a @ b` is the transpose of `b' @ a'`."""

    OPS = (d.MatMulOp,)

    def rebuilt(self, op: d.MatMulOp, out: Builder) -> SSAValue | None:
        def swapped(x: SSAValue) -> SSAValue:
            rank = rank_of(x)
            return out.transpose(x, [*range(rank - 2), rank - 1, rank - 2])

        if not d.is_constant(op.lhs) or d.is_constant(op.rhs):
            return None
        return swapped(out.add(d.MatMulOp(swapped(op.rhs), swapped(op.lhs))))


class AddBiasApart(Rebuild):
    """A layer's own must be a constant."""

    OPS = (d.WeightedOp,)

    def rebuilt(self, op: d.WeightedOp, out: Builder) -> SSAValue | None:
        if op.bias is None or d.is_constant(op.bias):
            return None
        return out.add(d.AddOp(again(out, op, op.input, op.weights)[0], op.bias))


class RepeatChannelsForDepthwise(Rebuild):
    """The runtime lays out the weights wrongly for a depth multiplier on several channels."""

    OPS = (d.DepthwiseConv2DOp,)
    KEEPS_BITS = True

    def rebuilt(self, op: d.DepthwiseConv2DOp, out: Builder) -> SSAValue | None:
        channels = d.shape_of(op.input)[3]
        if op.multiplier == 1 or (channels == 1 and d.is_constant(op.weights)):
            return None
        sources = out.constant(np.repeat(np.arange(channels), op.multiplier), np.int32)
        return again(out, op, out.add(d.GatherOp(op.input, sources, 3)), *op.operands[1:])[0]


class PadAheadOfPool(Rebuild):
    """Zeros that count, as `merge-padding` leaves them, are a pad of their own in a file."""

    OPS = (d.MaxPool2DOp, d.AveragePool2DOp)
    KEEPS_BITS = True

    def rebuilt(self, op: d.MaxPool2DOp | d.AveragePool2DOp, out: Builder) -> SSAValue | None:
        if not any(op.zero_pads.data):
            return None
        top, left, bottom, right = op.zero_pads.data
        x = out.pad(op.input, (0, top, left, 0), (0, bottom, right, 0))
        return out.add(type(op)(x, op.window.data, strides=op.strides.data, pads=op.pads.data))


def _is_dynamic_range(op: Operation) -> bool:
    return isinstance(op, d.ContractionOp) and op.is_dynamic_range


def _is_lookup(op: Operation) -> bool:
    return isinstance(op, d.GatherOp) and op.axis.data == 0 and rank_of(op.input) == 2


class UnpackConstant(Rebuild):
    """Only a dynamic-range layer's weights and a table of rows may stay quantised.

    A table needs a scale for each row: the runtime fills in no others, and misreads zero points.
    """

    OPS = (d.GraphOp,)

    def rebuilt(self, op: d.GraphOp, out: Builder) -> SSAValue | None:
        for position, operand in enumerate(op.operands):
            packed = d.quantized_constant(operand)
            if packed is None or (position == 1 and _is_dynamic_range(op)):
                continue
            rows, *row = d.shape_of(operand) or (1,)
            has_whole_rows = packed.block.data % math.prod(row) == 0
            has_whole_bytes = math.prod(row) * packed.bits.data % 8 == 0
            is_plain = has_whole_rows and has_whole_bytes and packed.block_zero_points is None
            if not (_is_lookup(op) and is_plain):
                replacement = out.constant(packed.array)
            elif packed.blocks == rows and packed.block_scales.dtype == np.float32:
                continue
            else:
                scales = np.repeat(packed.block_scales, rows // packed.blocks).astype(np.float32)
                table = d.QuantizedConstantOp(packed.value, (rows, *row), packed.bits.data, scales)
                out.append(table)
                replacement = table.result
            operands = list(op.operands)
            operands[position] = replacement
            return again(out, op, *operands)[0]
        return None


def patterns() -> list[Rebuild]:
    return [
        UnpackConstant(),
        AddBiasApart(),
        DenseOnRows(),
        ConstantOnTheRight(),
        RepeatChannelsForDepthwise(),
        PadAheadOfPool(),
    ]
