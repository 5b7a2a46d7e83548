"""A program's kernels on a device, and the calls that launch them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from ...dialects.kernel import KernelRecord
from ...errors import DeviceError
from ..compiling.building import build_kernels
from ..drivers import enqueue
from ..drivers.devices import Device
from ..programs.program import Control, Join, Program, Step
from .control import Sequencer
from .loading import bind, bound_kernel, check_group_sizes


def _usable_joins(program: Program, device: Device) -> tuple[Join, ...]:
    """All or none. A stored program may have been compiled for a larger device."""
    features = device.features
    all_fit = all(
        join.groups <= features["compute_units"] and join.threads <= features["max_threads"]
        for join in program.joins
    )
    return program.joins if all_fit else ()


def _covered(joins: Iterable[Join]) -> set[int]:
    """The dispatches that they stand for."""
    return {index for join in joins for index in range(join.first, join.first + join.count)}


def first_kernels(program: Program, device: Device) -> list[KernelRecord]:
    """Those that a `Launcher` builds when it is made."""
    joins = _usable_joins(program, device)
    covered = _covered(joins)
    plain = (each for index, each in enumerate(program.dispatches) if index not in covered)
    return [*(program.kernels[each.kernel] for each in plain), *(join.kernel for join in joins)]


class Launcher:
    """It builds the dispatches that a join stands for only once something asks for them."""

    def __init__(self, program: Program, device: Device, memories: Sequence[Any]) -> None:
        self._program = program
        self._device = device
        self._memories = memories
        self._plain: dict[int, cl.Kernel] = {}
        self._joined: dict[Join, cl.Kernel] = {}
        self._replaced: Mapping[int, Any] = {}
        joins = _usable_joins(program, device)
        covered = _covered(joins)
        skipped = covered - {join.first for join in joins}
        try:
            self._build((i for i in range(len(program.dispatches)) if i not in covered), joins)
        except DeviceError:
            if not joins:
                raise
            self.stop_joining("could not build a joint kernel")
            skipped.clear()
        self.calls = self._calls([step for step in program.steps if step not in skipped])
        """All that runs between the uploads and the download. A loop or a branch is one call."""

    def _build(self, indices: Iterable[int], joins: Sequence[Join] = ()) -> None:
        program = self._program
        memories = self._memories
        missing = {
            index: program.dispatches[index] for index in indices if index not in self._plain
        }
        if not (missing or joins):
            return
        self.replace_memories({})
        needed = list(dict.fromkeys(dispatch.kernel for dispatch in missing.values()))
        sources = [*(program.kernels[index] for index in needed), *(join.kernel for join in joins)]
        built = build_kernels(self._device, sources)
        by_index = dict(zip(needed, built, strict=False))
        bound = {i: bind(program, dispatch, by_index, memories) for i, dispatch in missing.items()}
        check_group_sizes(program, bound, self._device)
        self._plain |= bound
        for join, each in zip(joins, built[len(needed) :], strict=True):
            given = [*(memories[index] for index in join.arguments), *map(np.int32, join.scalars)]
            self._joined[join] = bound_kernel(each, join.kernel.entry, given)

    def _calls(self, steps: Sequence[Step]) -> list[enqueue.Call]:
        program = self._program
        queue = self._device.queue
        launches: dict[int, list[enqueue.Call]] = {}
        for index, kernel in self._plain.items():
            dispatch = program.dispatches[index]
            launches[index] = [enqueue.launch(queue, kernel, dispatch.groups, dispatch.threads)]
            if program.flush_interval > 0 and (index + 1) % program.flush_interval == 0:
                launches[index].append(enqueue.flush(queue))
        for join, kernel in self._joined.items():
            sizes = (join.groups, 1, 1), (join.threads, 1, 1)
            launches[join.first] = [enqueue.launch(queue, kernel, *sizes)]
        sequencer = Sequencer(queue, self._memories)

        def follow(control: Control) -> int:
            for index in sequencer.follow([control]):
                enqueue.perform(launches[index])
            return 0

        each = (launches[s] if isinstance(s, int) else [(follow, (s,))] for s in steps)
        return [call for calls in each for call in calls]

    @property
    def is_joined(self) -> bool:
        return bool(self._joined)

    def launches(self) -> list[tuple[int | Join, cl.Kernel]]:
        """The joins, and the indices of the dispatches that none stands for, in order."""
        covered = _covered(self._joined)
        plain = ((index, k) for index, k in self._plain.items() if index not in covered)
        return sorted(
            [*plain, *self._joined.items()],
            key=lambda pair: pair[0] if isinstance(pair[0], int) else pair[0].first,
        )

    def kernels(self) -> list[cl.Kernel]:
        """One for each dispatch."""
        indices = range(len(self._program.dispatches))
        self._build(indices)
        return [self._plain[index] for index in indices]

    def stop_joining(self, problem: str) -> None:
        self.kernels()
        self._joined.clear()
        self.calls = self._calls(self._program.steps)
        warnings.warn(
            f"{self._device} {problem}; this model now takes a launch for each step, "
            "which is slower",
            RuntimeWarning,
            stacklevel=2,
        )

    def replace_memories(self, replacements: Mapping[int, Any]) -> None:
        """Point the kernels at the caller's buffers, and back at our own where none is given."""
        if replacements == self._replaced:
            return
        changed = {*self._replaced, *replacements}
        # Equal to no request, so that an interrupted change is made again in full.
        self._replaced = dict.fromkeys(changed, ...)
        plain = ((self._program.dispatches[index], k) for index, k in self._plain.items())
        for launch, kernel in (*plain, *self._joined.items()):
            for position, index in enumerate(launch.arguments):
                if index in changed:
                    kernel.set_arg(position, replacements.get(index, self._memories[index]))
        self._replaced = replacements
