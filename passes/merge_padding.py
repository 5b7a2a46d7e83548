"""Folds a `tflgpu.pad` into the op that reads it, where that changes no result."""

import math
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import (
    AddOp,
    Conv2DOp,
    ConvolutionOp,
    DepthwiseConv2DOp,
    MaxPool2DOp,
    PadOp,
    PoolOp,
    ZeroExtendedAddOp,
    shape_of,
)
from ..dialects.attributes import Ints, Real
from ..dialects.constant import is_constant
from ..dialects.windows import MAX_STEP
from ..errors import CompileError
from .remarks import remark
from .rewriting import KeepsBits, PatternPass, producer, replace, with_operands

_LANES = 4
"""Kernels read channels in fours, so the zeros must start between two reads."""
_ZERO = Real.of(0)
_MINUS_INFINITY = Real.of(-math.inf)


def _refusal(pad: PadOp, fill: Real) -> str | None:
    """Why the pad can't fold into a consumer that pads with `fill`."""
    if pad.mode.data != "constant":
        return f"its mode is {pad.mode.data}"
    if pad.fill != fill:
        return f"it fills with {pad.fill.data}"
    if not pad.result.has_one_use():
        return "its result has other uses"
    return None


@dataclass
class MergeIntoWindow(KeepsBits):
    """Adds a pad's height and width to the padding of a convolution or a pool."""

    consumer: type[ConvolutionOp | PoolOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConvolutionOp | PoolOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.consumer) or not (pad := producer(op.input, PadOp)):
            return
        keyword, own, fill = self._padding_like(pad, op)
        added = (*pad.before.data[1:3], *pad.after.data[1:3])
        total = Ints.of(a + b for a, b in zip(own.data, added, strict=True))
        if reason := _refusal(pad, fill) or self._window_refusal(pad, total):
            remark(pad, f"is not merged into '{op.name}': {reason}")
            return
        merged = with_operands(op, [pad.input, *op.operands[1:]])
        merged.properties[keyword] = total
        replace(rewriter, op, merged)

    @staticmethod
    def _padding_like(pad: PadOp, op: ConvolutionOp | PoolOp) -> tuple[str, Ints, Real]:
        """The keyword, amounts and fill of the op's padding that could take this pad."""
        if isinstance(op, ConvolutionOp):
            return "pads", op.pads, Real.of(op.zero_points.data[0])
        # A maximum ignores -inf. Its ignored padding lies outside its zeros, so it must have none.
        if (
            isinstance(op, MaxPool2DOp)
            and pad.fill == _MINUS_INFINITY
            and not any(op.zero_pads.data)
        ):
            return "pads", op.pads, _MINUS_INFINITY
        return "zero_pads", op.zero_pads, _ZERO

    @staticmethod
    def _window_refusal(pad: PadOp, total: Ints) -> str | None:
        if any(side.data[axis] for side in (pad.before, pad.after) for axis in (0, 3)):
            return "it pads the batch or the channels"
        if max(total.data) > MAX_STEP:
            return f"the padding would be above {MAX_STEP}"
        return None


class MergeIntoAdd(RewritePattern):
    """Turns an add of a tensor with zero channels appended into a `zero_extended_add`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AddOp, rewriter: PatternRewriter, /) -> None:
        for wide, padded in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            if not (pad := producer(padded, PadOp)):
                continue
            if reason := _refusal(pad, _ZERO) or self._add_refusal(pad, op):
                remark(pad, f"is not merged into '{op.name}': {reason}")
                continue
            replace(rewriter, op, ZeroExtendedAddOp(wide, pad.input))
            return

    @staticmethod
    def _add_refusal(pad: PadOp, add: AddOp) -> str | None:
        narrow = shape_of(pad.input)
        if not narrow or any(pad.before.data) or any(pad.after.data[:-1]):
            return "it does more than append channels"
        if narrow[-1] % _LANES:
            return f"its input has {narrow[-1]} channels, which is no multiple of {_LANES}"
        if shape_of(add.lhs) != shape_of(add.rhs):
            return "the add broadcasts"
        if any(map(is_constant, add.operands)):
            return "the other operand is a constant"
        return None


_PATTERNS: dict[str, RewritePattern] = {
    "conv": MergeIntoWindow(Conv2DOp),
    "depthwise": MergeIntoWindow(DepthwiseConv2DOp),
    "pool": MergeIntoWindow(PoolOp),
    "add": MergeIntoAdd(),
}


@dataclass(frozen=True)
class MergePaddingPass(PatternPass):
    """Fold a zero pad into the convolution, pool or add that reads it.

    A pad of the height and width joins a convolution's `pads` or a pool's `zero_pads`, which count
    as zeros, so results stay exact. A pad with -inf joins a max pool's ignored `pads`. A pad that
    only appends channels, to a multiple of 4 of them, makes an add a `tflgpu.zero_extended_add`. Of
    a quantised tensor, zero is the zero point. Mirror pads, other fills, and pads that are returned
    or have other users stay.
    """

    name = "merge-padding"

    into: tuple[str, ...] = tuple(_PATTERNS)
    """The consumers to fold into, of conv, depthwise, pool and add."""

    def __post_init__(self) -> None:
        if unknown := [consumer for consumer in self.into if consumer not in _PATTERNS]:
            raise CompileError(
                f"{self.name} folds into {', '.join(_PATTERNS)}; not into {unknown[0]!r}"
            )

    def patterns(self) -> list[RewritePattern]:
        return [_PATTERNS[consumer] for consumer in self.into]
