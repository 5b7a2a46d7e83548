"""The default graph pipeline."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from .merge_padding import MergePaddingPass
from .pool_to_mean import PoolToMeanPass
from .rewriting import rewrite

_PASSES = (PoolToMeanPass(), MergePaddingPass())


@dataclass(frozen=True)
class OptimizePass(ModulePass):
    """Run all the graph rewrites together, to a fixed point."""

    name = "optimize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite(op, [pattern for each in _PASSES for pattern in each.patterns()])
