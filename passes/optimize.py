"""The default graph pipeline."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from .concat_to_pad import ConcatToPadPass
from .conv_to_fully_connected import ConvToFullyConnectedPass
from .deduplicate import deduplicate
from .fold_constants import FoldConstantsPass
from .fold_scale_and_bias import FoldScaleAndBiasPass
from .merge_padding import MergePaddingPass
from .pool_to_mean import PoolToMeanPass
from .remove_no_ops import RemoveNoOpsPass
from .rewriting import rewrite
from .sink_reshapes import SinkReshapesPass

_PASSES = (
    RemoveNoOpsPass(),
    FoldConstantsPass(),
    ConcatToPadPass(),
    # Ahead of merge-padding, since a pool that has taken in a pad can't become a mean.
    PoolToMeanPass(),
    MergePaddingPass(),
    FoldScaleAndBiasPass(),
    ConvToFullyConnectedPass(),
    SinkReshapesPass(),
)


@dataclass(frozen=True)
class OptimizePass(ModulePass):
    """Run all the graph rewrites together, to a fixed point."""

    name = "optimize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        patterns = [pattern for each in _PASSES for pattern in each.patterns()]
        rewrite(op, patterns, when_stuck=deduplicate)
