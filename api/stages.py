"""The pipeline cut in two at the configured graph, where the tuner and the checker look in."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects import main_function
from ..dialects.opencl import find_program
from ..lowering import (
    CompilePass,
    JoinLaunchesPass,
    LowerToOpenCLPass,
    PlanMemoryPass,
    SelectKernelsPass,
)
from ..passes import OptimizePass
from ..passes.pipeline import run_pass
from ..passes.widen_prefill import widen_prefill
from ..runtime.programs.program import Program, from_ir


def configure(module: ModuleOp, compiler: CompilePass, start: int = 0) -> set[Operation]:
    """Leave fused groups that each have their kernel. Gives those whose kernel was pinned.

    The passes before the one at `start` have run already.
    """
    passes = compiler.passes()
    pinned: set[Operation] = set()
    for each in passes[start : _start_of_lowering(passes)]:
        if isinstance(each, SelectKernelsPass):
            pinned = {op for op in module.walk() if "kernel" in op.attributes}
        run_pass(each, Context(), module)
    return pinned


def widen(module: ModuleOp, compiler: CompilePass, chunks: int) -> None:
    """Make a prefill take that many chunks. The proof reads the graph as `optimize` leaves it."""
    passes = compiler.passes()
    for each in passes[: passes.index(OptimizePass()) + 1]:
        run_pass(each, Context(), module)
    widen_prefill(main_function(module), chunks)


def _start_of_lowering(passes: Sequence[ModulePass]) -> int:
    return [each.name for each in passes].index(LowerToOpenCLPass.name)


def lower(module: ModuleOp, compiler: CompilePass, can_undo: bool = False) -> Program:
    """`can_undo` says that the caller restores the state after a call that went wrong."""
    passes = compiler.passes()
    rest = [PlanMemoryPass()] if find_program(module) else passes[_start_of_lowering(passes) :]
    for each in rest:
        run_pass(each, Context(), module)
    if can_undo:
        JoinLaunchesPass().join(module, can_undo)
    program = find_program(module)
    assert program is not None
    return from_ir(program)
