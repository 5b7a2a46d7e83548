"""Makes the record of one kernel that runs the bodies of many."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from ...dialects.kernel import (
    FUNCTION_IDS,
    JOINT_ENTRY,
    LARGE_LOCAL_ALIGNMENT,
    KernelRecord,
    Parameter,
    local_array,
)
from ...dialects.layout import round_up
from ...dialects.opencl import GRID_BARRIER_BYTES
from ...dialects.tensors import Shape
from ..instructions import Instruction
from .ctext import cl_file

ALIGNMENT = 64
"""Of each virtual group's local memory: that of the widest vector."""
_REAL_IDS = """\
static inline uint real_thread(void) { return get_local_id(0); }
static inline uint real_group(void) { return get_group_id(0); }
static inline void real_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
"""


def local_room(kernel: KernelRecord) -> int:
    """What one virtual group takes of the joint kernel's local memory."""
    return round_up(
        kernel.local_bytes, LARGE_LOCAL_ALIGNMENT if kernel.is_for_sm_90a else ALIGNMENT
    )


@dataclass(frozen=True)
class Body:
    """A kernel and its grid, and how many of its groups one real group runs `at_once`."""

    kernel: KernelRecord
    groups: Shape
    at_once: int

    @property
    def local_bytes(self) -> int:
        return self.at_once * local_room(self.kernel)

    def group(self, index: str) -> str:
        across, down, _ = self.groups
        ids = f"{index} % {across}, {index} / {across} % {down}, {index} / {across * down}"
        return f"(uint3)({ids})"

    def scoped(self, qualifiers: str, name: str) -> str:
        """Its helpers under names of their own, and a function `name` that runs one group."""
        kernel = self.kernel
        return "\n".join(
            [
                "#undef PARAMETERS",
                "#undef ARGUMENTS",
                *(f"#define {symbol} {symbol}_{name}" for symbol in kernel.symbols),
                kernel.as_function(qualifiers, name),
                *(f"#undef {macro}" for macro in (*kernel.symbols, *kernel.macros)),
            ]
        )

    def function(self, name: str, real_groups: int, is_plain_c: bool) -> str:
        """A function `name` that runs all its groups, and says whether its wait has passed."""
        kernel = replace(
            self.kernel,
            parameters=(*self.kernel.parameters, Parameter("GridWait *", "own_wait")),
            body=f"  if (!await_inputs(own_wait)) return;\n{self.kernel.body}",
        )
        count = math.prod(self.groups)
        pool = f"pool + real_thread() / STEP_THREADS * {local_room(kernel)}"
        barrier = "partial_barrier(STEP_THREADS);" if kernel.local_arrays else ""
        if count > self.at_once * real_groups:
            between_groups = barrier
        elif is_plain_c:
            # Where some groups skip a step, PoCL takes a branch after the step's last barrier for
            # all threads as for the first, unless another barrier follows.
            between_groups = f"{barrier} break;"
        else:
            between_groups = "break;"
        own = ["local uchar *pool", "uint first", "global GridBarrier *grid", "uint times"]
        parameters = ", ".join([*own, *map(str, self.kernel.parameters)])
        return "\n".join(
            [
                f"#define STEP_THREADS {kernel.threads}",
                replace(self, kernel=kernel).scoped("INLINE", f"{name}_group"),
                f"__attribute__((noinline)) bool {name}({parameters}) {{",
                "  GridWait own_wait[1] = {{grid, times, true}};",
                f"  FOR_MY_GROUPS(i, {count}, {self.at_once}, first) {{",
                f"    {kernel.call(f'{name}_group', self.group('i'), kernel.pooled_arrays(pool))}",
                "    if (!own_wait->has_passed) break;",
                f"    {between_groups}",
                "  }",
                "  return await_inputs(own_wait);",
                "}",
                "#undef STEP_THREADS",
            ]
        )


@dataclass(frozen=True)
class Call:
    body: Body
    arguments: Sequence[str]
    """In terms of the joint kernel's pointers, `m0` and so on."""
    weights: Sequence[tuple[str, int]]
    """Pointers and sizes that are worth prefetching."""
    dispatch: int
    """Counted from the join's first."""
    may_start_early: bool
    """Whether its prologue may run before the step ahead of it has ended."""


