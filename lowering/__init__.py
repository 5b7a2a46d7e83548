"""From an optimised graph to an OpenCL program: fusion, kernel selection, layout and memory."""

from .compile import CompilePass
from .fuse_blocks import FuseBlocksPass
from .fuse_elementwise import FuseElementwisePass
from .lower_to_opencl import LowerToOpenCLPass
from .select_kernels import SelectKernelsPass
from .split_reductions import SplitReductionsPass

__all__ = [
    "CompilePass",
    "FuseBlocksPass",
    "FuseElementwisePass",
    "LowerToOpenCLPass",
    "SelectKernelsPass",
    "SplitReductionsPass",
]
