"""A kernel's arguments: the tensors that it touches, and its constants in one buffer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import SSAValue

from ...dialects import constant_value, dtype_of
from ...dialects.attributes import Bytes
from ...dialects.kernel import Parameter
from ...dialects.layout import bhwc_of, round_up
from ...dialects.opencl import RECORD_BYTES
from ...dialects.scaled_data import ScaledData
from ...dialects.target import Allocation, Storage
from ...dialects.tensors import Array
from .accessors import Accessor, BufferAccessor, ImageAccessor, dense
from .ctext import STORED_TYPES, pointer_to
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


class Arguments:
    """Each request gives the parameter's name, and adds it the first time."""

    def __init__(
        self, storage: Mapping[SSAValue, Storage], result: SSAValue, numbers: Iterator[int]
    ) -> None:
        """`result` is the site's first. `numbers` are free for scratch allocations."""
        self.storage = storage
        self._result = result
        self._numbers = numbers
        self._read: dict[Allocation | Data | Pool, Parameter] = {}
        self.written: dict[Allocation, Parameter] = {}
        self._shared: set[Allocation] = set()
        self._constants: dict[SSAValue, BufferAccessor] = {}
        self.pools = defaultdict[str, Pool](Pool)
        """For each address space."""
        self.offsets: list[int] = []
        self.watches: list[Watch] = []

    def for_another_launch(self) -> "Arguments":
        return Arguments(self.storage, self._result, self._numbers)

    @property
    def memories(self) -> list[tuple[Allocation | Data | Pool, Parameter]]:
        """Those that it writes come last, and the first result's at the very end."""
        written = sorted(self.written.items(), key=lambda each: each[1].name == "out")
        return [*self._read.items(), *written]

    def shares(self, allocation: Allocation) -> None:
        """Threads write this buffer and read each other's part, with a barrier in between."""
        self._shared.add(allocation)
        self.writes(allocation)

    def _input(self, memory: Allocation | Data | Pool, type_: str, name: str = "") -> str:
        parameter = Parameter(type_, name or f"in{len(self._read)}")
        return self._read.setdefault(memory, parameter).name

    def reads(self, allocation: Allocation) -> str:
        if allocation in self._shared:
            return self.writes(allocation)
        pointer = f"global const {STORED_TYPES[allocation.dtype.name]} *restrict"
        is_image = allocation.role == "image"
        return self._input(allocation, "read_only image2d_t" if is_image else pointer)

    def writes(self, allocation: Allocation) -> str:
        """The kernel may also read a buffer through this name."""
        is_first = allocation == self.storage[self._result].allocation
        name = "out" if is_first else f"out{len(self.written)}"
        # With `restrict`, a compiler may keep a value in a register across a barrier.
        qualifier = "" if allocation in self._shared else "restrict"
        pointer = f"global {STORED_TYPES[allocation.dtype.name]} *{qualifier}"
        type_ = "write_only image2d_t" if allocation.role == "image" else pointer
        return self.written.setdefault(allocation, Parameter(type_, name)).name

    def watch(self, watch: Watch) -> str:
        """A pointer to its record. The launch's records start at its argument `flags_at`."""
        self.written[FLAGS] = Parameter("global uchar *restrict", "flags")
        self.watches.append(watch)
        return f"(flags + flags_at + {(len(self.watches) - 1) * RECORD_BYTES})"

    def holds_halves(self, value: SSAValue) -> bool:
        """Whether it is a tensor of floats that is stored in halves."""
        at = self.storage.get(value)
        return at is not None and at.allocation.dtype != dtype_of(value)

    def scratch(self, dtype: DTypeLike, elements: int) -> Allocation:
        """Uninitialised memory for the site's launches, to pass to `reads` and `writes`."""
        return Allocation("arena", next(self._numbers), np.dtype(dtype), elements)

    def data(self, array: Array, space: str = "global") -> str:
        """A pointer to a copy of the array."""
        pool = self.pools[space]
        name = self._input(pool, f"{space} const uchar *restrict", f"{space}_data")
        return pointer_to(array.dtype, f"{name} + {pool.add(array)}", space)

    def shared_data(self, data: Data) -> str:
        """A pointer to bytes in a buffer of their own, which all kernels that use them share."""
        return self._input(data, "global const uchar *restrict")

    def data_bytes(self) -> int:
        """The size of the global constants so far."""
        return self.pools["global"].nbytes

    def offset(self, value: int) -> str:
        """An int that becomes an argument if many launches differ in nothing else."""
        self.offsets.append(value)
        return f"OFFSET_{len(self.offsets) - 1}"

    def source(self, value: SSAValue) -> Accessor:
        if (array := constant_value(value)) is None:
            return self._accessor(value, self.reads(self.storage[value].allocation))
        if value not in self._constants:
            self._constants[value] = dense(self.data(array), array.shape, array.dtype)
        return self._constants[value]

    def destination(self, value: SSAValue) -> Accessor:
        return self._accessor(value, self.writes(self.storage[value].allocation))

    def _accessor(self, value: SSAValue, name: str) -> Accessor:
        at = self.storage[value]
        bhwc = bhwc_of(value)
        dtype = at.allocation.dtype
        if at.allocation.role == "image":
            return ImageAccessor(name, bhwc, dtype)
        is_part = at.allocation.elements > bhwc.rows * bhwc.channels
        text = self.offset(at.offset) if is_part else ""
        return BufferAccessor(name, bhwc, dtype, at.offset, at.pitch, offset_text=text)
