"""Turns a long reduction with few outputs into two short ones."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from ... import dialects as d
from ...dialects.tensors import spec_of
from ...passes.rewriting import Counted

_LONG = 4096
"""Terms in a sum that one work group takes longer over than a second launch would."""
_FEW = 4096
"""With more outputs than this, they alone give every compute unit work."""


class SplitReduction(RewritePattern):
    """Reduces the inner axes first, which leaves the outermost one to spread over work groups."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, d.ReductionOp) or isinstance(op, d.ArgReductionOp):
            return
        shape, dtype = spec_of(op.input)
        is_free = not isinstance(op.parent_op(), d.FusedOp)
        axes = [axis for axis in op.axes.data if shape[axis] > 1]
        is_long = math.prod(shape[axis] for axis in axes) >= _LONG
        if not (is_free and is_long and len(axes) > 1 and dtype == np.float32):
            return
        if spec_of(op.result).size <= _FEW and "kernel" not in op.attributes:
            inner = type(op)(op.input, axes[1:])
            outer = type(op)(inner.result, axes[:1])
            inner.location = outer.location = op.location
            rewriter.replace(op, [inner, outer])


@dataclass(frozen=True)
class SplitReductionsPass(ModulePass):
    """Reduce a large image along its rows first, so that many work groups share the job."""

    name = "split-reductions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(Counted([SplitReduction()]), apply_recursively=False).rewrite_module(
            op
        )
