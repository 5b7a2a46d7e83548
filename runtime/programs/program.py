"""An `opencl.program` as plain data, which loads without the compiler and pickles safely."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import Port, Suppression, SuppressOp, opencl
from ...dialects.kernel import KernelRecord, LocalArray, Parameter
from ...dialects.tensors import DType, Shape, spec_of
from .blobs import Blob
from .upgrade import upgraded


@dataclass(frozen=True)
class Memory:
    kind: str
    """`input`, `outputs` or `arena` for a buffer; else `view`, `image`, `data` or `state`."""
    size: int
    parent: int = -1
    offset: int = 0
    image: Shape = ()
    """Width and height."""
    data: int = -1
    """Which of the program's data it holds, or a state starts as."""
    id: str = ""
    """Of a state."""
    is_scaled: bool = False
    """Whether its data is stored as in dialects/scaled_data.py."""


@dataclass(frozen=True)
class Dispatch:
    """The fields of `opencl.dispatch`. Kernels and memories are indices into the program's."""

    kernel: int
    arguments: tuple[int, ...]
    groups: Shape
    threads: Shape
    writes: int
    scalars: tuple[int, ...]
    choice: str
    covers: tuple[str, ...]
    tensors: tuple[str, ...]
    shape: Shape
    window: Shape
    other_results: Shape
    flops: int
    traffic: int


@dataclass(frozen=True)
class Join:
    """An `opencl.join`, which stands for `count` dispatches from the index `first` on."""

    kernel: KernelRecord
    arguments: tuple[int, ...]
    groups: int
    threads: int
    first: int
    count: int
    scalars: tuple[int, ...] = ()


@dataclass(frozen=True)
class Control:
    """An `opencl.repeat`, `opencl.while` or `opencl.if`."""

    kind: str
    """`repeat`, `while` or `if`."""
    memory: int
    """The flag, or the step. -1 for a `repeat` that has none."""
    count: int
    first: tuple[Step, ...]
    second: tuple[Step, ...]
    """Its regions."""


Step: TypeAlias = int | Control
"""A number is the index of a dispatch."""


@dataclass(frozen=True)
class Tensor:
    """An input or an output."""

    shape: Shape
    element: str
    port: Port
    source: int
    """An input's memory; or an output's place among the reads and then the host steps' results.
    An empty output has none."""

    @property
    def name(self) -> str:
        return self.port.name

    @cached_property
    def dtype(self) -> DType:
        return np.dtype(self.element)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class HostStep:
    options: Suppression
    boxes: int
    scores: int


@dataclass(frozen=True)
class Flags:
    """The fields of `opencl.flags`."""

    memory: int
    tensors: tuple[str, ...]
    sites: tuple[int, ...]
    sums: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    signature: str
    target: str
    precision: str
    needs: tuple[str, ...]
    local_bytes: int
    constant_bytes: int
    flush_interval: int
    repeatable: int
    source_ops: int
    kernels: tuple[KernelRecord, ...]
    memories: tuple[Memory, ...]
    dispatches: tuple[Dispatch, ...]
    """In the order written, those in loops and branches included."""
    steps: tuple[Step, ...]
    """What a call does."""
    joins: tuple[Join, ...]
    inputs: tuple[Tensor, ...]
    reads: tuple[Tensor, ...]
    host_steps: tuple[HostStep, ...]
    outputs: tuple[Tensor, ...]
    data: tuple[Blob, ...]
    flags: Flags | None = None
    repaired: tuple[int, ...] | None = None
    """The sites that keep floats for having raised a flag. None if it came without its graph."""

    @property
    def arena_bytes(self) -> int:
        return sum(memory.size for memory in self.memories if memory.kind in ("arena", "image"))


def _steps_from_fields(steps: Sequence[int | dict[str, Any]]) -> tuple[Step, ...]:
    def control(fields: dict[str, Any]) -> Control:
        regions: dict[str, Any] = {k: _steps_from_fields(fields[k]) for k in ("first", "second")}
        return Control(**fields | regions)

    return tuple(step if isinstance(step, int) else control(step) for step in steps)


def _kernel_from_fields(fields: dict[str, Any]) -> KernelRecord:
    fields["parameters"] = tuple(Parameter(*row) for row in fields["parameters"])
    fields["local_arrays"] = tuple(LocalArray(*row) for row in fields["local_arrays"])
    return KernelRecord(**fields)


def from_fields(fields: dict[str, Any], data: Sequence[Blob]) -> Program:
    """The reverse of `dataclasses.asdict`."""
    for name, kind in (("memories", Memory), ("dispatches", Dispatch)):
        fields[name] = tuple(kind(**item) for item in fields[name])
    fields["kernels"] = tuple(map(_kernel_from_fields, fields["kernels"]))
    for name in ("inputs", "reads", "outputs"):
        fields[name] = tuple(Tensor(**t | {"port": Port(**t["port"])}) for t in fields[name])
    fields["host_steps"] = tuple(
        HostStep(**step | {"options": Suppression(**step["options"])})
        for step in fields["host_steps"]
    )
    fields["joins"] = tuple(
        Join(**join | {"kernel": _kernel_from_fields(join["kernel"])}) for join in fields["joins"]
    )
    fields["flags"] = fields["flags"] and Flags(**fields["flags"])
    fields["steps"] = _steps_from_fields(fields["steps"])
    return Program(**fields, data=tuple(data))


