"""The `opencl` dialect: a compiled program, and all that the runtime reads."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import (
    Attribute,
    Block,
    Dialect,
    Operation,
    ParametrizedAttribute,
    Region,
    SSAValue,
    TypeAttribute,
)
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator

from .attributes import Bytes, Int, Ints, PortAttr, Rows, Text, Texts, Word
from .base import KeywordOp
from .constant import ElidingPrinter
from .control import MOST_STEPS, RegionsOp
from .kernel import KernelRecord, LocalArray, Parameter
from .scaled_data import header_of
from .tensors import require, spec_of
from .traits import RunsOnHost

FORMAT_VERSION = 3
ALIGNMENT = 512
"""Views become sub-buffers, and this is the most that drivers ask those to be aligned to."""
SMALL_INPUT_BYTES = 64 << 10
"""Inputs up to this size share a buffer, so that one transfer can take them all."""
RECORD_BYTES = 32
ALARM = 1
NORMAL = 2
MODEST = 4
WINOGRAD_SITE = -1
"""These five are of `opencl.flags`."""


@irdl_attr_definition
class MemoryType(ParametrizedAttribute, TypeAttribute):
    """Device memory that a kernel can take as an argument."""

    name = "opencl.memory"


@irdl_attr_definition
class KernelType(ParametrizedAttribute, TypeAttribute):
    name = "opencl.kernel"


@irdl_op_definition
class ProgramOp(KeywordOp):
    """A compiled model. `needs` lists device features; dispatches run in the order written.

    A module has one for each `signature`. The data that they share stands before them. A call
    that went wrong can be made again if the program is `repeatable`: it reads no state that it has
    still to overwrite.
    """

    name = "opencl.program"

    version = prop_def(Int)
    signature = prop_def(Text, default_value=Text(""))
    target = prop_def(Text)
    precision = prop_def(Text)
    needs = prop_def(Texts, default_value=Texts(()))
    local_bytes = prop_def(Int, default_value=Int(0))
    constant_bytes = prop_def(Int, default_value=Int(0))
    flush_interval = prop_def(Int, default_value=Int(0))
    repeatable = prop_def(Int, default_value=Int(1))
    source_ops = prop_def(Int, default_value=Int(0))
    body = region_def("single_block")

    traits = traits_def(NoTerminator())

    def print(self, printer: Printer) -> None:
        self.print_keywords(printer)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        # The version comes first, so that a newer format is named as such and not as bad syntax.
        parser.parse_keyword("version")
        start = parser.pos
        version = Int.parse_bare(parser)
        if version > FORMAT_VERSION:
            parser.raise_error(f"format version {version} needs a newer tflgpu", start)
        properties = {"version": Int(version), **cls.parse_keywords(parser)}
        return cls.create(properties=properties, regions=[parser.parse_region()])

    @classmethod
    def holding(cls, ops: Sequence[Operation], **properties: Attribute) -> Self:
        properties["version"] = Int(FORMAT_VERSION)
        return cls.create(properties=properties, regions=[Region(Block(ops))])

    def verify_(self) -> None:
        version = self.version.data
        require(1 <= version <= FORMAT_VERSION, f"unknown format version {version}")
        for op in self.body.ops:
            on_host = isinstance(op, RunsOnHost) and all(
                isinstance(operand.owner, ReadOp) for operand in op.operands
            )
            require(op.dialect_name() == "opencl" or on_host, f"can't hold this '{op.name}'")
        roles = [op.role.data for op in self.body.ops if isinstance(op, BufferOp)]
        require(roles.count("outputs") <= 1, "can have only one outputs buffer")


@irdl_op_definition
class KernelOp(KeywordOp):
    """One kernel, which equal layers share: `parameters`, `local_arrays`, helpers and a `body`.

    A parameter is [type, name], and a local array [element, name, extents, bytes]. `source` is the
    helpers; with no `body`, it holds the kernel's function too. A `joinable` kernel lists the
    `symbols` and `macros` that its text defines. Its `prologue` runs ahead of the body, and reads
    no tensors but the parameters `prologue_reads`.

    If `sizes` are given, they are the bytes that each argument must have, and `images` are the
    positions of those that are images. It takes at most `local_bytes` of local memory.
    """

    name = "opencl.kernel"

    entry = prop_def(Text)
    threads = prop_def(Int, default_value=Int(0))
    subgroup_size = prop_def(Int, default_value=Int(0))
    parameters = prop_def(Rows, default_value=Rows(()))
    local_arrays = prop_def(Rows, default_value=Rows(()))
    needs = prop_def(Texts, default_value=Texts(()))
    joinable = prop_def(Int, default_value=Int(0))
    symbols = prop_def(Texts, default_value=Texts(()))
    macros = prop_def(Texts, default_value=Texts(()))
    source = prop_def(Text)
    prologue = prop_def(Text, default_value=Text(""))
    prologue_reads = prop_def(Texts, default_value=Texts(()))
    body = prop_def(Text, default_value=Text(""))
    sizes = prop_def(Ints, default_value=Ints(()))
    images = prop_def(Ints, default_value=Ints(()))
    local_bytes = prop_def(Int, default_value=Int(0))
    result = result_def(KernelType)

    @classmethod
    def of(cls, record: KernelRecord, **more: Attribute) -> Self:
        properties = {
            "entry": Text(record.entry),
            "threads": Int(record.threads),
            "subgroup_size": Int(record.subgroup_size),
            "parameters": Rows(tuple(map(tuple, record.parameters))),
            "local_arrays": Rows(tuple(map(tuple, record.local_arrays))),
            "needs": Texts(record.needs),
            "joinable": Int(int(record.joinable)),
            "symbols": Texts(record.symbols),
            "macros": Texts(record.macros),
            "source": Text(record.helpers),
            "prologue": Text(record.prologue),
            "prologue_reads": Texts(record.prologue_reads),
            "body": Text(record.body),
        }
        op = cls.create(result_types=[KernelType()], properties=properties | more)
        op.result.name_hint = "kernel"
        return op

    @property
    def record(self) -> KernelRecord:
        return KernelRecord(
            entry=self.entry.data,
            helpers=self.source.data,
            body=self.body.data,
            threads=self.threads.data,
            subgroup_size=self.subgroup_size.data,
            parameters=tuple(Parameter(*cast(Any, row)) for row in self.parameters.data),
            local_arrays=tuple(LocalArray(*cast(Any, row)) for row in self.local_arrays.data),
            needs=self.needs.data,
            joinable=bool(self.joinable.data),
            symbols=self.symbols.data,
            macros=self.macros.data,
            prologue=self.prologue.data,
            prologue_reads=self.prologue_reads.data,
        )

    def verify_(self) -> None:
        for row in self.parameters.data:
            require([*map(type, row)] == [str, str], "a parameter must be [type, name]")
        for row in self.local_arrays.data:
            is_array = [*map(type, row)] == [str, str, str, int]
            require(is_array, "a local array must be [element, name, extents, bytes]")
        unknown = set(self.prologue_reads.data) - {name for _, name in self.parameters.data}
        require(not unknown, "its prologue can read only its parameters")
        require(self.threads.data > 0 or not self.body.data, "needs threads for its body")
        require(self.body.data or not self.joinable.data, "needs a body to be joinable")


@irdl_op_definition
class BufferOp(KeywordOp):
    """Uninitialised memory of `size` bytes. Its `role` is `arena`, `input` or `outputs`."""

    name = "opencl.buffer"

    role = prop_def(Word)
    size = prop_def(Int)
    result = result_def(MemoryType)

    @classmethod
    def of(cls, role: str, size: int) -> Self:
        op = cls.create(
            result_types=[MemoryType()], properties={"role": Word(role), "size": Int(size)}
        )
        op.result.name_hint = role
        return op

    def verify_(self) -> None:
        require(self.role.data in ("arena", "input", "outputs"), f"unknown role {self.role.data}")
        require(self.size.data > 0, "size must be positive")


@irdl_op_definition
class TemporaryOp(KeywordOp):
    """`size` bytes that live for part of a call. `plan-memory` makes it a view of the arena."""

    name = "opencl.temporary"

    size = prop_def(Int)
    result = result_def(MemoryType)

    def verify_(self) -> None:
        require(self.size.data > 0, "size must be positive")


@irdl_op_definition
class StateOp(KeywordOp):
    """`size` bytes that outlast a call, and that start as `initial` or as zeros.

    Programs that run side by side share the state of the same `id`.
    """

    name = "opencl.state"

    id = prop_def(Text)
    size = prop_def(Int)
    initial = prop_def(Bytes, default_value=Bytes(b""))
    result = result_def(MemoryType)

    def verify_(self) -> None:
        require(self.size.data > 0, "size must be positive")
        require(len(self.initial.data) in (0, self.size.data), "initial must have `size` bytes")


@irdl_op_definition
class ViewOp(KeywordOp):
    """`size` bytes of a buffer, from `offset`."""

    name = "opencl.view"

    buffer = operand_def(MemoryType)
    offset = prop_def(Int)
    size = prop_def(Int)
    result = result_def(MemoryType)

    @classmethod
    def of(cls, buffer: SSAValue, offset: int, size: int) -> Self:
        properties = {"offset": Int(offset), "size": Int(size)}
        return cls.create(operands=[buffer], result_types=[MemoryType()], properties=properties)

    def verify_(self) -> None:
        owner = self.buffer.owner
        offset = self.offset.data
        size = self.size.data
        require(offset % ALIGNMENT == 0, f"offset must be a multiple of {ALIGNMENT}")
        require(
            isinstance(owner, BufferOp) and 0 <= offset < offset + size <= owner.size.data,
            "must lie within an opencl.buffer",
        )


@irdl_op_definition
class ImageOp(KeywordOp):
    """A 2-D RGBA image of `size` [width, height], whose `channel` type is `float` or `half`."""

    name = "opencl.image"

    size = prop_def(Ints)
    channel = prop_def(Word)
    result = result_def(MemoryType)

    def verify_(self) -> None:
        require(len(self.size.data) == 2 and min(self.size.data) > 0, "needs a width and a height")
        require(self.channel.data in ("float", "half"), f"unknown channel {self.channel.data}")


@irdl_op_definition
class DataOp(KeywordOp):
    """Constant bytes, packed as their kernel wants them.

    Those of the form `scaled` are small integers with scales, and become floats as they are loaded.
    """

    name = "opencl.data"

    bytes = prop_def(Bytes)
    form = prop_def(Word, default_value=Word("plain"))
    result = result_def(MemoryType)

    @property
    def is_scaled(self) -> bool:
        return self.form.data == "scaled"

    def print_keywords(self, printer: Printer) -> None:
        if isinstance(printer, ElidingPrinter):
            printer.print_string(f" elided {len(self.bytes.data)}")
        else:
            super().print_keywords(printer)

    def verify_(self) -> None:
        require(self.bytes.data, "holds no data")
        require(self.form.data in ("plain", "scaled"), "form must be plain or scaled")
        if self.is_scaled:
            header_of(self.bytes.data)


@irdl_op_definition
class DispatchOp(KeywordOp):
    """One launch of `groups` work groups of `threads` each. The last `writes` arguments change.

    The kernel takes `scalars`, as ints, after them. The other keywords are for reports: the kernel
    chosen, the graph ops and model tensors that it covers, its result's shape and `window` in the
    last argument ([first element, elements from pixel to pixel, bytes of an element]), the argument
    and the window of each of its `other_results`, its arithmetic, and the bytes that it must move.
    """

    name = "opencl.dispatch"

    kernel = operand_def(KernelType)
    arguments = var_operand_def(MemoryType)
    groups = prop_def(Ints)
    threads = prop_def(Ints)
    writes = prop_def(Int, default_value=Int(1))
    scalars = prop_def(Ints, default_value=Ints(()))
    choice = prop_def(Text, default_value=Text(""))
    covers = prop_def(Texts, default_value=Texts(()))
    tensors = prop_def(Texts, default_value=Texts(()))
    shape = prop_def(Ints, default_value=Ints(()))
    window = prop_def(Ints, default_value=Ints(()))
    other_results = prop_def(Ints, default_value=Ints(()))
    flops = prop_def(Int, default_value=Int(0))
    traffic = prop_def(Int, default_value=Int(0))

    def verify_(self) -> None:
        for name, sizes in (("groups", self.groups.data), ("threads", self.threads.data)):
            require(len(sizes) == 3 and min(sizes) > 0, f"{name} must be three positive sizes")
        require(
            self.arguments and not any(isinstance(a.owner, BufferOp) for a in self.arguments),
            "takes views, images and data",
        )
        require(0 < self.writes.data <= len(self.arguments), "writes must count its last arguments")
        written = self.arguments[-self.writes.data :]
        require(not any(isinstance(a.owner, DataOp) for a in written), "can't write to opencl.data")
        require(all(abs(n) < 2**31 for n in self.scalars.data), "scalars must fit in 32 bits")
        if isinstance(kernel := self.kernel.owner, KernelOp) and kernel.sizes.data:
            self._check_arguments(kernel.sizes.data, kernel.images.data)

    def _check_arguments(self, sizes: Sequence[int], images: Sequence[int]) -> None:
        count = len(self.arguments)
        require(count == len(sizes), f"has {count} arguments, and its kernel takes {len(sizes)}")
        for position, (argument, size) in enumerate(zip(self.arguments, sizes, strict=True)):
            wants_image = position in images
            require(
                isinstance(argument.owner, ImageOp) == wants_image and size_of(argument) >= size,
                f"needs {'an image' if wants_image else 'a buffer'} of {size} bytes "
                f"as argument {position}",
            )


GRID_BARRIER_BYTES = 8
GAVE_UP = 1 << 31
"""Of `opencl.join`."""


@irdl_op_definition
class JoinOp(KeywordOp):
    """One launch that does the work of the next `dispatches`, in `steps` that all its groups share.

    After each step they wait at a grid barrier, the last argument: two ints or more, which are
    zeros between launches. If a wait runs out, the first one's top bit is set, and the dispatches
    themselves must run instead. The kernel takes `scalars`, as ints, after the arguments.
    """

    name = "opencl.join"

    kernel = operand_def(KernelType)
    arguments = var_operand_def(MemoryType)
    dispatches = prop_def(Int)
    steps = prop_def(Int)
    groups = prop_def(Int)
    threads = prop_def(Int)
    scalars = prop_def(Ints, default_value=Ints(()))

    def verify_(self) -> None:
        require(self.arguments, "takes a grid barrier last")
        require(all(abs(n) < 2**31 for n in self.scalars.data), "scalars must fit in 32 bits")
        _check_view(self.arguments[-1], GRID_BARRIER_BYTES, "outputs")
        counts = (self.dispatches, self.steps, self.groups, self.threads)
        require(min(count.data for count in counts) > 0, "its counts must be positive")
        following = self.next_op
        left = self.dispatches.data
        while left and following and not isinstance(following, ControlOp | JoinOp):
            if isinstance(following, DispatchOp):
                left -= 1
            following = following.next_op
        require(not left, f"needs {self.dispatches.data} dispatches after it")


class ControlOp(RegionsOp, ABC):
    """The host follows it. Its regions hold dispatches, and other such ops."""

    traits = traits_def(NoTerminator())

    def verify_(self) -> None:
        for op in (op for region in self.regions for op in region.ops):
            require(isinstance(op, DispatchOp | ControlOp), f"can't hold this '{op.name}'")
        for memory in self.operands:
            owner = memory.owner
            whole = owner.buffer.owner if isinstance(owner, ViewOp) else None
            in_arena = isinstance(whole, BufferOp) and whole.role.data == "arena"
            require(in_arena or isinstance(owner, TemporaryOp), "takes a part of the arena")


@irdl_op_definition
class RepeatOp(ControlOp):
    """Runs its region `count` times. Ahead of each, it sets the int in `step` to 0, 1 and so on."""

    name = "opencl.repeat"

    step = opt_operand_def(MemoryType)
    count = prop_def(Int)
    body = region_def("single_block")

    def verify_(self) -> None:
        super().verify_()
        require(0 < self.count.data <= MOST_STEPS, f"count must be from 1 to {MOST_STEPS}")
        require(self.step is None or size_of(self.step) >= 4, "its step needs 4 bytes")


@irdl_op_definition
class WhileOp(ControlOp):
    """Runs its first region, and while that sets `flag`, the second and then the first again."""

    name = "opencl.while"

    flag = operand_def(MemoryType)
    test = region_def("single_block")
    body = region_def("single_block")


@irdl_op_definition
class IfOp(ControlOp):
    """Runs its first region if the first byte of `flag` is not 0, or else its second."""

    name = "opencl.if"

    flag = operand_def(MemoryType)
    then = region_def("single_block")
    otherwise = region_def("single_block")


def size_of(memory: SSAValue) -> int:
    """In bytes."""
    op = memory.owner
    if isinstance(op, ImageOp):
        return (8 if op.channel.data == "half" else 16) * math.prod(op.size.data)
    if isinstance(op, DataOp):
        return header_of(op.bytes.data).device_bytes if op.is_scaled else len(op.bytes.data)
    return op.size.data if isinstance(op, BufferOp | ViewOp | TemporaryOp | StateOp) else 0


def _check_holds(view: SSAValue, tensor: SSAValue, role: str) -> None:
    spec_of(tensor).check_limits(may_be_empty=True)
    _check_view(view, spec_of(tensor).nbytes, role)


def _check_view(view: SSAValue, size: int, role: str) -> None:
    owner = view.owner
    require(
        isinstance(owner, ViewOp)
        and isinstance(owner.buffer.owner, BufferOp)
        and owner.buffer.owner.role.data == role
        and owner.size.data >= size,
        f"needs a view of {size} bytes in an {role} buffer",
    )


@irdl_op_definition
class InputOp(KeywordOp):
    """The model's next input, and the view that it is copied to. The result states its type."""

    name = "opencl.input"

    view = operand_def(MemoryType)
    port = prop_def(PortAttr)
    result = result_def(TensorType)

    def verify_(self) -> None:
        _check_holds(self.view, self.result, "input")


