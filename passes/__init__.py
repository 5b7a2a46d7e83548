"""Rewrites of the graph, one file a pass."""

from .batch_loops import BatchLoopsPass
from .carry_state import CarryStatePass
from .concat_to_pad import ConcatToPadPass
from .conv_to_fully_connected import ConvToFullyConnectedPass
from .convert_to_tflgpu import ConvertToTflgpuPass
from .count_loops import CountLoopsPass
from .deduplicate import DeduplicatePass
from .drop_dynamic_range import DropDynamicRangePass
from .expand_quantized import ExpandQuantizedPass
from .fold_constants import FoldConstantsPass
from .fold_scale_and_bias import FoldScaleAndBiasPass
from .google_delegate import (
    AvoidDelegateFaultsPass,
    CheckForDelegatePass,
    ExpandForDelegatePass,
    FlattenControlFlowPass,
    LegalizeForDelegatePass,
)
from .merge_padding import MergePaddingPass
from .merge_projections import MergeProjectionsPass
from .optimize import OptimizePass
from .partition import PartitionPass
from .pool_to_mean import PoolToMeanPass
from .raising import RaiseAttentionPass, RaiseNormsPass, RaiseRopePass, RaiseTransformersPass
from .remove_dead_code import RemoveDeadCodePass
from .remove_no_ops import RemoveNoOpsPass
from .simplify_control_flow import SimplifyControlFlowPass
from .sink_reshapes import SinkReshapesPass
from .widen_prefill import WidenPrefillPass

__all__ = [
    "AvoidDelegateFaultsPass",
    "BatchLoopsPass",
    "CarryStatePass",
    "CheckForDelegatePass",
    "ConcatToPadPass",
    "ConvToFullyConnectedPass",
    "ConvertToTflgpuPass",
    "CountLoopsPass",
    "DeduplicatePass",
    "DropDynamicRangePass",
    "ExpandForDelegatePass",
    "ExpandQuantizedPass",
    "FlattenControlFlowPass",
    "FoldConstantsPass",
    "FoldScaleAndBiasPass",
    "LegalizeForDelegatePass",
    "MergePaddingPass",
    "MergeProjectionsPass",
    "OptimizePass",
    "PartitionPass",
    "PoolToMeanPass",
    "RaiseAttentionPass",
    "RaiseNormsPass",
    "RaiseRopePass",
    "RaiseTransformersPass",
    "RemoveDeadCodePass",
    "RemoveNoOpsPass",
    "SimplifyControlFlowPass",
    "SinkReshapesPass",
    "WidenPrefillPass",
]
