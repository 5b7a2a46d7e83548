"""The joint kernel of a CPU, whose cores take the work groups of each step as they come free."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...dialects.kernel import FUNCTION_IDS, ONE_THREAD_IDS
from .ctext import cl_file
from .joint import Body, Joint, Step

_SHARE_BYTES = 128


@dataclass(frozen=True)
class CpuJoint(Joint):
    ENTRY = "joint_cpu"

    @property
    def barrier_bytes(self) -> int:
        return _SHARE_BYTES * (1 + self.groups)

    def _statements(
        self, steps: Sequence[Step], names: dict[Body, str], waits_first: bool
    ) -> Iterator[str]:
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

    def _helpers(self, names: dict[Body, str]) -> Iterator[str]:
        yield f"#define SHARE_BYTES {_SHARE_BYTES}"
        yield cl_file(f"instructions/{self.barrier.vendor}/grid_barrier")
        yield cl_file("codegen/joint_cpu")
        yield FUNCTION_IDS + ONE_THREAD_IDS
        yield from (body.scoped("__attribute__((noinline))", name) for body, name in names.items())
