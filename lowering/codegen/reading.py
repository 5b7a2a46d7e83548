"""The functions through which a kernel reads its operands, with the ops fused into them.

Any op but an anchor is a function from a place to a channel vector, a *reader*, which calls its
operands' readers. Fusing an op is therefore only a matter of calling its reader.
"""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.layout import bhwc_of
from ...dialects.tensors import spec_of
from ...errors import CompileError
from ..selection.site import Site, aligned_operands
from .accessors import Accessor, BufferAccessor, masked
from .arguments import Arguments
from .ctext import register_type, splat, vector_of
from .expressions import expression, narrowed
from .kernel_text import KernelText
from .readers.coordinates import broadcast_place
from .registry import READERS
from .tables import tied_floats, unpacking


def _is_pointwise(op: d.GraphOp) -> bool:
    return isinstance(op, d.ElementwiseOp) or bool(aligned_operands(op))


class Reading(KernelText):
    def __init__(self, site: Site, arguments: Arguments) -> None:
        super().__init__(site.target, arguments)
        self.site = site
        self.tiles: dict[SSAValue, Accessor] = {}
        """The values that a block or a loop keeps in local memory."""
        self.own_readers: dict[d.GraphOp, Callable[[int], list[str]]] = {}
        """For the ops that only this kernel can read through: the statements for so many lanes."""
        self._members = set(site.members)
        self._readers: dict[tuple[SSAValue, int], str] = {}

    @contextmanager
    def working_on(self, stage: Site) -> Generator[None]:
        """Compute only this stage's ops, and read what the others leave in memory."""
        outer = self.site, self._members, self._readers
        self.site = stage
        self._members = set(stage.members)
        self._readers = {}
        yield
        self.site, self._members, self._readers = outer

    def computing(self, value: SSAValue) -> d.GraphOp | None:
        """The op with which this kernel computes the value, unless it finds that in memory."""
        op = value.owner
        is_computed = op in self._members and not d.is_constant(value)
        return op if is_computed and isinstance(op, d.GraphOp) else None

    def source(self, value: SSAValue) -> Accessor | None:
        """None for a value that is computed, or packed."""
        if self.computing(value) or d.quantized_constant(value):
            return None
        special = self.tiles.get(value) or tied_floats(self.arguments, value, self.target)
        return special or self.arguments.source(value)

    def buffer(self, value: SSAValue) -> BufferAccessor | None:
        """The plain memory that holds a value, for kernels that address it themselves."""
        source = self.source(value)
        return source if isinstance(source, BufferAccessor) else None

    def reads_in_prologue(self, *values: SSAValue) -> None:
        """Name what the kernel reads ahead of its `AWAIT_INPUTS`. Constants need no naming."""
        for value in values:
            if op := self.computing(value):
                self.reads_in_prologue(*op.operands)
            elif not d.is_constant(value):
                allocation = self.arguments.storage[value].allocation
                self._prologue_reads[self.arguments.reads(allocation)] = None

    def reader(self, value: SSAValue, lanes: int) -> str:
        """The function that gives a value's vector, whatever it holds past the last channel."""
        if (value, lanes) not in self._readers:
            op = self.computing(value)
            stem = op.name.split(".")[1] if op else "load"
            if op:
                body = self._computation(op, value, lanes)
            elif source := self.source(value):
                body = source.load(lanes)
            else:
                body = [unpacking(self.arguments, value, self.target, lanes)]
            type_ = register_type(d.dtype_of(value), lanes)
            self._readers[value, lanes] = self.function(stem, type_, body)
        return self._readers[value, lanes]

    def _computation(self, op: d.GraphOp, value: SSAValue, lanes: int) -> list[str]:
        dtype = d.dtype_of(value)
        if op in self.own_readers:
            return self.own_readers[op](lanes)
        if _is_pointwise(op):
            statements, result = self._straight_line(value, lanes, {})
            return [*statements, f"return {result};"]
        if type(op) not in READERS:
            raise CompileError(d.diagnostic(op, "can't be fused at this place in its group"))
        if (body := READERS[type(op)](self, op, lanes)) is not None:
            if dtype != np.float16:
                return body
            unrounded = self.function("unrounded", register_type(dtype, lanes), body)
            return [f"return {narrowed(f'{unrounded}(p, c)', dtype, lanes, self)};"]
        one = self.reader(value, 1)
        channels = bhwc_of(value).channels
        parts = [f"c + {i} < {channels} ? {one}(p, c + {i}) : 0" for i in range(lanes)]
        return [f"return {vector_of(dtype, lanes, parts)};"]

    def clean_reader(self, value: SSAValue, lanes: int) -> str:
        """A reader with zeros past the last channel, as sums over channels need."""
        if not self.computing(value):
            return self.reader(value, lanes)
        return self.padded_reader(value, lanes, "0")

    def padded_reader(self, value: SSAValue, lanes: int, fill: str) -> str:
        """A reader with `fill` past the last channel."""
        read = self.reader(value, lanes)
        dtype = d.dtype_of(value)
        channels = bhwc_of(value).channels
        if channels % lanes == 0:
            return read
        type_ = register_type(dtype, lanes)
        clean = masked("v", channels, dtype, lanes, fill)
        return self.function("clean", type_, [f"{type_} v = {read}(p, c);", f"return {clean};"])

    def broadcast(self, value: SSAValue, to: SSAValue, lanes: int) -> str:
        """An expression for `value` at the place `p, c` of the larger `to`."""
        dtype = d.dtype_of(value)
        if spec_of(value).size == 1 and (array := d.constant_value(value)) is not None:
            return splat(array.item(), dtype, lanes)
        place = broadcast_place(d.shape_of(value), d.shape_of(to))
        if bhwc_of(value).channels == bhwc_of(to).channels:
            return f"{self.reader(value, lanes)}({place}, c)"
        return f"({register_type(dtype, lanes)})({self.reader(value, 1)}({place}, 0))"

    def _straight_line(
        self, root: SSAValue, lanes: int, known: Mapping[SSAValue, str]
    ) -> tuple[list[str], str]:
        """Statements for the elementwise ops that lead to `root`, each computed once."""
        statements: list[str] = []
        variables = dict(known)

        def assign(value: SSAValue, text: str) -> str:
            name = f"v{len(statements)}"
            statements.append(f"const {register_type(d.dtype_of(value), lanes)} {name} = {text};")
            return name

        def operand(op: d.GraphOp, value: SSAValue) -> str:
            if value in aligned_operands(op):
                return visit(value)
            if isinstance(op, d.ZeroExtendedAddOp):
                read = self.clean_reader(value, lanes)
                zero = splat(0, d.dtype_of(value), lanes)
                return assign(value, f"c < {bhwc_of(value).channels} ? {read}(p, c) : {zero}")
            return assign(value, self.broadcast(value, op.result, lanes))

        def visit(value: SSAValue) -> str:
            if value in variables:
                return variables[value]
            if (op := self.computing(value)) and _is_pointwise(op):
                text = expression(op, [operand(op, v) for v in op.operands], lanes, self)
            else:
                text = self.broadcast(value, value, lanes)
            variables[value] = assign(value, text)
            return variables[value]

        result = visit(root)
        return statements, result
