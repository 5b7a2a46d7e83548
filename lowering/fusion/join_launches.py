"""Joins runs of short dispatches into one kernel that stays on the device from step to step."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import opencl
from ...dialects.attributes import Int, Ints, Texts
from ...dialects.kernel import KernelRecord, Parameter
from ...dialects.layout import round_up
from ...errors import CompileError
from ...passes.remarks import remark
from ..codegen.joint import ALIGNMENT, Body, Call, Joint, local_room
from ..codegen.joint_cpu import CpuJoint
from ..instructions import Instruction
from ..memory.plan_memory import PlanMemoryPass
from ..selection.cost import MOST_JOINED_FLOPS, MOST_JOINED_WAVES
from ..target import Target
from ..vendors.options import SetTargetPass

_MOST_SOURCE = 80_000
"""Characters that compile in about 1.5 seconds. Several joint kernels compile side by side, so
only a kernel that serves many dispatches is worth a longer wait."""
_MOST_CPU_SOURCE = 160_000
"""A CPU takes longer kernels, since its cores sleep between two launches."""
_FIRST_POINTERS = 32
_MOST_POINTERS = 128
"""The driver takes 12 µs to launch a kernel with 32 buffers, and 300 µs with 450. So a call starts
with few, and the device works on each joint kernel while the host launches one twice as large."""
_PREFETCHED_BYTES = range(1 << 10, 4 << 20)
"""Weights and state worth prefetching. More would slow the step that runs meanwhile."""
_FEWEST_ON_A_CPU = 12
"""Dispatches. Fewer launches cost little, and their kernels build side by side."""


class _Span(NamedTuple):
    """Bytes of a buffer."""

    whole: SSAValue
    start: int
    end: int

    def overlaps(self, other: "_Span") -> bool:
        return self.whole is other.whole and self.start < other.end and other.start < self.end


def _span(memory: SSAValue) -> _Span:
    """Inputs and outputs stay arguments of their own, since a call may replace them."""
    view = memory.owner
    size = opencl.size_of(memory)
    if isinstance(view, opencl.ViewOp):
        buffer = view.buffer.owner
        if isinstance(buffer, opencl.BufferOp) and buffer.role.data == "arena":
            return _Span(view.buffer, view.offset.data, view.offset.data + size)
    return _Span(memory, 0, size)


def _is_flags(memory: SSAValue) -> bool:
    return any(isinstance(use.operation, opencl.FlagsOp) for use in memory.uses)


def _writes_any(op: opencl.DispatchOp, memories: Sequence[SSAValue]) -> bool:
    return any(
        _span(written).overlaps(_span(memory))
        for written in op.arguments[-op.writes.data :]
        if not _is_flags(written)
        for memory in memories
    )


def _conflict(first: opencl.DispatchOp, second: opencl.DispatchOp) -> bool:
    return _writes_any(first, second.arguments) or _writes_any(second, first.arguments)


def _steps(run: Sequence[opencl.DispatchOp]) -> list[list[opencl.DispatchOp]]:
    """Each dispatch goes into the first step after all those that it must follow."""
    steps: list[list[opencl.DispatchOp]] = []
    for op in run:
        waits = (i for i in reversed(range(len(steps))) if any(_conflict(op, o) for o in steps[i]))
        index = next(waits, -1) + 1
        if index == len(steps):
            steps.append([])
        steps[index].append(op)
    return steps


def _may_start_early(
    op: opencl.DispatchOp, kernel: KernelRecord, step_before: Sequence[opencl.DispatchOp]
) -> bool:
    """Whether its prologue reads nothing that the step before writes.

    A launch's first step never starts early: if an earlier launch gave up waiting, the tensors
    that it left are not valid.
    """
    given = zip(kernel.parameters, op.arguments, strict=False)
    read = [memory for parameter, memory in given if parameter.name in kernel.prologue_reads]
    return bool(step_before) and not any(_writes_any(other, read) for other in step_before)


def _writes_state(op: opencl.DispatchOp) -> bool:
    return any(isinstance(m.owner, opencl.StateOp) for m in op.arguments[-op.writes.data :])


@dataclass
class _Run:
    bodies: dict[opencl.DispatchOp, Body] = field(default_factory=dict[opencl.DispatchOp, Body])
    pointers: dict[SSAValue, None] = field(default_factory=dict[SSAValue, None])
    source: float = 0

    def add(self, op: opencl.DispatchOp, body: Body, share: float) -> None:
        if body not in self.bodies.values():
            self.source += share
        self.bodies[op] = body
        self.pointers.update(dict.fromkeys(_span(memory).whole for memory in op.arguments))

    @cached_property
    def steps(self) -> list[list[opencl.DispatchOp]]:
        """Once all its dispatches have been added."""
        return _steps(list(self.bodies))

    @property
    def scalars(self) -> list[int]:
        """Those of all its dispatches, in order."""
        return [scalar for op in self.bodies for scalar in op.scalars.data]

    def calls(self, scalars: Sequence[str]) -> list[list[Call]]:
        """`scalars` has an expression for each of its own."""
        remaining = iter(scalars)
        scalars_of = {op: [next(remaining) for _ in op.scalars.data] for op in self.bodies}
        names = {memory: f"m{index}" for index, memory in enumerate(self.pointers)}
        numbers = {op: number for number, op in enumerate(self.bodies)}

        def call(op: opencl.DispatchOp, step_before: Sequence[opencl.DispatchOp]) -> Call:
            spans = [_span(memory) for memory in op.arguments]
            pointers = [f"(global void *)({names[span.whole]} + {span.start})" for span in spans]
            weights = [
                (names[span.whole], span.end)
                for span in spans
                if isinstance(span.whole.owner, opencl.DataOp | opencl.StateOp)
                and span.end in _PREFETCHED_BYTES
            ]
            arguments = [*pointers, *scalars_of[op]]
            may_start_early = _may_start_early(op, self.bodies[op].kernel, step_before)
            return Call(self.bodies[op], arguments, weights, numbers[op], may_start_early)

        pairs = pairwise([[], *self.steps])
        return [[call(op, before) for op in step] for before, step in pairs]


def _body(op: opencl.DispatchOp, joint: Joint, target: Target) -> Body | None:
    """None for a dispatch that is better, or only possible, as a launch of its own."""
    assert isinstance(op.kernel.owner, opencl.KernelOp)
    kernel = op.kernel.owner.record
    if not kernel.joinable:
        return None
    if isinstance(joint, CpuJoint):
        is_short = op.flops.data <= MOST_JOINED_FLOPS
        return Body(kernel, op.groups.data, 1) if is_short and kernel.threads == 1 else None
    if "wide_functions" in kernel.needs:
        return None
    barrier = joint.barrier
    # A barrier in plain C takes a word of local memory.
    free = target.large_local_bytes - (0 if barrier.feature else ALIGNMENT)
    fitting = free // max(local_room(kernel), 1)
    if barrier.named_barriers and kernel.threads % barrier.lanes == 0:
        at_once = min(joint.threads // kernel.threads, fitting, barrier.named_barriers)
    else:
        at_once = min(int(kernel.threads == joint.threads), fitting)
    if not at_once:
        return None
    count = math.prod(op.groups.data)
    at_once = min(at_once, math.ceil(count / joint.groups))
    has_many_waves = count > MOST_JOINED_WAVES * at_once * joint.groups
    is_long = has_many_waves or op.flops.data > MOST_JOINED_FLOPS
    if is_long and joint.groups > 1 and not _writes_state(op):
        return None
    return Body(kernel, op.groups.data, at_once)


def _runs(program: opencl.ProgramOp, joint: Joint, target: Target) -> Iterator[_Run]:
    ops = [op for op in program.body.ops if isinstance(op, opencl.DispatchOp | opencl.ControlOp)]
    uses = Counter(op.kernel for op in ops if isinstance(op, opencl.DispatchOp))
    pointers = most_pointers = target.device.pointers
    if joint.groups > 1 and not target.is_serial:
        most_pointers = min(_MOST_POINTERS, most_pointers)
        pointers = min(_FIRST_POINTERS, most_pointers)
    most_source = _MOST_CPU_SOURCE if target.is_serial else _MOST_SOURCE
    run = _Run()
    for op in ops:
        if not isinstance(op, opencl.DispatchOp) or not (body := _body(op, joint, target)):
            yield run
            run = _Run()
            continue
        if len(run.pointers) + len(op.arguments) >= pointers or run.source > most_source:
            yield run
            run = _Run()
            pointers = min(2 * pointers, most_pointers)
        run.add(op, body, len(body.kernel.source) / uses[op.kernel])
    yield run


def _refusal(program: opencl.ProgramOp, runs: Sequence[_Run], can_undo: bool) -> str | None:
    """If groups give up, the launches after them run on nonsense, and then the call runs again."""
    joined = {op for run in runs for op in run.bodies}
    if any(isinstance(op, opencl.ControlOp) for op in program.body.ops):
        return "it has loops or branches that the host follows"
    dispatches = (op for op in program.body.ops if isinstance(op, opencl.DispatchOp))
    if not (program.repeatable.data or can_undo) or any(
        _writes_state(op) for op in dispatches if op not in joined
    ):
        return "a call could not be made again, since it changes the state"
    return None


def _grid_barrier(program: opencl.ProgramOp, size: int) -> SSAValue:
    """A view in the outputs, so that the news of a wait that ran out comes back with them."""
    buffers = (op for op in program.body.ops if isinstance(op, opencl.BufferOp))
    buffer = next((op for op in buffers if op.role.data == "outputs"), None)
    offset = round_up(buffer.size.data, opencl.ALIGNMENT) if buffer else 0
    if buffer is None:
        buffer = opencl.BufferOp.of("outputs", size)
        Rewriter.insert_op(buffer, InsertPoint.at_start(program.body.block))
    buffer.size = Int(offset + size)
    view = opencl.ViewOp.of(buffer.result, offset, size)
    view.result.name_hint = "grid_barrier"
    Rewriter.insert_op(view, InsertPoint.after(buffer))
    return view.result


def _record(joint: Joint, run: _Run, passed: Sequence[int], waits_first: bool) -> KernelRecord:
    """The scalars at the places `passed` are its last parameters, and the others constants."""
    scalars = [f"s{i}" if i in passed else str(value) for i, value in enumerate(run.scalars)]
    record = joint.record(run.calls(scalars), len(run.pointers), waits_first)
    parameters = (Parameter("int", scalars[place]) for place in passed)
    return replace(record, parameters=(*record.parameters, *parameters))


def _kernels(
    joint: Joint, runs: Sequence[_Run], has_state: bool
) -> Iterator[tuple[KernelRecord, list[int]]]:
    """For each run, its kernel and the scalars that it passes.

    Runs that differ only in scalars, as a model's layers often do, share a kernel and its build.
    """
    waits = [has_state and index > 0 for index in range(len(runs))]
    forms = [
        _record(joint, run, range(len(run.scalars)), waits_first)
        for run, waits_first in zip(runs, waits, strict=True)
    ]
    alike = defaultdict[KernelRecord, list[list[int]]](list)
    for run, form in zip(runs, forms, strict=True):
        alike[form].append(run.scalars)
    for run, form, waits_first in zip(runs, forms, waits, strict=True):
        by_place = enumerate(zip(*alike[form], strict=True))
        passed = [place for place, values in by_place if len(set(values)) > 1]
        yield _record(joint, run, passed, waits_first), [run.scalars[place] for place in passed]


def join_launches(program: opencl.ProgramOp, joint: Joint, target: Target, can_undo: bool) -> None:
    has_state = any(isinstance(op, opencl.StateOp) for op in program.body.ops)
    count = sum(isinstance(op, opencl.DispatchOp) for op in program.body.ops)
    if isinstance(joint, CpuJoint) and (has_state or count < _FEWEST_ON_A_CPU):
        return
    runs = [
        run
        for run in _runs(program, joint, target)
        if len(run.bodies) > 1 or (joint.groups > 1 and any(map(_writes_state, run.bodies)))
    ]
    if not runs:
        return
    if joint.groups > 1 and (reason := _refusal(program, runs, can_undo)):
        remark(program, f"keeps its launches apart: {reason}")
        return
    grid_barrier = _grid_barrier(program, joint.barrier_bytes)
    kernels: dict[KernelRecord, opencl.KernelOp] = {}
    for run, (record, scalars) in zip(runs, _kernels(joint, runs, has_state), strict=True):
        new_kernel = [] if record in kernels else [opencl.KernelOp.of(record)]
        kernels.update((record, op) for op in new_kernel)
        program.needs = Texts(tuple(sorted({*program.needs.data, *record.needs})))
        program.local_bytes = Int(max(program.local_bytes.data, record.local_bytes))
        join = opencl.JoinOp.create(
            operands=[kernels[record].result, *run.pointers, grid_barrier],
            properties={
                "dispatches": Int(len(run.bodies)),
                "steps": Int(len(run.steps)),
                "groups": Int(joint.groups),
                "threads": Int(joint.threads),
                "scalars": Ints.of(scalars),
            },
        )
        first = next(iter(run.bodies))
        # Weights are defined just ahead of their first dispatch, which may come after the join.
        owners = (memory.owner for memory in run.pointers)
        late = [op for op in owners if isinstance(op, Operation) and first.is_before_in_block(op)]
        for op in late:
            op.detach()
        Rewriter.insert_op([*late, *new_kernel, join], InsertPoint.before(first))


@dataclass(frozen=True)
class JoinLaunchesPass(ModulePass):
    """Run a program's short dispatches from one kernel, whose groups wait for each other.

    A step inside a kernel costs a fifth of a launch. Dispatches that don't depend on each other
    share a step. OpenCL does not promise that groups run side by side, so there is one for each
    compute unit, only on targets where that has been measured, and every wait is bounded. The
    dispatches stay in the program, and take over if a wait runs out. One group is safe anywhere.
    """

    name = "join-launches"

    groups: int | None = None
    """Of the joint kernel; by default one for each compute unit."""
    threads: int | None = None
    """In each group; by default the target's, and none at all for most targets."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.join(op, can_undo=False)

    def join(self, op: ModuleOp, can_undo: bool) -> None:
        """If the caller `can_undo` a call, a program that is not repeatable is joined too.

        That is no option of the pass, since the caller of a stored program is unknown.
        """
        if not (programs := opencl.programs_of(op)):
            raise CompileError(f"{self.name} takes a program: run --lower-to-opencl first")
        # Which dispatches may share a step depends on where their tensors lie.
        PlanMemoryPass().apply(Context(), op)
        target = SetTargetPass().resolve(op)
        groups = target.device.compute_units if self.groups is None else self.groups
        usual_threads = target.vendor.joint_threads if target.joins else 0
        threads = usual_threads if self.threads is None else self.threads
        if groups < 1 or threads < 0:
            raise CompileError(f"{self.name} needs a positive number of groups and of threads")
        barrier = None if target.device.emulate else target.instruction("grid_barrier")
        if barrier and target.is_serial and self.threads is None:
            joint = CpuJoint(groups, 1, barrier, None)
        elif not 0 < threads <= target.device.max_threads:
            return
        elif barrier and target.joins:
            joint = Joint(groups, threads, barrier, target.instruction("large_local"))
        else:
            joint = Joint(groups, threads, Instruction("grid_barrier"), None)
        for program in programs:
            if not any(isinstance(each, opencl.JoinOp) for each in program.body.ops):
                join_launches(program, joint, target, can_undo)
