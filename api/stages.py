"""The pipeline cut in two at the configured graph, where the tuner and the checker look in."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.opencl import find_program
from ..lowering import CompilePass, PlanMemoryPass
from ..runtime.programs.program import Program, from_ir


def configure(module: ModuleOp, compiler: CompilePass) -> set[Operation]:
    """Leave fused groups that each have their kernel. Gives those whose kernel was pinned."""
    *fusion, selection, _ = compiler.passes()
    for each in fusion:
        each.apply(Context(), module)
    pinned = {op for op in module.walk() if "kernel" in op.attributes}
    selection.apply(Context(), module)
    return pinned


def lower(module: ModuleOp, compiler: CompilePass) -> Program:
    rest = PlanMemoryPass() if find_program(module) else compiler.passes()[-1]
    rest.apply(Context(), module)
    program = find_program(module)
    assert program is not None
    return from_ir(program)
