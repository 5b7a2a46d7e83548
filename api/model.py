"""A compiled model."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import count
from typing import Any, cast

from ..dialects.interface import find_port
from ..errors import DeviceError, InputError, PrecisionWarning
from ..runtime.drivers.devices import is_forked, select_device
from ..runtime.execution.executable import Executable, OnDevice, checked_inputs
from ..runtime.execution.flags import AlarmError
from ..runtime.execution.remote import RemoteExecutable
from ..runtime.execution.state import OUT_OF_REACH, RestoreAndRepeat, State
from ..runtime.programs.program import Program, Tensor
from .repair import passes_for, repaired, sites_to_repair, unrepaired

Recompile = Callable[[tuple[int, ...], State], "CompiledModel"]
"""Gives the model with those sites repaired."""


class CompiledModel:
    """Call it with arrays in the model's input order, or by name; it returns a list of new arrays.

    Threads may share one, and it can be pickled, with its state as it then is. Make one with
    `compile_model`.
    """

    def __init__(
        self,
        program: Program,
        device: int | str | None,
        state: State | None = None,
        recompile: Recompile | None = None,
    ) -> None:
        self._program = program
        self._wanted_device = device
        self._state = state or State()
        self._recompile = recompile
        self._warned = set[str]()
        self._state_ids = {memory.id for memory in program.memories if memory.kind == "state"}
        self._runners: dict[int, Executable | RemoteExecutable] = {}
        self._runner()

    def _runner(self) -> Executable | RemoteExecutable:
        # By process, so that a forked child neither uses nor releases its parent's objects.
        process = os.getpid()
        program = self._program
        device = self._wanted_device
        if process not in self._runners:
            self._runners[process] = (
                self._remote()
                if is_forked()
                else Executable(program, select_device(device), self._state)
            )
        return self._runners[process]

    def _remote(self) -> RemoteExecutable:
        if self._state_ids:
            raise DeviceError(OUT_OF_REACH)
        return RemoteExecutable(self._program, self._wanted_device)

    def __call__(self, /, *inputs: Any, on_device: OnDevice = False, **named: Any) -> list[Any]:
        """Inputs may be `pyopencl.array.Array`s on `queue`. `on_device` makes the outputs such.

        They go in order, or by their names in the file or its signature, as keywords or in a dict.
        """
        if named or (len(inputs) == 1 and isinstance(inputs[0], Mapping)):
            inputs = _in_order(self._program.inputs, inputs, named)
        arrays = checked_inputs(self._program, inputs)
        if not (self._state_ids and self._state.is_guarded):
            return self._call(arrays, on_device)
        self._runner()  # It refuses a forked child, which might wait for the lock for ever.
        with self._state.changing(self._state_ids):
            return self._call(arrays, on_device)

    def _call(self, arrays: Sequence[Any], on_device: OnDevice) -> list[Any]:
        program = self._program
        try:
            return self._runner()(arrays, on_device)
        except AlarmError as raised:
            failure = raised
        return self._recover(program, failure, arrays, on_device)

    def _recover(
        self, program: Program, failure: AlarmError, inputs: Sequence[Any], on_device: OnDevice
    ) -> list[Any]:
        """Repair what raised an alarm, and call again until nothing does."""
        first = failure.alarms[0]
        rounds = count()
        while True:
            assert program.flags
            sites = sites_to_repair(program, failure.alarms, next(rounds))
            is_repaired = self._repair(program, sites)
            if is_repaired and not (program.repeatable or self._state.is_guarded):
                self._warn_once(repaired(first))
                raise RestoreAndRepeat
            if not (is_repaired and program.repeatable):
                self._warn_once(unrepaired(failure.alarms, is_repaired))
                return failure.outputs
            try:
                program = self._program
                outputs = self._runner()(inputs, on_device)
            except AlarmError as raised:
                program = self._program
                failure = raised
            else:
                self._warn_once(repaired(first))
                return outputs

    def _repair(self, program: Program, sites: tuple[int, ...]) -> bool:
        """Whether a better program has taken this one's place."""
        if self._recompile is None or is_forked():
            return False
        with self._state.lock:
            # Another thread may have been first.
            if self._program is program and sites != program.repaired:
                with passes_for(sites):
                    model = self._recompile(sites, self._state)
                self._runners = model._runners
                self._program = model._program
            return self._program is not program

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, PrecisionWarning, stacklevel=5)

    def reset(self) -> None:
        """Put the model's state, if it has any, back to what it was before the first call."""
        self._runner()
        self._state.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        state = copy(self._state)  # As it is now, and for `copy.copy` too.
        return CompiledModel, (self._program, self._wanted_device, state, self._recompile)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """Each has a `name`, a `shape` and a `dtype`."""
        return self._program.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self._program.outputs

    @property
    def device(self) -> str:
        """The name of the device that runs the model."""
        return str(select_device(self._wanted_device))

    @property
    def queue(self) -> Any:
        """The `pyopencl.CommandQueue` that all models on this device share."""
        return select_device(self._wanted_device).queue


def _in_order(
    tensors: Sequence[Tensor], given: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, ...]:
    named = list(keywords.items())
    if len(given) == 1 and isinstance(given[0], Mapping):
        named += cast(Mapping[str, Any], given[0]).items()
        given = ()
    ports = [tensor.port for tensor in tensors]
    found = dict(enumerate(given))
    for name, array in named:
        if (position := find_port(name, ports)) is None:
            known = ", ".join(" or ".join(map(repr, port.names)) for port in ports)
            raise InputError(f"the model has no input {name!r}; it has {known}")
        if position in found:
            raise InputError(f"the input {name!r} is given twice")
        found[position] = array
    if missing := [repr(port.name) for index, port in enumerate(ports) if index not in found]:
        raise InputError(f"the call lacks {', '.join(missing)}")
    return tuple(found[position] for position in sorted(found))


def executable_of(model: CompiledModel) -> Executable:
    """For the tools, which look inside. It is no part of the public interface."""
    runner = model._runner()  # pyright: ignore[reportPrivateUsage]
    assert isinstance(runner, Executable)
    return runner
