"""The joint kernel of a CPU, whose cores take the work groups of each step as they come free."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...dialects.kernel import FUNCTION_IDS, ONE_THREAD_IDS, KernelRecord, Parameter
from .ctext import cl_file
from .joint import Body, Joint, Step, local_pool

_COUNTER_BYTES = 128


@dataclass(frozen=True)
class CpuJoint(Joint):
    @property
    def barrier_bytes(self) -> int:
        return _COUNTER_BYTES * (1 + self.groups)

    def _loops(self, steps: Sequence[Step], names: dict[Body, str]) -> Iterator[str]:
        yield "Core core = enter(grid);"
        first = 0
        for step in steps:
            yield f"if (!await_items(grid, {first})) return;"
            for call in step:
                body = call.body
                count = math.prod(body.groups)
                arrays = body.kernel.pooled_arrays("(local uchar *)pool")
                arguments = ", ".join([body.group("core.item"), *call.arguments, *arrays])
                yield f"while (take(grid, &core, {first}, {count}))  // dispatch {call.dispatch}"
                yield f"  {names[body]}({arguments});"
                first += count
        yield "leave(grid);"

    def record(self, steps: Sequence[Step], pointers: int, waits_first: bool) -> KernelRecord:
        bodies = dict.fromkeys(call.body for step in steps for call in step)
        names = {body: f"step{index}" for index, body in enumerate(bodies)}
        helpers = [
            f"#define CORES {self.groups}",
            f"#define COUNTER_BYTES {_COUNTER_BYTES}",
            cl_file(f"instructions/{self.barrier.vendor}/grid_barrier"),
            cl_file("codegen/joint_cpu"),
            FUNCTION_IDS + ONE_THREAD_IDS,
            *(body.scoped("__attribute__((noinline))", name) for body, name in names.items()),
        ]
        memories = (Parameter("global uchar *", f"m{index}") for index in range(pointers))
        needs = {need for body in bodies for need in body.kernel.needs}
        return KernelRecord(
            entry="joint_cpu",
            helpers="\n".join(helpers),
            body="".join(f"  {line}\n" for line in self._loops(steps, names)),
            threads=1,
            parameters=(*memories, Parameter("global GridBarrier *", "grid")),
            local_arrays=(local_pool(bodies),),
            needs=tuple(sorted({*needs, self.barrier.feature})),
        )
