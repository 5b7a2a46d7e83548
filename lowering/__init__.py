"""From an optimised graph to an OpenCL program: fusion, kernel selection, layout and memory."""

from ..plugins import watch_tables
from .codegen.emit_opencl import EmitOpenCLPass
from .codegen.expressions import FLOAT_EXPRESSIONS, INTEGER_EXPRESSIONS
from .codegen.registry import READERS
from .compile import CompilePass, LowerToOpenCLPass
from .fusion.form_layers import FormLayersPass
from .fusion.fuse_blocks import FuseBlocksPass
from .fusion.fuse_elementwise import FuseElementwisePass
from .fusion.fuse_loops import FuseLoopsPass
from .fusion.join_launches import JoinLaunchesPass
from .fusion.recompute_inputs import RecomputeInputsPass
from .fusion.split_reductions import SplitReductionsPass
from .fusion.use_winograd import UseWinogradPass
from .kernels import KERNELS
from .memory.assign_storage import AssignStoragePass
from .memory.keep_floats import KeepFloatsPass
from .memory.legalize import LegalizePass
from .memory.plan_memory import PlanMemoryPass
from .selection.select_kernels import SelectKernelsPass
from .tuning.use_tuning import UseTuningPass
from .vendors import TARGETS
from .vendors.options import SetTargetPass

__all__ = [
    "AssignStoragePass",
    "CompilePass",
    "EmitOpenCLPass",
    "FormLayersPass",
    "FuseBlocksPass",
    "FuseElementwisePass",
    "FuseLoopsPass",
    "JoinLaunchesPass",
    "KeepFloatsPass",
    "LegalizePass",
    "LowerToOpenCLPass",
    "PlanMemoryPass",
    "RecomputeInputsPass",
    "SelectKernelsPass",
    "SetTargetPass",
    "SplitReductionsPass",
    "UseTuningPass",
    "UseWinogradPass",
]

watch_tables(FLOAT_EXPRESSIONS, INTEGER_EXPRESSIONS, READERS, KERNELS, TARGETS)
