"""Forgets which layers LiteRT computes on inputs that it has rounded to 8 bits."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.linear import NO_DYNAMIC_RANGE, ContractionOp


@dataclass(frozen=True)
class DropDynamicRangePass(ModulePass):
    """Make dynamic-range layers plain ones, which the other passes may then rewrite.

    `compile` does this, since tflgpu's kernels never round a layer's input. A .tflite that is
    written afterwards has weight-only layers in their place.
    """

    name = "drop-dynamic-range"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for product in op.walk():
            if isinstance(product, ContractionOp):
                product.dynamic_range = NO_DYNAMIC_RANGE
