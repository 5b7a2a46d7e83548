"""The search, within its time: first for a model's plan, and then for each layer's kernel."""

import time
from collections.abc import Iterator

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.tensors import Array
from ...errors import DeviceError
from ...lowering import CompilePass
from ...lowering.tuning.file import BY_THE_RULES, Result, Tuning
from ...runtime.drivers.devices import Device
from ...runtime.execution.executable import Executable
from ...runtime.profiling.trials import WORTH_CHANGING, time_round, time_whole_calls
from ...runtime.programs.program import Program
from .variants import Graph, Plan

DEFAULT_SECONDS = 60.0


def sample_inputs(program: Program) -> list[Array]:
    rng = np.random.default_rng(0)
    ranges = {"f": 1, "b": 2, "u": 256}
    return [
        np.asarray(rng.random(t.shape) * ranges.get(t.dtype.kind, 100))
        .astype(np.uint8 if t.dtype.kind == "b" else t.dtype)
        .view(t.dtype)
        for t in program.inputs
    ]


def _best_plan(
    first: Plan, others: Iterator[Plan], device: Device, seconds: float
) -> tuple[Plan, float]:
    """With its speedup."""
    deadline = time.monotonic() + seconds
    best = first
    speedup = 1.0
    running = Executable(first.programs[0], device)
    inputs = sample_inputs(running.program)
    while time.monotonic() < deadline and (plan := next(others, None)):
        try:
            rival = Executable(plan.programs[0], device)
            times = time_whole_calls(running, rival, inputs)
        except DeviceError:
            continue  # A plan that this device can't build or hold has simply lost.
        if times and times.candidate < WORTH_CHANGING * times.present:
            best = plan
            running = rival
            speedup *= times.present / times.candidate
    return best, speedup


def _best_kernels(plan: Plan, device: Device, seconds: float) -> dict[str, tuple[str, float]]:
    """Each layer's choice and speedup, by subject. Empty if there was no time for a round."""
    best: dict[str, tuple[str, float]] = dict.fromkeys(plan.untuned, (BY_THE_RULES, 1.0))
    if not plan.has_candidates:
        return best
    # Loading it shows that the device takes its groups, and keeps its kernels built.
    base = Executable(plan.programs[0], device)
    inputs = sample_inputs(base.program)
    deadline = time.monotonic() + seconds
    rounds = plan.rounds()
    has_begun = False
    while time.monotonic() < deadline and (round_ := next(rounds, None)):
        has_begun = True
        for layer, times in time_round(plan.programs[0], round_, device, inputs).items():
            speedup = times.present / times.candidate
            if speedup > max(best[layer.subject][1], 1 / WORTH_CHANGING):
                best[layer.subject] = (layer.choice, speedup)
    return best if has_begun else {}


def search(
    module: ModuleOp, compiler: CompilePass, tuning: Tuning, device: Device, seconds: float
) -> list[Result]:
    """Results for what `tuning` lacks of this graph, which is used up.

    The plans have up to half of the time, and the kernels the rest.
    """
    graph = Graph(module, compiler, tuning)
    plans = graph.plans()
    plan = next(plans)
    found: dict[str, tuple[str, float]] = {}
    if graph.subject not in graph.known:
        start = time.monotonic()
        plan, speedup = _best_plan(plan, plans, device, seconds / 2)
        found[graph.subject] = (plan.choice, speedup)
        seconds -= min(time.monotonic() - start, seconds / 2)
    found |= _best_kernels(plan, device, seconds)
    return [
        Result(graph.target, subject, choice, round(speedup, 2))
        for subject, (choice, speedup) in found.items()
    ]
