"""Times each dispatch as a call runs it: as a step of a joint kernel, or with the queue kept full.

Steps are timed by an NVIDIA GPU's own clock.
"""

from dataclasses import replace

import numpy as np
import pyopencl as cl

from tflgpu.api.tuning import sample_inputs
from tflgpu.dialects.kernel import Parameter
from tflgpu.runtime.drivers.devices import Device
from tflgpu.runtime.execution.executable import Executable
from tflgpu.runtime.profiling.inspection import launch, microseconds, timed_queue, upload
from tflgpu.runtime.programs.program import Join, Memory, Program

_RUNS = 4
_MOST_STEPS = 1024
_ARRIVAL = "arrive(grid);"
_END_OF_WAIT = "  return !barrier_sharing("
_BARRIER_WORDS = 64
"""The stamps follow a grid barrier of their own, but not in its line of the cache."""
_STAMP = """
if (real_thread() == WAITER && real_group() == 0)
  asm volatile("{ .reg .u32 t; mov.u32 t, %%%%clock; st.global.u32 [%%0], t; }"
               :: "l"((global uint *)grid + %d + %s));
"""
_DELAY = """kernel void delay(global float *x) {
  float v = *x;
  for (int i = 0; i < 700000; i++) v = v * v + 0.1f;
  *x = v;
}"""


def _stamped(join: Join, memory: int) -> Join:
    """It reads the clock at its start, after each wait, and after one more at its end."""
    *statements, leave = join.kernel.body.splitlines()
    start = ["grid = (global GridBarrier *)stamps;", _STAMP % (_BARRIER_WORDS, 0)]
    end = [_ARRIVAL, f"if (!await_all(grid, {len(_steps(join))}, 0)) return;", leave]
    stamp = _STAMP % (_BARRIER_WORDS, "times")
    kernel = replace(
        join.kernel,
        helpers=join.kernel.helpers.replace(_END_OF_WAIT, stamp + _END_OF_WAIT),
        body="\n".join([*start, *statements, *end]),
        parameters=(Parameter("global uint *", "stamps"), *join.kernel.parameters),
    )
    return replace(join, kernel=kernel, arguments=(memory, *join.arguments))


def _steps(join: Join) -> list[list[int]]:
    """The dispatches between each two stamps."""
    steps: list[list[int]] = [[]]
    for line in join.kernel.body.splitlines():
        if _ARRIVAL in line:
            steps.append([])
        elif number := line.partition("// dispatch ")[2]:
            steps[-1].append(join.first + int(number))
    return steps


def with_clocks(program: Program, device: Device) -> Executable:
    first = len(program.memories)
    stamps = Memory("arena", 4 * _MOST_STEPS)
    joins = tuple(_stamped(join, first + i) for i, join in enumerate(program.joins))
    memories = (*program.memories, *[stamps] * len(joins))
    return Executable(replace(program, joins=joins, memories=memories), device)


def step_times(executable: Executable) -> list[tuple[list[int], float]]:
    """The dispatches of each step or launch, and its microseconds. See `with_clocks`."""
    queue = timed_queue(executable.device)
    program = executable.program
    delay = cl.Kernel(cl.Program(queue.context, _DELAY).build(), "delay")
    scratch = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    launches = executable.launcher.launches()
    megahertz = executable.device.handle.max_clock_frequency
    runs = list[list[float]]()
    upload(executable, sample_inputs(program))
    for _ in range(_RUNS):
        # An idle GPU would add microseconds to each launch.
        delay(queue, (1,), (1,), scratch)
        events = [
            launch(queue, kernel, program.dispatches[each])
            if isinstance(each, int)
            else cl.enqueue_nd_range_kernel(
                queue, kernel, (each.groups * each.threads,), (each.threads,)
            )
            for each, kernel in launches
        ]
        queue.finish()
        runs.append([])
        for (each, _), event in zip(launches, events, strict=True):
            if isinstance(each, int):
                runs[-1].append(microseconds(event))
                continue
            stamps = np.empty(_BARRIER_WORDS + len(_steps(each)), np.uint32)
            cl.enqueue_copy(queue, stamps, executable.memories[each.arguments[0]])
            runs[-1] += list(np.diff(stamps[_BARRIER_WORDS:]) / megahertz)
    steps = [
        s
        for each, _ in launches
        for s in ([[each]] if isinstance(each, int) else _steps(each)[:-1])
    ]
    return list(zip(steps, np.median(runs[1:], axis=0).tolist(), strict=True))