Step = Sequence[Call]
"""Calls that don't depend on each other."""


@dataclass(frozen=True)
class Joint:
    ENTRY: ClassVar[str] = JOINT_ENTRY
    groups: int
    threads: int
    barrier: Instruction
    large_local: Instruction | None

    @property
    def barrier_bytes(self) -> int:
        return GRID_BARRIER_BYTES

    def _prefetches(self, step: Step) -> Iterator[str]:
        weights = dict.fromkeys(each for call in step for each in call.weights)
        if weights and self.barrier.feature:
            calls = " ".join(f"prefetch_weights({pointer}, {size});" for pointer, size in weights)
            yield f"if (real_thread() < PREFETCHING_THREADS) {{ {calls} }}"

    def _calls(self, step: Step, names: dict[Body, str], arrivals: int) -> Iterator[str]:
        """The statements of a step, which waits until every group has arrived `arrivals` times.

        If the first call may start early, the wait goes inside it, after its prologue.
        """
        if arrivals and not (self.barrier.feature and step[0].may_start_early):
            word = "0" if self.barrier.feature else "word"
            yield f"if (!await_all(grid, {arrivals}, {word})) return;"
            arrivals = 0
        first = 0
        for position, call in enumerate(step):
            if position > 0:
                yield "real_barrier();"
            times = 0 if position else arrivals
            arguments = ["(local uchar *)pool", str(first), "grid", str(times), *call.arguments]
            text = f"{names[call.body]}({', '.join(arguments)})"
            statement = f"if (!{text}) return;" if times else f"{text};"
            yield f"{statement}  // dispatch {call.dispatch}"
            first = (first + math.prod(call.body.groups)) % self.groups

    def _statements(
        self, steps: Sequence[Step], names: dict[Body, str], waits_first: bool
    ) -> Iterator[str]:
        for index, (step, following) in enumerate(zip(steps, [*steps[1:], []], strict=True)):
            arrivals = index + waits_first
            if arrivals:
                yield "arrive(grid);"
            yield from self._prefetches(following)
            yield from self._calls(step, names, arrivals)
        yield "leave(grid);"

    def _helpers(self, names: dict[Body, str]) -> Iterator[str]:
        yield f"#define JOINT_THREADS {self.threads}"
        yield f"#define PREFETCHING_THREADS {self.threads - self.barrier.lanes}"
        yield f"#define WAITS_IN_STEPS {int(bool(self.barrier.feature))}"
        yield _REAL_IDS
        yield cl_file(f"instructions/{self.barrier.vendor}/grid_barrier")
        yield cl_file("codegen/joint")
        yield FUNCTION_IDS
        is_plain_c = not self.barrier.feature
        yield from (body.function(name, self.groups, is_plain_c) for body, name in names.items())

    def record(self, steps: Sequence[Step], pointers: int, waits_first: bool) -> KernelRecord:
        """Its last parameter is the grid barrier."""
        bodies = dict.fromkeys(call.body for step in steps for call in step)
        names = {body: f"step{index}" for index, body in enumerate(bodies)}
        room = max(ALIGNMENT, *(body.local_bytes for body in bodies))
        arrays = [local_array("float16", "pool", room // ALIGNMENT)]
        needs = {need for body in bodies for need in body.kernel.needs}
        if self.barrier.feature:
            needs.add(self.barrier.feature)
        else:
            arrays.append(local_array("uint", "word", 1))
        if self.large_local:
            needs.add(self.large_local.feature)
        memories = (Parameter("global uchar *", f"m{index}") for index in range(pointers))
        return KernelRecord(
            entry=self.ENTRY,
            helpers="\n".join([f"#define JOINT_GROUPS {self.groups}", *self._helpers(names)]),
            body="".join(f"  {line}\n" for line in self._statements(steps, names, waits_first)),
            threads=self.threads,
            parameters=(*memories, Parameter("global GridBarrier *", "grid")),
            local_arrays=tuple(arrays),
            needs=tuple(sorted(needs)),
        )
