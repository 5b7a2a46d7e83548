"""Replaces each function by an `opencl.program`, in which equal kernels and data are one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count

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
from ...dialects.fused import members
from ...dialects.interface import input_ports, output_ports
from ...dialects.kernel import KernelRecord
from ...dialects.layout import bhwc_of, round_up
from ...dialects.scaled_data import ScaledData
from ...dialects.signatures import entry_functions, signature_of
from ...dialects.target import Allocation
from ..memory.assign_storage import assigned_storage
from ..memory.keep_floats import numbered_ops
from ..memory.repetition import is_repeatable
from ..selection.site import launched_sites
from ..target import Target
from ..vendors.options import TargetedPass
from .accessors import image_size
from .arguments import Data
from .ctext import STORED_TYPES
from .emission import Emitted, emit, settle_offsets
from .watches import FLAGS, Watch

_MEMORY = opencl.MemoryType()


class _Builder:
    def __init__(self, function: FuncOp, target: Target, data: dict[Data, SSAValue]) -> None:
        """`data` is shared between the module's programs."""
        self.function = function
        self.target = target
        self.data = data
        self.storage = assigned_storage(function)
        self.inputs = dict[SSAValue, d.Port](zip(function.args, input_ports(function), strict=True))
        self.launches: dict[Operation, list[Emitted]] = {}
        self.ops: list[Operation] = []
        self.memory: dict[Allocation, SSAValue] = {}
        self.kernels: dict[KernelRecord, opencl.KernelOp] = {}
        self.watches: list[tuple[Watch, Operation]] = []

    def add(
        self, kind: type[Operation], result: Attribute, /, *operands: SSAValue, **given: Attribute
    ) -> SSAValue:
        self.ops.append(kind.create(operands=operands, result_types=[result], properties=given))
        return self.ops[-1].results[0]

    def buffer(self, role: str, parts: dict[Allocation, int]) -> None:
        """One buffer that holds the parts end to end, in so many bytes each."""
        sizes = [max(size, 1) for size in parts.values()]  # OpenCL has no empty buffer.
        offsets = [0, *accumulate(round_up(size, opencl.ALIGNMENT) for size in sizes[:-1])]
        self.ops.append(buffer := opencl.BufferOp.of(role, offsets[-1] + sizes[-1]))
        for part, offset, size in zip(parts, offsets, sizes, strict=True):
            self.ops.append(view := opencl.ViewOp.of(buffer.result, offset, size))
            self.memory[part] = view.result

    def state(self, op: d.ReadStateOp) -> None:
        part = self.storage[op.result].allocation
        initial = Bytes(op.initial_array.astype(part.dtype).tobytes() if op.initial.data else b"")
        size = Int(part.nbytes)
        self.memory[part] = self.add(opencl.StateOp, _MEMORY, id=op.id, size=size, initial=initial)

    def allocate(self, launches: Sequence[Emitted]) -> None:
        inputs = [self.storage[argument].allocation for argument in self.inputs]
        small = {part: part.nbytes for part in inputs if part.nbytes <= opencl.SMALL_INPUT_BYTES}
        if small:
            self.buffer("input", small)
        for part in inputs:
            if part not in small:
                self.buffer("input", {part: part.nbytes})
        for op in self.function.body.ops:
            if isinstance(op, d.ReadStateOp):
                self.state(op)
        used = (m for launch in launches for m in launch.memories if isinstance(m, Allocation))
        parts = [part for part in dict.fromkeys(used) if part not in self.memory and part != FLAGS]
        outputs = {part: part.nbytes for part in parts if part.role == "outputs"}
        records = sum(len(launch.watches) for launch in launches)
        if records or self.target.stores_half:
            outputs[FLAGS] = max(records, 1) * opencl.RECORD_BYTES
        if outputs:
            self.buffer("outputs", outputs)
        holds = {at.allocation: value for value, at in self.storage.items()}
        for part in parts:
            if part.role == "image":
                size = Ints(image_size(bhwc_of(holds[part])))
                channel = Word(STORED_TYPES[part.dtype.name])
                self.memory[part] = self.add(opencl.ImageOp, _MEMORY, size=size, channel=channel)
            elif part not in outputs:
                self.memory[part] = self.add(opencl.TemporaryOp, _MEMORY, size=Int(part.nbytes))

    def view(self, value: SSAValue) -> SSAValue:
        return self.memory[self.storage[value].allocation]

    def argument(self, given: Allocation | Data) -> SSAValue:
        if isinstance(given, Allocation):
            return self.memory[given]
        if given not in self.data:
            form = Word("scaled" if isinstance(given, ScaledData) else "plain")
            self.data[given] = self.add(opencl.DataOp, _MEMORY, bytes=Bytes(given.data), form=form)
        return self.data[given]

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

    def dispatch(self, op: Operation, launch: Emitted) -> opencl.DispatchOp:
        arguments = [self.argument(given) for given in launch.memories]
        flags_at = [len(self.watches) * opencl.RECORD_BYTES] if launch.watches else []
        self.watches += [(watch, op) for watch in launch.watches]
        dispatch = opencl.DispatchOp.create(
            operands=[self.kernel(launch, arguments), *arguments],
            properties={**launch.keywords, "scalars": Ints((*launch.offsets, *flags_at))},
        )
        dispatch.location = op.location
        return dispatch

    def control(self, op: Control) -> opencl.ControlOp:
        regions = [Region(Block(list(self.steps(body.block)))) for body in bodies(op)]
        if isinstance(op, RepeatOp):
            step = self.memory.get(self.storage[op.step].allocation)
            return opencl.RepeatOp(operands=[step], properties={"count": op.count}, regions=regions)
        tester = op if isinstance(op, scf.IfOp) else bodies(op)[0].end
        flag = flag_of(tester.operands[0])
        assert flag is not None
        kind = opencl.IfOp if isinstance(op, scf.IfOp) else opencl.WhileOp
        return kind(operands=[self.view(flag)], regions=regions)

    def steps(self, block: Block) -> Iterator[Operation]:
        """The kernels and the data that they need go straight into the program."""
        for op in block.ops:
            if op in self.launches:
                yield from (self.dispatch(op, launch) for launch in self.launches[op])
            elif isinstance(op, Control):
                yield self.control(op)

    def flags(self) -> opencl.FlagsOp:
        numbers = {op: number for number, op in enumerate(numbered_ops(self.function))}

        def site_of(watch: Watch, op: Operation) -> int:
            if watch.is_winograd:
                return opencl.WINOGRAD_SITE
            return next(numbers[inner] for inner in op.walk() if inner in numbers)

        properties = {
            "tensors": Texts(tuple(self.described(watch.value) for watch, _ in self.watches)),
            "sites": Ints.of(site_of(watch, op) for watch, op in self.watches),
            "sums": Ints.of(i for i, (watch, _) in enumerate(self.watches) if watch.is_sum),
        }
        return opencl.FlagsOp.create(operands=[self.memory[FLAGS]], properties=properties)

    def described(self, value: SSAValue) -> str:
        if isinstance(op := value.owner, Operation):
            name = d.tensor_name(op)
            unnamed = f"the {list(d.shape_of(value))} result of {(members(op) or [op])[-1].name}"
            return f"tensor {name!r}" if name else unnamed
        port = self.inputs.get(value)
        return f"input {port.name!r}" if port else "a tensor of a loop"

    def results(self) -> None:
        on_host: dict[SSAValue, SSAValue] = {}

        def fetch(value: SSAValue) -> SSAValue:
            if value not in on_host:
                on_host[value] = self.add(opencl.ReadOp, value.type, self.view(value))
            return on_host[value]

        for op in self.function.body.ops:
            if isinstance(op, d.RunsOnHost):
                self.ops.append(op.clone({value: fetch(value) for value in op.operands}))
                on_host.update(zip(op.results, self.ops[-1].results, strict=True))
        returned = self.function.get_return_op()
        values = returned.operands if returned else ()
        for value, port in zip(values, output_ports(self.function), strict=True):
            output = opencl.OutputOp(operands=[fetch(value)], properties={"port": PortAttr(port)})
            self.ops.append(output)

    def program(self) -> opencl.ProgramOp:
        function = self.function
        sites = launched_sites(function, self.target)
        numbers = count(max((at.allocation.number for at in self.storage.values()), default=0) + 1)
        self.launches = {site.op: emit(site, self.storage, numbers) for site in sites}
        launches = [launch for each in self.launches.values() for launch in each]
        settle_offsets(launches)
        self.allocate(launches)
        for argument, port in self.inputs.items():
            self.add(opencl.InputOp, argument.type, self.view(argument), port=PortAttr(port))
        for step in self.steps(function.body.block):
            self.ops.append(step)
        self.results()
        if FLAGS in self.memory:
            self.ops.append(self.flags())
        needs = {need for launch in launches for need in launch.kernel.needs}
        if any(isinstance(op, opencl.ImageOp) for op in self.ops):
            needs.add("images")
        covered = Int(sum(len(site.members) for site in sites))
        source_ops = function.attributes.get("tflgpu.source_ops")
        program = opencl.ProgramOp.holding(
            self.ops,
            signature=Text(signature_of(function)),
            target=Text(self.target.name),
            precision=Text(self.target.precision),
            needs=Texts(tuple(sorted(needs))),
            local_bytes=Int(max((launch.local_bytes for launch in launches), default=0)),
            constant_bytes=Int(max((launch.constant_bytes for launch in launches), default=0)),
            flush_interval=Int(self.target.vendor.flush_interval),
            repeatable=Int(int(is_repeatable(function))),
            source_ops=source_ops if isinstance(source_ops, Int) else covered,
        )
        program.location = function.location
        return program


@dataclass(frozen=True)
class EmitOpenCLPass(TargetedPass):
    """Generate the kernels and pack the weights, as an `opencl.program` with no memory plan yet."""

    name = "emit-opencl"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = entry_functions(op)
        target = self.resolve(op)
        data: dict[Data, SSAValue] = {}
        for function in functions:
            Rewriter.replace_op(function, _Builder(function, target, data).program())
        if len(functions) > 1:
            shared = [each.owner for each in data.values() if isinstance(each.owner, Operation)]
            for each in shared:
                each.detach()
            Rewriter.insert_op(shared, InsertPoint.at_start(op.body.block))
