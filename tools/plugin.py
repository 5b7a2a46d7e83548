"""The one table of passes, and the entry point through which stock xDSL tools find them.

Every xDSL tool in the environment imports this file, so it loads nothing until it is asked.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.passes import ModulePass
from xdsl.universe import Universe


def _lazy(folder: str, name: str) -> Callable[[], Any]:
    return lambda: getattr(import_module(f"..{folder}", __package__), name)


PASSES: dict[str, Callable[[], type[ModulePass]]] = {
    "partition": _lazy("passes", "PartitionPass"),
    "convert-to-tflgpu": _lazy("passes", "ConvertToTflgpuPass"),
    "drop-dynamic-range": _lazy("passes", "DropDynamicRangePass"),
    "carry-state": _lazy("passes", "CarryStatePass"),
    "widen-prefill": _lazy("passes", "WidenPrefillPass"),
    "optimize": _lazy("passes", "OptimizePass"),
    "merge-padding": _lazy("passes", "MergePaddingPass"),
    "pool-to-mean": _lazy("passes", "PoolToMeanPass"),
    "remove-no-ops": _lazy("passes", "RemoveNoOpsPass"),
    "concat-to-pad": _lazy("passes", "ConcatToPadPass"),
    "conv-to-fully-connected": _lazy("passes", "ConvToFullyConnectedPass"),
    "fold-scale-and-bias": _lazy("passes", "FoldScaleAndBiasPass"),
    "fold-constants": _lazy("passes", "FoldConstantsPass"),
    "sink-reshapes": _lazy("passes", "SinkReshapesPass"),
    "raise-transformers": _lazy("passes", "RaiseTransformersPass"),
    "raise-norms": _lazy("passes", "RaiseNormsPass"),
    "raise-rope": _lazy("passes", "RaiseRopePass"),
    "raise-attention": _lazy("passes", "RaiseAttentionPass"),
    "simplify-control-flow": _lazy("passes", "SimplifyControlFlowPass"),
    "count-loops": _lazy("passes", "CountLoopsPass"),
    "batch-loops": _lazy("passes", "BatchLoopsPass"),
    "deduplicate": _lazy("passes", "DeduplicatePass"),
    "remove-dead-code": _lazy("passes", "RemoveDeadCodePass"),
    "legalize-for-delegate": _lazy("passes", "LegalizeForDelegatePass"),
    "flatten-control-flow": _lazy("passes", "FlattenControlFlowPass"),
    "expand-for-delegate": _lazy("passes", "ExpandForDelegatePass"),
    "avoid-delegate-faults": _lazy("passes", "AvoidDelegateFaultsPass"),
    "check-for-delegate": _lazy("passes", "CheckForDelegatePass"),
    "merge-projections": _lazy("passes", "MergeProjectionsPass"),
    "expand-quantized": _lazy("passes", "ExpandQuantizedPass"),
    "form-layers": _lazy("lowering", "FormLayersPass"),
    "set-target": _lazy("lowering", "SetTargetPass"),
    "use-tuning": _lazy("lowering", "UseTuningPass"),
    "use-winograd": _lazy("lowering", "UseWinogradPass"),
    "split-reductions": _lazy("lowering", "SplitReductionsPass"),
    "fuse-elementwise": _lazy("lowering", "FuseElementwisePass"),
    "fuse-loops": _lazy("lowering", "FuseLoopsPass"),
    "fuse-blocks": _lazy("lowering", "FuseBlocksPass"),
    "recompute-inputs": _lazy("lowering", "RecomputeInputsPass"),
    "legalize": _lazy("lowering", "LegalizePass"),
    "keep-floats": _lazy("lowering", "KeepFloatsPass"),
    "select-kernels": _lazy("lowering", "SelectKernelsPass"),
    "assign-storage": _lazy("lowering", "AssignStoragePass"),
    "emit-opencl": _lazy("lowering", "EmitOpenCLPass"),
    "plan-memory": _lazy("lowering", "PlanMemoryPass"),
    "join-launches": _lazy("lowering", "JoinLaunchesPass"),
    "lower-to-opencl": _lazy("lowering", "LowerToOpenCLPass"),
    "compile": _lazy("lowering", "CompilePass"),
}

UNIVERSE = Universe(
    all_dialects={
        "tflgpu": _lazy("dialects", "TFLGPU"),
        "opencl": _lazy("dialects", "OPENCL"),
        "delegate": _lazy("dialects", "DELEGATE"),
    },
    all_passes=PASSES,
)
