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
from ...dialects.tensors import DType, spec_of
from ...errors import CompileError
from ..selection.site import Site, aligned_operands
from .accessors import Accessor, BufferAccessor, masked
from .arguments import Arguments
from .ctext import instantiate, register_type, splat, vector
from .expressions import expression, include_helpers, narrowed
from .fixed_point import fixed_point_expression
from .kernel_text import KernelText
from .readers.coordinates import broadcast_place
from .registry import READERS
from .tables import table_accessor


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
        self.site, self._members, self._readers = stage, set(stage.members), {}
        yield
        self.site, self._members, self._readers = outer

    def is_computed(self, value: SSAValue) -> bool:
        return value.owner in self._members and not d.is_constant(value)

    def source(self, value: SSAValue) -> Accessor:
        special = self.tiles.get(value) or table_accessor(self.arguments, value, self.target)
        return special or self.arguments.source(value)

    def buffer(self, value: SSAValue) -> BufferAccessor | None:
        """The plain memory that holds a value, for kernels that address it themselves."""
        source = None if self.is_computed(value) else self.source(value)
        return source if isinstance(source, BufferAccessor) else None

    def reader(self, value: SSAValue, lanes: int) -> str:
        """The function that gives a value's vector, whatever it holds past the last channel."""
        if (value, lanes) not in self._readers:
            op = value.owner
            stem = op.name.split(".")[1] if isinstance(op, d.GraphOp) else "load"
            body = self._reader_body(value, lanes)
            self._readers[value, lanes] = self.function(
                stem if self.is_computed(value) else "load",
                register_type(d.dtype_of(value), lanes),
                body,
            )
        return self._readers[value, lanes]

    def _reader_body(self, value: SSAValue, lanes: int) -> list[str]:
        op, dtype = value.owner, d.dtype_of(value)
        if not self.is_computed(value):
            return self.source(value).load(lanes)
        assert isinstance(op, d.GraphOp)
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
            return [f"return {self._narrowed(f'{unrounded}(p, c)', dtype, lanes)};"]
        one, channels = self.reader(value, 1), bhwc_of(value).channels
        parts = [f"c + {i} < {channels} ? {one}(p, c + {i}) : 0" for i in range(lanes)]
        return [f"return ({register_type(dtype, lanes)})({', '.join(parts)});"]

    def clean_reader(self, value: SSAValue, lanes: int) -> str:
        """A reader with zeros past the last channel, as sums over channels need."""
        read = self.reader(value, lanes)
        dtype = d.dtype_of(value)
        channels = bhwc_of(value).channels
        if not self.is_computed(value) or channels % lanes == 0:
            return read
        type_ = register_type(dtype, lanes)
        body = [
            f"const {type_} v = {read}(p, c);",
            f"return {masked('v', channels, dtype, lanes)};",
        ]
        return self.function("clean", type_, body)

    def broadcast(self, value: SSAValue, to: SSAValue, lanes: int) -> str:
        """An expression for `value` at the place `p, c` of the larger `to`."""
        dtype = d.dtype_of(value)
        if spec_of(value).size == 1 and (array := d.constant_value(value)) is not None:
            return splat(array.item(), dtype, lanes)
        place = broadcast_place(d.shape_of(value), d.shape_of(to))
        if bhwc_of(value).channels == bhwc_of(to).channels:
            return f"{self.reader(value, lanes)}({place}, c)"
        return f"({register_type(dtype, lanes)})({self.reader(value, 1)}({place}, 0))"

    def _narrowed(self, value: str, dtype: DType, lanes: int) -> str:
        if dtype == np.float16:
            self.include(instantiate("codegen/readers/half", suffix=vector("", lanes), lanes=lanes))
        return narrowed(value, dtype, lanes)

    def _expression(self, op: d.GraphOp, operands: list[str], lanes: int) -> str:
        if text := fixed_point_expression(op, operands, lanes, self):
            return text
        include_helpers(op, lanes, self)
        text = expression(op, operands, lanes, self.target)
        return self._narrowed(text, d.dtype_of(op.result), lanes)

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
                read, zero = self.clean_reader(value, lanes), splat(0, d.dtype_of(value), lanes)
                return assign(value, f"c < {bhwc_of(value).channels} ? {read}(p, c) : {zero}")
            return assign(value, self.broadcast(value, op.result, lanes))

        def visit(value: SSAValue) -> str:
            op = value.owner
            if value in variables:
                return variables[value]
            if isinstance(op, d.GraphOp) and self.is_computed(value) and _is_pointwise(op):
                text = self._expression(op, [operand(op, v) for v in op.operands], lanes)
            else:
                text = self.broadcast(value, value, lanes)
            variables[value] = assign(value, text)
            return variables[value]

        result = visit(root)
        return statements, result
