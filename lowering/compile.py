"""The whole pipeline, from a graph to a program, as lists of passes."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.opencl import find_program
from ..dialects.signatures import entry_functions
from ..passes import ConvertToTflgpuPass, DropDynamicRangePass, ExpandQuantizedPass, OptimizePass
from ..passes.merge_projections import MergeProjectionsPass
from ..passes.pipeline import Pipeline, run_pass
from ..passes.remarks import remark
from .codegen.emit_opencl import EmitOpenCLPass
from .fusion.form_layers import FormLayersPass
from .fusion.fuse_blocks import FuseBlocksPass
from .fusion.fuse_elementwise import FuseElementwisePass
from .fusion.fuse_loops import FuseLoopsPass
from .fusion.join_launches import JoinLaunchesPass
from .fusion.recompute_inputs import RecomputeInputsPass
from .fusion.split_reductions import SplitReductionsPass
from .fusion.use_winograd import UseWinogradPass
from .memory.assign_storage import AssignStoragePass
from .memory.keep_floats import KeepFloatsPass
from .memory.legalize import LegalizePass
from .memory.plan_memory import PlanMemoryPass
from .selection.select_kernels import SelectKernelsPass, is_selected
from .tuning.use_tuning import TunedPass, UseTuningPass
from .vendors.options import SetTargetPass, TargetedPass


@dataclass(frozen=True)
class LowerToOpenCLPass(TargetedPass, Pipeline):
    """Turn a graph into an `opencl.program`.

    It skips `select-kernels` if every op has its kernel.
    """

    name = "lower-to-opencl"

    def own_passes(self) -> Sequence[ModulePass]:
        return (
            ConvertToTflgpuPass(),
            ExpandQuantizedPass(),
            LegalizePass(),
            SetTargetPass(**self.options()),
            KeepFloatsPass(),
            SelectKernelsPass(),
            AssignStoragePass(),
            EmitOpenCLPass(),
            PlanMemoryPass(),
            JoinLaunchesPass(),
        )

    def is_needed(self, each: ModulePass, module: ModuleOp) -> bool:
        if isinstance(each, SelectKernelsPass):
            return not all(map(is_selected, entry_functions(module)))
        return True


@dataclass(frozen=True)
class CompilePass(TunedPass, Pipeline):
    """Optimize, fuse, select kernels and lower, all the way to a program that can be stored."""

    name = "compile"

    def usual_place(self) -> str:
        return OptimizePass.name

    def own_passes(self) -> Sequence[ModulePass]:
        """The last of them lowers; those before it leave a configured graph."""
        return (
            ConvertToTflgpuPass(),
            SetTargetPass(**self.options()),
            DropDynamicRangePass(),
            OptimizePass(),
            UseTuningPass(tuning=self.tuning, **self.options()),
            ExpandQuantizedPass(),
            MergeProjectionsPass(),
            FormLayersPass(),
            UseWinogradPass(),
            SplitReductionsPass(),
            FuseElementwisePass(),
            FuseLoopsPass(),
            FuseBlocksPass(),
            RecomputeInputsPass(),
            LegalizePass(),
            KeepFloatsPass(),
            SelectKernelsPass(),
            LowerToOpenCLPass(**self.options()),
        )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if program := find_program(op):
            remark(program, "is already lowered, and keeps its target and precision")
            run_pass(PlanMemoryPass(), ctx, op)
        else:
            super().apply(ctx, op)
