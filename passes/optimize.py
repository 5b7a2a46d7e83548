"""The default graph pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from .batch_loops import BatchLoopsPass
from .concat_to_pad import ConcatToPadPass
from .control_flow import RulesPass
from .conv_to_fully_connected import ConvToFullyConnectedPass
from .count_loops import CountLoopsPass
from .deduplicate import DeduplicatePass
from .fold_constants import FoldConstantsPass
from .fold_scale_and_bias import FoldScaleAndBiasPass
from .merge_padding import MergePaddingPass
from .pipeline import Pipeline, run_pass, run_to_fixed_point
from .pool_to_mean import PoolToMeanPass
from .raising import RaiseTransformersPass
from .remove_no_ops import RemoveNoOpsPass
from .rewriting import CONTROL_FLOW
from .simplify_control_flow import SimplifyControlFlowPass
from .sink_reshapes import SinkReshapesPass

_PASSES = (
    # First and only once, since folding a scale into a layer would blur its patterns.
    RaiseTransformersPass(),
    RemoveNoOpsPass(),
    FoldConstantsPass(),
    ConcatToPadPass(),
    # Ahead of merge-padding, since a pool that has taken in a pad can't become a mean.
    PoolToMeanPass(),
    MergePaddingPass(),
    FoldScaleAndBiasPass(),
    ConvToFullyConnectedPass(),
    SinkReshapesPass(),
    DeduplicatePass(),
    SimplifyControlFlowPass(),
    CountLoopsPass(),
    BatchLoopsPass(),
)


@dataclass(frozen=True)
class OptimizePass(Pipeline):
    """Raise transformers, and then run the other graph rewrites in turn, to a fixed point."""

    name = "optimize"

    def own_passes(self) -> Sequence[ModulePass]:
        return _PASSES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        passes = self.passes()
        once = passes.index(RaiseTransformersPass()) + 1
        for each in passes[:once]:
            run_pass(each, ctx, op)
        repeated = passes[once:]
        if not any(inner.name in CONTROL_FLOW for inner in op.walk()):
            repeated = [each for each in repeated if not isinstance(each, RulesPass)]
        run_to_fixed_point(repeated, ctx, op)
