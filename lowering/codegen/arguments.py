"""A kernel's arguments: the tensors that it touches, and its constants in one buffer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import SSAValue

from ...dialects import constant_value, dtype_of, is_constant
from ...dialects.attributes import Bytes
from ...dialects.kernel import Parameter
from ...dialects.layout import bhwc_of, round_up
from ...dialects.scaled_data import ScaledData
from ...dialects.target import Allocation, Storage
from ...dialects.tensors import Array
from .accessors import Accessor, BufferAccessor, ImageAccessor
from .ctext import STORED_TYPES
from .watches import FLAGS, Watch

Data = Bytes | ScaledData
"""A constant buffer's content."""

_WIDEST_VECTOR = 128


class Pool:
    """Constant arrays laid end to end."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self.nbytes = 0

    def add(self, array: Array) -> int:
        offset = round_up(self.nbytes, _WIDEST_VECTOR)
        if offset > self.nbytes:
            self._parts.append(np.zeros(offset - self.nbytes, np.uint8))
        self._parts.append(np.ascontiguousarray(array).reshape(-1))
        self.nbytes = offset + array.nbytes
        return offset

    def packed(self) -> Bytes:
        """A lone view of the model's file stays one, which no cache has to store."""
        if len(self._parts) == 1:
            return Bytes.of(self._parts[0])
        return Bytes(b"".join(part.data for part in self._parts))


@dataclass(frozen=True)
class Argument:
    parameter: Parameter
    memory: Allocation | Pool | Data


def _argument(type_: str, name: str, memory: Allocation | Pool | Data) -> Argument:
    return Argument(Parameter(type_, name), memory)


class Arguments:
    """Each request gives the parameter's name, and adds it the first time."""

    def __init__(
        self, storage: Mapping[SSAValue, Storage], result: SSAValue, numbers: Iterator[int]
    ) -> None:
        """`result` is the site's first. `numbers` are free for scratch allocations."""
        self.storage, self._result, self._numbers = storage, result, numbers
        self._read: dict[Allocation | Data | str, Argument] = {}
        self._written: dict[Allocation, Argument] = {}
        self._shared: set[Allocation] = set()
        self._constants: dict[SSAValue, BufferAccessor] = {}
        self.offsets: list[int] = []
        self.watches: list[Watch] = []

    def for_another_launch(self) -> "Arguments":
        return Arguments(self.storage, self._result, self._numbers)

    @property
    def written(self) -> list[Argument]:
        return sorted(self._written.values(), key=lambda each: each.parameter.name == "out")

    @property
    def memories(self) -> list[Argument]:
        return [*self._read.values(), *self.written]

    def shares(self, allocation: Allocation) -> None:
        """Threads write this buffer and read each other's part, with a barrier in between."""
        self._shared.add(allocation)
        self.writes(allocation)

    def reads(self, allocation: Allocation) -> str:
        if allocation in self._shared:
            return self.writes(allocation)
        name, element = f"in{len(self._read)}", STORED_TYPES[allocation.dtype.name]
        is_image = allocation.role == "image"
        type_ = "read_only image2d_t" if is_image else f"global const {element} *restrict"
        argument = _argument(type_, name, allocation)
        return self._read.setdefault(allocation, argument).parameter.name

    def writes(self, allocation: Allocation) -> str:
        """The kernel may also read a buffer through this name."""
        is_first = allocation == self.storage[self._result].allocation
        name, element = f"out{len(self._written)}", STORED_TYPES[allocation.dtype.name]
        name = "out" if is_first else name
        is_image = allocation.role == "image"
        # With `restrict`, a compiler may keep a value in a register across a barrier.
        pointer = f"global {element} *{'' if allocation in self._shared else 'restrict'}"
        type_ = "write_only image2d_t" if is_image else pointer
        argument = _argument(type_, name, allocation)
        return self._written.setdefault(allocation, argument).parameter.name

    def watch(self, watch: Watch) -> int:
        """The index of its record, counted from the argument `flags_at` in `flags`."""
        self._written.setdefault(FLAGS, _argument("global uchar *restrict", "flags", FLAGS))
        self.watches.append(watch)
        return len(self.watches) - 1

    def holds_halves(self, value: SSAValue) -> bool:
        """Whether it is a tensor of floats that is stored in halves."""
        at = self.storage.get(value)
        return at is not None and at.allocation.dtype != dtype_of(value)

    def scratch(self, dtype: DTypeLike, elements: int) -> Allocation:
        """Uninitialised memory for the site's launches, to pass to `reads` and `writes`."""
        return Allocation("arena", next(self._numbers), np.dtype(dtype), elements)

    def data(self, array: Array, space: str = "global") -> str:
        """A pointer to a copy of the array."""
        name = f"{space}_data"
        argument = _argument(f"{space} const uchar *restrict", name, Pool())
        pool = self._read.setdefault(space, argument).memory
        assert isinstance(pool, Pool)
        return f"(({space} const {STORED_TYPES[array.dtype.name]} *)({name} + {pool.add(array)}))"

    def shared_data(self, data: Data) -> str:
        """A pointer to bytes in a buffer of their own, which all kernels that use them share."""
        name = f"in{len(self._read)}"
        argument = _argument("global const uchar *restrict", name, data)
        return self._read.setdefault(data, argument).parameter.name

    def data_bytes(self) -> int:
        """The size of the global constants so far."""
        pool = self._read["global"].memory if "global" in self._read else Pool()
        assert isinstance(pool, Pool)
        return pool.nbytes

    def offset(self, value: int) -> str:
        """An int that becomes an argument if many launches differ in nothing else."""
        self.offsets.append(value)
        return f"OFFSET_{len(self.offsets) - 1}"

    def source(self, value: SSAValue) -> Accessor:
        if not is_constant(value):
            return self._accessor(value, self.reads(self.storage[value].allocation))
        if value not in self._constants:
            array, bhwc = constant_value(value), bhwc_of(value)
            assert array is not None
            self._constants[value] = BufferAccessor(
                self.data(array), bhwc, array.dtype, 0, bhwc.channels
            )
        return self._constants[value]

    def destination(self, value: SSAValue) -> Accessor:
        return self._accessor(value, self.writes(self.storage[value].allocation))

    def _accessor(self, value: SSAValue, name: str) -> Accessor:
        at, bhwc = self.storage[value], bhwc_of(value)
        if at.allocation.role == "image":
            return ImageAccessor(name, bhwc, at.allocation.dtype)
        is_part = at.allocation.elements > bhwc.rows * bhwc.channels
        text = self.offset(at.offset) if is_part else ""
        return BufferAccessor(
            name, bhwc, at.allocation.dtype, at.offset, at.pitch, offset_text=text
        )
