"""The whole pipeline, from a graph to a program, as lists of passes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.opencl import find_program
from ..dialects.signatures import entry_functions
from ..passes import ConvertToTflgpuPass, DropDynamicRangePass, OptimizePass
from ..passes.merge_projections import MergeProjectionsPass
from ..passes.remarks import remark
from .codegen.emit_opencl import EmitOpenCLPass
from .fusion.form_layers import FormLayersPass
from .fusion.fuse_blocks import FuseBlocksPass
from .fusion.fuse_elementwise import FuseElementwisePass
from .fusion.fuse_loops import FuseLoopsPass
from .fusion.join_launches import JoinLaunchesPass
from .fusion.split_reductions import SplitReductionsPass
from .fusion.use_winograd import UseWinogradPass
from .memory.assign_storage import AssignStoragePass
from .memory.keep_floats import KeepFloatsPass
from .memory.legalize import LegalizePass
from .memory.plan_memory import PlanMemoryPass
from .selection.select_kernels import SelectKernelsPass, is_selected
from .vendors.options import SetTargetPass, TargetedPass


@dataclass(frozen=True)
class LowerToOpenCLPass(TargetedPass):
    """Turn a graph into an `opencl.program`.

    It runs `convert-to-tflgpu`, `legalize`, `keep-floats`, `select-kernels` unless every op has its
    kernel, `assign-storage`, `emit-opencl`, `plan-memory` and `join-launches`.
    """

    name = "lower-to-opencl"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        first = (ConvertToTflgpuPass(), LegalizePass(), SetTargetPass(**self.options()))
        PassPipeline((*first, KeepFloatsPass())).apply(ctx, op)
        if not all(map(is_selected, entry_functions(op))):
            SelectKernelsPass().apply(ctx, op)
        last = (AssignStoragePass(), EmitOpenCLPass(), PlanMemoryPass(), JoinLaunchesPass())
        PassPipeline(last).apply(ctx, op)


@dataclass(frozen=True)
class CompilePass(TargetedPass):
    """Optimize, fuse, select kernels and lower, all the way to a program that can be stored."""

    name = "compile"

    def passes(self) -> tuple[ModulePass, ...]:
        """The last of them lowers; those before it leave a configured graph."""
        return (
            ConvertToTflgpuPass(),
            SetTargetPass(**self.options()),
            DropDynamicRangePass(),
            OptimizePass(),
            MergeProjectionsPass(),
            FormLayersPass(),
            UseWinogradPass(),
            SplitReductionsPass(),
            FuseElementwisePass(),
            FuseLoopsPass(),
            FuseBlocksPass(),
            LegalizePass(),
            KeepFloatsPass(),
            SelectKernelsPass(),
            LowerToOpenCLPass(**self.options()),
        )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if program := find_program(op):
            remark(program, "is already lowered, and keeps its target and precision")
            PlanMemoryPass().apply(ctx, op)
        else:
            PassPipeline(self.passes()).apply(ctx, op)