@irdl_op_definition
class ReadOp(KeywordOp):
    """Brings a tensor to the host once all dispatches are done."""

    name = "opencl.read"

    view = operand_def(MemoryType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        _check_holds(self.view, self.result, "outputs")


@irdl_op_definition
class OutputOp(KeywordOp):
    """The model's next output: a result of `opencl.read`, or of a `tflgpu.suppress` after it."""

    name = "opencl.output"

    tensor = operand_def(TensorType)
    port = prop_def(PortAttr)

    def verify_(self) -> None:
        require(isinstance(self.tensor.owner, ReadOp | RunsOnHost), "takes a tensor on the host")


@irdl_op_definition
class FlagsOp(KeywordOp):
    """Where kernels report on the floats that they turn into halves: 32 bytes for each tensor.

    The first byte becomes 1 if a value overflows. Each other is a sample: 1 if that is too small
    for a half, 2 if it is large enough to clear the tensor, 4 in between, and 0 for zeros.
    `tensors` says what each record is about, `sites` which group converts it, and `sums` lists
    those that watch a sum. The site -1 is a layer in Winograd's form: its first byte says that an
    outlier has ruined outputs, and its second that one has cost them digits.
    """

    name = "opencl.flags"

    view = operand_def(MemoryType)
    tensors = prop_def(Texts, default_value=Texts(()))
    sites = prop_def(Ints, default_value=Ints(()))
    sums = prop_def(Ints, default_value=Ints(()))

    def verify_(self) -> None:
        count = len(self.tensors.data)
        require(len(self.sites.data) == count, "needs a site for each tensor")
        require(all(0 <= n < count for n in self.sums.data), "sums must be among its tensors")
        _check_view(self.view, count * RECORD_BYTES, "outputs")


def programs_of(module: ModuleOp) -> list[ProgramOp]:
    return [op for op in module.ops if isinstance(op, ProgramOp)]


def find_program(module: ModuleOp) -> ProgramOp | None:
    return next(iter(programs_of(module)), None)


OPENCL = Dialect(
    "opencl",
    [
        ProgramOp,
        KernelOp,
        BufferOp,
        TemporaryOp,
        StateOp,
        ViewOp,
        ImageOp,
        DataOp,
        DispatchOp,
        JoinOp,
        RepeatOp,
        WhileOp,
        IfOp,
        InputOp,
        ReadOp,
        OutputOp,
        FlagsOp,
    ],
    [MemoryType, KernelType],
)