def _memory(
    op: object, index: dict[SSAValue, int], data: list[bytes | memoryview]
) -> Memory | None:
    match op:
        case opencl.BufferOp():
            return Memory(op.role.data, op.size.data)
        case opencl.TemporaryOp():
            return Memory("arena", op.size.data)
        case opencl.ViewOp():
            return Memory("view", op.size.data, index[op.buffer], op.offset.data)
        case opencl.ImageOp():
            return Memory("image", opencl.size_of(op.result), image=op.size.data)
        case opencl.DataOp():
            data.append(op.bytes.data)
            size = opencl.size_of(op.result)
            return Memory("data", size, data=len(data) - 1, is_scaled=op.is_scaled)
        case opencl.StateOp():
            data.append(op.initial.data)
            return Memory("state", op.size.data, data=len(data) - 1, id=op.id.data)
        case _:
            return None


def _dispatch(op: opencl.DispatchOp, index: dict[SSAValue, int]) -> Dispatch:
    properties = {name: getattr(op, name).data for name in op.properties}
    return Dispatch(index[op.kernel], tuple(index[a] for a in op.arguments), **properties)


def _steps(
    ops: Iterable[Operation], dispatches: Mapping[Operation, int], index: dict[SSAValue, int]
) -> tuple[Step, ...]:
    def control(op: Operation) -> Control:
        first, *others = (_steps(region.ops, dispatches, index) for region in op.regions)
        memory = index[op.operands[0]] if op.operands else -1
        count = op.count.data if isinstance(op, opencl.RepeatOp) else 0
        return Control(op.name.split(".")[1], memory, count, first, others[0] if others else ())

    run = (op for op in ops if isinstance(op, opencl.DispatchOp | opencl.ControlOp))
    return tuple(dispatches[op] if op in dispatches else control(op) for op in run)


def kernel_record(op: opencl.KernelOp) -> KernelRecord:
    """In the present format, whichever its program has."""
    program = op.parent_op()
    is_old = isinstance(program, opencl.ProgramOp) and program.version.data < 3
    return upgraded(op.record) if is_old else op.record


def _record(kernel: SSAValue) -> KernelRecord:
    assert isinstance(kernel.owner, opencl.KernelOp)
    return kernel_record(kernel.owner)


def _joins(program: opencl.ProgramOp, index: dict[SSAValue, int]) -> Iterator[Join]:
    before = 0
    for op in program.walk():
        before += isinstance(op, opencl.DispatchOp)
        if isinstance(op, opencl.JoinOp):
            yield Join(
                kernel=_record(op.kernel),
                arguments=tuple(index[argument] for argument in op.arguments),
                groups=op.groups.data,
                threads=op.threads.data,
                first=before,
                count=op.dispatches.data,
                scalars=op.scalars.data,
            )


def _flags(op: opencl.FlagsOp, index: dict[SSAValue, int]) -> Flags:
    return Flags(index[op.view], **{name: getattr(op, name).data for name in op.properties})


def _tensor(value: SSAValue, port: Port, source: int) -> Tensor:
    shape, dtype = spec_of(value)
    return Tensor(shape, dtype.name, port, source)


def from_ir(program: opencl.ProgramOp) -> Program:
    used = (value.owner for op in program.walk() for value in op.operands)
    shared = (op for op in used if isinstance(op, opencl.DataOp) and op.parent_op() is not program)
    ops = [*dict.fromkeys(shared), *program.body.ops]
    dispatches = [op for op in program.walk() if isinstance(op, opencl.DispatchOp)]
    kernels = list(dict.fromkeys(op.kernel for op in dispatches))
    reads = [op for op in ops if isinstance(op, opencl.ReadOp)]
    steps = [op for op in ops if isinstance(op, SuppressOp)]
    on_host = [result for op in (*reads, *steps) for result in op.results]
    index: dict[SSAValue, int] = {kernel: i for i, kernel in enumerate(kernels)}
    index.update((value, i) for i, value in enumerate(on_host))
    memories: list[Memory] = []
    data: list[bytes | memoryview] = []
    for op in ops:
        if memory := _memory(op, index, data):
            index[op.results[0]] = len(memories)
            memories.append(memory)
    return Program(
        **{name: getattr(program, name).data for name in program.properties if name != "version"},
        kernels=tuple(map(_record, kernels)),
        memories=tuple(memories),
        dispatches=tuple(_dispatch(op, index) for op in dispatches),
        steps=_steps(ops, {op: i for i, op in enumerate(dispatches)}, index),
        joins=tuple(_joins(program, index)),
        inputs=tuple(
            _tensor(op.result, op.port.data, index[op.view])
            for op in ops
            if isinstance(op, opencl.InputOp)
        ),
        reads=tuple(_tensor(op.result, Port("", -1), index[op.view]) for op in reads),
        host_steps=tuple(HostStep(op.options, index[op.boxes], index[op.scores]) for op in steps),
        outputs=tuple(
            _tensor(op.tensor, op.port.data, index.get(op.tensor, -1))
            for op in ops
            if isinstance(op, opencl.OutputOp)
        ),
        data=tuple(Blob.of_each(data)),
        flags=next((_flags(op, index) for op in ops if isinstance(op, opencl.FlagsOp)), None),
    )
