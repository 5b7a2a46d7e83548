"""Replaces each function by an `opencl.program`, in which equal kernels and data are one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects import opencl
from ...dialects.attributes import Bytes, Int, Ints, PortAttr, Text, Texts, Word
from ...dialects.control import Control, RepeatOp, bodies, flag_of
from ...dialects.fused import members, outer_operands
from ...dialects.interface import input_ports, output_ports
from ...dialects.kernel import KernelRecord
from ...dialects.layout import bhwc_of, round_up
from ...dialects.scaled_data import ScaledData
from ...dialects.signatures import entry_functions, signature_of
from ...dialects.target import Allocation
from ...dialects.tensors import spec_of
from ..memory.assign_storage import assigned_storage
from ..memory.keep_floats import numbered_ops
from ..memory.repetition import is_repeatable
from ..selection.select_kernels import checked_choice
from ..selection.site import launched_sites
from ..target import Target
from ..vendors.options import TargetedPass
from .accessors import image_size
from .arguments import Data
from .ctext import STORED_TYPES
from .emission import Emitted, emit, settle_offsets
from .watches import FLAGS, Watch

OpT = TypeVar("OpT", bound=Operation)
_MEMORY = opencl.MemoryType()


def _made(
    op_type: type[OpT],
    operands: Sequence[SSAValue] = (),
    result: Attribute | None = None,
    /,
    **properties: Attribute,
) -> OpT:
    results = [] if result is None else [result]
    return op_type.create(operands=operands, result_types=results, properties=properties)


class _Builder:
    def __init__(self, function: FuncOp, data: dict[Data, opencl.DataOp]) -> None:
        """`data` is shared between the module's programs."""
        self.function, self.data, self.storage = function, data, assigned_storage(function)
        self.ops: list[Operation] = []
        self.memory: dict[Allocation, SSAValue] = {}
        self.kernels: dict[KernelRecord, opencl.KernelOp] = {}
        self.watches: list[tuple[Watch, Operation]] = []

    def add(
        self,
        op_type: type[OpT],
        operands: Sequence[SSAValue] = (),
        result: Attribute | None = None,
        /,
        **properties: Attribute,
    ) -> OpT:
        self.ops.append(op := _made(op_type, operands, result, **properties))
        return op

    def buffer(self, role: str, parts: Sequence[Allocation]) -> None:
        """One buffer that holds the parts end to end."""
        sizes = [max(part.nbytes, 1) for part in parts]  # OpenCL has no empty buffer.
        offsets = [0, *accumulate(round_up(size, opencl.ALIGNMENT) for size in sizes[:-1])]
        self.ops.append(buffer := opencl.BufferOp.of(role, offsets[-1] + sizes[-1]))
        for part, offset, size in zip(parts, offsets, sizes, strict=True):
            self.ops.append(view := opencl.ViewOp.of(buffer.result, offset, size))
            self.memory[part] = view.result

    def state(self, op: d.ReadStateOp) -> None:
        part = self.storage[op.result].allocation
        initial = Bytes(op.initial_array.astype(part.dtype).tobytes() if op.initial.data else b"")
        self.memory[part] = self.add(
            opencl.StateOp, (), _MEMORY, id=op.id, size=Int(part.nbytes), initial=initial
        ).result

    def allocate(self, launches: Sequence[Emitted], has_flags: bool) -> None:
        for argument in self.function.args:
            self.buffer("input", [self.storage[argument].allocation])
        for op in self.function.body.ops:
            if isinstance(op, d.ReadStateOp):
                self.state(op)
        used = (a for launch in launches for a in launch.arguments if isinstance(a, Allocation))
        parts = [part for part in dict.fromkeys(used) if part not in self.memory and part != FLAGS]
        records = max(1, sum(len(launch.watches) for launch in launches))
        flags = [replace(FLAGS, elements=records * opencl.RECORD_BYTES)] if has_flags else []
        if outputs := [part for part in parts if part.role == "outputs"] + flags:
            self.buffer("outputs", outputs)
        if flags:
            self.memory[FLAGS] = self.memory[flags[0]]
        holds = {at.allocation: value for value, at in self.storage.items()}
        for part in parts:
            if part.role == "image":
                size = Ints(image_size(bhwc_of(holds[part])))
                channel = Word(STORED_TYPES[part.dtype.name])
                image = self.add(opencl.ImageOp, (), _MEMORY, size=size, channel=channel)
                self.memory[part] = image.result
            elif part not in self.memory:
                temporary = self.add(opencl.TemporaryOp, (), _MEMORY, size=Int(part.nbytes))
                self.memory[part] = temporary.result

    def view(self, value: SSAValue) -> SSAValue:
        return self.memory[self.storage[value].allocation]

    def traffic(self, launch: Emitted) -> int:
        op = launch.site.op
        tensors = [v for v in (*outer_operands(op), *op.results) if v in self.storage]
        moved = sum(spec_of(v).size * self.storage[v].allocation.dtype.itemsize for v in tensors)
        return moved + sum(len(a.data) for a in launch.arguments if isinstance(a, Data))

    def argument(self, given: Allocation | Data) -> SSAValue:
        if isinstance(given, Allocation):
            return self.memory[given]
        if given not in self.data:
            form = Word("scaled" if isinstance(given, ScaledData) else "plain")
            self.data[given] = self.add(
                opencl.DataOp, (), _MEMORY, bytes=Bytes(given.data), form=form
            )
        return self.data[given].result

    def kernel(self, launch: Emitted, arguments: Sequence[SSAValue]) -> SSAValue:
        sizes = [opencl.size_of(argument) for argument in arguments]
        if launch.kernel not in self.kernels:
            images = (i for i, a in enumerate(arguments) if isinstance(a.owner, opencl.ImageOp))
            self.kernels[launch.kernel] = opencl.KernelOp.of(
                launch.kernel,
                sizes=Ints.of(sizes),
                images=Ints.of(images),
                local_bytes=Int(launch.local_bytes),
            )
            self.ops.append(self.kernels[launch.kernel])
        kernel = self.kernels[launch.kernel]
        # Equal layers may work inside concatenations of different sizes.
        kernel.sizes = Ints.of(map(min, kernel.sizes.data, sizes))
        return kernel.result

    def window(self, value: SSAValue) -> tuple[int, int, int]:
        at = self.storage[value]
        return at.offset, at.pitch, at.allocation.dtype.itemsize

    def report(self, launch: Emitted) -> dict[str, Attribute]:
        """What a site's last launch says of the whole site."""
        site, (first, *others) = launch.site, launch.site.op.results
        places = [
            (launch.arguments.index(self.storage[v].allocation), *self.window(v)) for v in others
        ]
        return {
            "covers": Texts(tuple(op.name.split(".")[1] for op in site.members)),
            "tensors": Texts(tuple(dict.fromkeys(filter(None, map(d.tensor_name, site.members))))),
            "shape": Ints(d.shape_of(first)),
            "window": Ints(self.window(first)),
            "other_results": Ints.of(number for place in places for number in place),
            "flops": Int(site.flops),
            "traffic": Int(self.traffic(launch)),
        }

    def dispatch(self, launch: Emitted) -> opencl.DispatchOp:
        arguments = [self.argument(given) for given in launch.arguments]
        flags_at = [len(self.watches) * opencl.RECORD_BYTES] if launch.watches else []
        self.watches += [(watch, launch.site.op) for watch in launch.watches]
        dispatch = _made(
            opencl.DispatchOp,
            [self.kernel(launch, arguments), *arguments],
            groups=Ints(launch.groups),
            threads=Ints((launch.kernel.threads, 1, 1)),
            writes=Int(launch.writes),
            scalars=Ints((*launch.scalars, *flags_at)),
            choice=Text(str(launch.choice)),
            **(self.report(launch) if launch.is_last else {}),
        )
        dispatch.location = launch.site.op.location
        return dispatch

    def control(self, op: Control, blocks: Sequence[Block]) -> opencl.ControlOp:
        regions = [Region(block) for block in blocks]
        if isinstance(op, RepeatOp):
            step = self.memory.get(self.storage[op.step].allocation)
            return opencl.RepeatOp(operands=[step], properties={"count": op.count}, regions=regions)
        tester = op if isinstance(op, scf.IfOp) else bodies(op)[0].end
        flag = flag_of(tester.operands[0])
        assert flag is not None
        kind = opencl.IfOp if isinstance(op, scf.IfOp) else opencl.WhileOp
        return kind(operands=[self.view(flag)], regions=regions)

    def steps(
        self, block: Block, launches: Mapping[Operation, list[Emitted]]
    ) -> Iterator[Operation]:
        """The kernels and the data that they need go straight into the program."""
        for op in block.ops:
            if op in launches:
                yield from map(self.dispatch, launches[op])
            elif isinstance(op, Control):
                blocks = [Block(list(self.steps(body.block, launches))) for body in bodies(op)]
                yield self.control(op, blocks)

    def flags(self) -> None:
        numbers = {op: number for number, op in enumerate(numbered_ops(self.function))}

        def number_of(op: Operation) -> int:
            return next(numbers[inner] for inner in op.walk() if inner in numbers)

        self.add(
            opencl.FlagsOp,
            [self.memory[FLAGS]],
            tensors=Texts(tuple(self.described(watch.value) for watch, _ in self.watches)),
            sites=Ints.of(
                opencl.WINOGRAD_SITE if watch.is_winograd else number_of(op)
                for watch, op in self.watches
            ),
            sums=Ints.of(i for i, (watch, _) in enumerate(self.watches) if watch.is_sum),
        )

    def described(self, value: SSAValue) -> str:
        if isinstance(op := value.owner, Operation):
            name = d.tensor_name(op)
            unnamed = f"the {list(d.shape_of(value))} result of {(members(op) or [op])[-1].name}"
            return f"tensor {name!r}" if name else unnamed
        ports = dict[SSAValue, d.Port](
            zip(self.function.args, input_ports(self.function), strict=True)
        )
        return f"input {ports[value].name!r}" if value in ports else "a tensor of a loop"

    def results(self) -> None:
        on_host: dict[SSAValue, SSAValue] = {}

        def fetch(value: SSAValue) -> SSAValue:
            if value not in on_host:
                on_host[value] = self.add(opencl.ReadOp, [self.view(value)], value.type).result
            return on_host[value]

        for op in self.function.body.ops:
            if isinstance(op, d.RunsOnHost):
                self.ops.append(op.clone({value: fetch(value) for value in op.operands}))
                on_host.update(zip(op.results, self.ops[-1].results, strict=True))
        returned = self.function.get_return_op()
        for value, port in zip(
            returned.operands if returned else (), output_ports(self.function), strict=True
        ):
            self.add(opencl.OutputOp, [fetch(value)], port=PortAttr(port))

    def program(self, target: Target) -> opencl.ProgramOp:
        function, sites = self.function, launched_sites(self.function, target)
        numbers = count(max((at.allocation.number for at in self.storage.values()), default=0) + 1)
        launches = settle_offsets(
            [
                each
                for site in sites
                for each in emit(site, checked_choice(site), self.storage, numbers)
            ]
        )
        has_flags = target.stores_half or any(launch.watches for launch in launches)
        self.allocate(launches, has_flags)
        for argument, port in zip(function.args, input_ports(function), strict=True):
            self.add(opencl.InputOp, [self.view(argument)], argument.type, port=PortAttr(port))
        by_op = defaultdict[Operation, list[Emitted]](list)
        for launch in launches:
            by_op[launch.site.op].append(launch)
        for step in self.steps(function.body.block, by_op):
            self.ops.append(step)
        self.results()
        if has_flags:
            self.flags()
        needs = {need for launch in launches for need in launch.kernel.needs}
        if any(isinstance(op, opencl.ImageOp) for op in self.ops):
            needs.add("images")
        source_ops = function.attributes.get("tflgpu.source_ops")
        covered = sum(len(site.members) for site in sites)
        program = opencl.ProgramOp.holding(
            self.ops,
            signature=Text(signature_of(function)),
            target=Text(target.name),
            precision=Text(target.precision),
            needs=Texts(tuple(sorted(needs))),
            local_bytes=Int(max((launch.local_bytes for launch in launches), default=0)),
            constant_bytes=Int(max((launch.constant_bytes for launch in launches), default=0)),
            flush_interval=Int(target.vendor.flush_interval),
            repeatable=Int(int(is_repeatable(function))),
            source_ops=source_ops if isinstance(source_ops, Int) else Int(covered),
        )
        program.location = function.location
        return program


@dataclass(frozen=True)
class EmitOpenCLPass(TargetedPass):
    """Generate the kernels and pack the weights, as an `opencl.program` with no memory plan yet."""

    name = "emit-opencl"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions, data = entry_functions(op), dict[Data, opencl.DataOp]()
        target = self.resolve(op)
        for function in functions:
            Rewriter.replace_op(function, _Builder(function, data).program(target))
        if len(functions) > 1:
            for shared in data.values():
                shared.detach()
            Rewriter.insert_op(list(data.values()), InsertPoint.at_start(op.body.block))
