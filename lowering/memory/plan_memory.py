"""Lets temporaries that are never live together share memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import opencl
from ...dialects.layout import round_up
from ...errors import CompileError
from ..vendors.options import SetTargetPass, carried_options
from . import arena

_SMALL_BYTES = 16 << 10
_NEARBY_DISPATCHES = 16
"""Where launches are joined, a small temporary keeps its place for this many after its last use.
A dispatch that took the place sooner could not share a step with that use."""


def _lifetimes(program: opencl.ProgramOp, kind: type[Operation]) -> dict[SSAValue, arena.Lifetime]:
    """Of the memories that ops of this kind define, in the order of first use."""
    lifetimes: dict[SSAValue, arena.Lifetime] = {}
    steps = count()

    def use(memories: Iterable[SSAValue]) -> None:
        step = next(steps)
        for used in (memory for memory in memories if isinstance(memory.owner, kind)):
            first = lifetimes[used].first if used in lifetimes else step
            size = round_up(opencl.size_of(used), opencl.ALIGNMENT)
            lifetimes[used] = arena.Lifetime(size, first, step)

    def visit(op: Operation) -> None:
        use(op.operands)
        older = set(lifetimes) if op.regions else set[SSAValue]()
        for inner in (inner for region in op.regions for inner in region.ops):
            visit(inner)
        if isinstance(op, opencl.RepeatOp | opencl.WhileOp):
            # The next step reads again whatever was written ahead of the loop.
            use([memory for inner in op.walk() for memory in inner.operands if memory in older])

    for op in program.body.ops:
        if isinstance(op, opencl.DispatchOp | opencl.ControlOp):
            visit(op)
    return lifetimes


def _replace(memory: SSAValue, new_ops: list[Operation], value: SSAValue) -> None:
    assert isinstance(memory.owner, Operation)
    Rewriter.replace_op(memory.owner, new_ops, [value])


def _prolonged(lifetime: arena.Lifetime) -> arena.Lifetime:
    if lifetime.size >= _SMALL_BYTES:
        return lifetime
    return lifetime._replace(last=lifetime.last + _NEARBY_DISPATCHES)


def _fill_arena(program: opencl.ProgramOp, module: ModuleOp) -> None:
    lifetimes = _lifetimes(program, opencl.TemporaryOp)
    if lifetimes and carried_options(module) and SetTargetPass().resolve(module).joins:
        lifetimes = {memory: _prolonged(lifetime) for memory, lifetime in lifetimes.items()}
    offsets = dict(zip(lifetimes, arena.plan(list(lifetimes.values())), strict=True))
    if offsets:
        size = max(offset + opencl.size_of(memory) for memory, offset in offsets.items())
        buffer = opencl.BufferOp.of("arena", size)
        first = next(op for op in program.body.ops if isinstance(op, opencl.TemporaryOp))
        Rewriter.insert_op(buffer, InsertPoint.before(first))
        for memory, offset in offsets.items():
            view = opencl.ViewOp.of(buffer.result, offset, opencl.size_of(memory))
            _replace(memory, [view], view.result)


def _reuse_images(program: opencl.ProgramOp) -> None:
    """Images can't share an arena, but one can serve again for a tensor of its size."""
    busy_until: dict[tuple[object, ...], dict[SSAValue, int]] = {}
    for image, (_, first, last) in _lifetimes(program, opencl.ImageOp).items():
        assert isinstance(image.owner, opencl.ImageOp)
        alike = busy_until.setdefault((image.owner.size, image.owner.channel), {})
        free = next((other for other, end in alike.items() if end < first), image)
        alike[free] = last
        if free is not image:
            _replace(image, [], free)


@dataclass(frozen=True)
class PlanMemoryPass(ModulePass):
    """Pack a program's temporaries into one arena by their lifetimes, and reuse its images."""

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (programs := opencl.programs_of(op)):
            raise CompileError(f"{self.name} takes a program: run --emit-opencl first")
        for program in programs:
            _fill_arena(program, op)
            _reuse_images(program)
