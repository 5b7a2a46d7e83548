"""The generated head of a kernel: sizes, accessors, and the ops fused into its reads and store.

Any op but an anchor is a function from a place to a channel vector, a *reader*, which calls its
operands' readers. Fusing an op is therefore only a matter of calling its reader.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.layout import Bhwc, bhwc_of, ceil_div
from ...dialects.tensors import Array, DType, spec_of
from ...errors import CompileError
from ..selection.site import Site, aligned_operands
from .accessors import Accessor, BufferAccessor, ImageAccessor, masked
from .arguments import Arguments
from .ctext import cl_file, instantiate, register_type, splat, vector
from .expressions import expression, helpers, narrowed
from .readers.coordinates import broadcast_place
from .registry import READERS
from .tables import table_accessor
from .watches import Watch, watch_body

Packer = Callable[[Array], Array]
"""Rearranges weights into a kernel's layout. It may only move them and add zeros."""

MAX_RUNTIME_WEIGHTS = 2**26
"""Their packing is described by a table with as many elements."""
_PAIR = {"first": "value.lo", "second": "value.hi"}


@dataclass(frozen=True)
class Launch:
    body: str
    """The kernel's own text, which follows the prelude."""
    groups: tuple[int, int, int]
    threads: int
    entry: str | None = None
    """The kernel function's name, if that is not the `Kernel`'s."""


class Prelude:
    def __init__(self, site: Site, arguments: Arguments) -> None:
        self.site, self.target, self.arguments = site, site.target, arguments
        self.tiles: dict[SSAValue, Accessor] = {}
        """The values that a block or a loop keeps in local memory."""
        self.uses_tiles = False
        self.counts_steps = False
        """Whether its functions see a loop's `loop_step`."""
        self.local_bytes = 0
        """For a kernel that knows them only as it is emitted."""
        self.needs: set[str] = set()
        self.earlier: list[tuple[Prelude, Launch]] = []
        self._members = set(site.members)
        self._defines: dict[str, object] = {}
        self._definitions: dict[str, None] = {}
        self._readers: dict[tuple[SSAValue, int], str] = {}
        self._watchers: dict[tuple[Watch, int], str] = {}
        self._names = 0

    def define(self, **constants: object) -> None:
        self._defines.update(
            {k: int(v) if isinstance(v, bool) else v for k, v in constants.items()}
        )

    def launch_first(self, emit: Callable[[Prelude], Launch]) -> None:
        """Run another launch ahead of this one. `emit` fills a prelude of its own."""
        code = Prelude(self.site, self.arguments.for_another_launch())
        launch = emit(code)
        self.earlier += [*code.earlier, (code, launch)]

    @contextmanager
    def working_on(self, stage: Site) -> Generator[None]:
        """Compute only this stage's ops, and read what the others leave in memory."""
        outer = self.site, self._members, self._readers
        self.site, self._members, self._readers = stage, set(stage.members), {}
        yield
        self.site, self._members, self._readers = outer

    def include(self, text: str) -> None:
        self._definitions[text] = None

    def use_large_local(self) -> None:
        """Define `LARGE_LOCAL`, and the prefix that any other line for Hopper alone needs."""
        self.needs.add("hopper")
        self.include(cl_file("codegen/hopper"))

    def fresh_name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"

    def function(self, stem: str, returns: str, body: Sequence[str], value: str = "") -> str:
        """Define a function of `(Place p, int c)`, and of a `value` of the given type."""
        name = self.fresh_name(stem)
        typed, plain = (f", {value} value", ", value") if value else ("", "")
        lines = "".join(f"  {line}\n" for statement in body for line in statement.splitlines())
        self.include(
            f"INLINE {returns} {name}(CONTEXT_PARAMETERS, Place p, int c{typed}) {{\n{lines}}}\n"
            f"#define {name}(p, c{plain}) {name}(CONTEXT, p, c{plain})\n"
        )
        return name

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
        read, dtype, channels = (
            self.reader(value, lanes),
            d.dtype_of(value),
            bhwc_of(value).channels,
        )
        if not self.is_computed(value) or channels % lanes == 0:
            return read
        type_ = register_type(dtype, lanes)
        body = [
            f"const {type_} v = {read}(p, c);",
            f"return {masked('v', channels, dtype, lanes)};",
        ]
        return self.function("clean", type_, body)

    def watcher(self, value: SSAValue, lanes: int, is_sum: bool = False) -> str:
        """A function of `(p, c, vector)` to call on each vector of a tensor that becomes halves."""
        watch = Watch(value, is_sum)
        if (watch, lanes) not in self._watchers:
            # An update leaves old samples, and most of a softmax may well be next to nothing.
            updates = (op for op in self.site.members if isinstance(op, d.UpdatesInPlace))
            is_updated = any(value is op.results[i] for op in updates for i in op.updated())
            is_softmax = isinstance(self.site.anchor, d.SoftmaxOp) and value is self.site.root
            samples = not (is_softmax or is_updated)
            body = watch_body(watch, self.arguments.watch(watch), lanes, samples)
            type_ = vector("float", lanes)
            self._watchers[watch, lanes] = self.function("watch", "void", [body], type_)
        return self._watchers[watch, lanes]

    def half_reader(self, value: SSAValue, lanes: int = 4) -> str:
        """A clean reader for a kernel that turns what it reads into halves."""
        read, type_ = self.clean_reader(value, lanes), vector("float", lanes)
        if self._is_in_halves(value):
            return read
        watch = self.watcher(value, lanes)
        body = [f"const {type_} v = {read}(p, c);", f"{watch}(p, c, v);", "return v;"]
        return self.function("watched", type_, body)

    def _is_in_halves(self, value: SSAValue) -> bool:
        is_half = d.dtype_of(value) == np.float16
        return is_half or d.is_constant(value) or self.arguments.holds_halves(value)

    @property
    def computes_half(self) -> bool:
        """Whether layers multiply and add in halves. They never do with an input of floats."""
        layers = (op for op in self.site.members if isinstance(op, d.WeightedOp | d.MatMulOp))
        return (
            self.target.computes_half
            and not self.counts_steps
            and all(self._is_in_halves(op.operands[0]) for op in layers)
        )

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
            op, dtype = value.owner, d.dtype_of(value)
            if value in variables:
                return variables[value]
            if isinstance(op, d.GraphOp) and self.is_computed(value) and _is_pointwise(op):
                for definition in helpers(op, lanes, self.target):
                    self.include(definition)
                operands = [operand(op, v) for v in op.operands]
                text = expression(op, operands, lanes, self.target)
                text = self._narrowed(text, dtype, lanes)
            else:
                text = self.broadcast(value, value, lanes)
            variables[value] = assign(value, text)
            return variables[value]

        result = visit(root)
        return statements, result

    def _finishing(self, site: Site, lanes: int) -> tuple[list[str], str, str]:
        """The statements, their result, and the type of the `value` that they start from."""
        anchors = site.anchors
        given = {"anchor": "value"} if len(anchors) == 1 else _PAIR
        body, known = list[str](), dict[SSAValue, str]()
        for anchor, (name, start) in zip(anchors, given.items(), strict=True):
            if self.computes_half and isinstance(anchor, d.WeightedOp | d.MatMulOp):
                body.append(f"{self.watcher(anchor.result, lanes, is_sum=True)}(p, c, {start});")
            if isinstance(anchor, d.WeightedOp) and anchor.bias is not None:
                start = f"{start} + {self.broadcast(anchor.bias, anchor.result, lanes)}"
            dtype, known[anchor.result] = d.dtype_of(anchor.result), name
            type_ = register_type(dtype, lanes)
            body.append(f"const {type_} {name} = {self._narrowed(start, dtype, lanes)};")
        statements, result = self._straight_line(site.root, lanes, known)
        taken = register_type(d.dtype_of(anchors[0].result), lanes * len(anchors))
        return [*body, *statements], result, taken

    def store(self, site: Site, lanes: int) -> str:
        """The function that finishes a vector of the site's anchor, bias first, and stores it.

        With two anchors it takes twice the lanes: a vector of the first, then one of the second.
        """
        body, result, taken = self._finishing(site, lanes)
        body.append(f"{self.writer(site, lanes)}(p, c, {result});")
        return self.function("finish", "void", body, taken)

    def finisher(self, site: Site, lanes: int) -> str:
        """As `store`, but it returns the vector, which the kernel then gives to the `writer`."""
        body, result, taken = self._finishing(site, lanes)
        type_ = register_type(d.dtype_of(site.root), lanes)
        return self.function("finish", type_, [*body, f"return {result};"], taken)

    def writer(self, site: Site, lanes: int, result: int = 0) -> str:
        """The function that stores a finished vector of one of the site's results."""
        value = site.op.results[result]
        accessor = self.tiles.get(value) or self.arguments.destination(self.site.op.results[result])
        type_ = register_type(d.dtype_of(value), lanes)
        body = accessor.store(lanes)
        if isinstance(accessor, ImageAccessor) and accessor.dtype == np.float16:
            # A driver may round toward zero here, and that bias adds up over the layers.
            body = [f"value = {self._narrowed('value', accessor.dtype, lanes)};", *body]
        if value not in self.tiles and self.arguments.holds_halves(self.site.op.results[result]):
            watch = self.watcher(self.site.members[-1].results[result], lanes)
            body = [f"{watch}(p, c, value);", *body]
        return self.function("store", "void", body, type_)

    def packed(self, weights: SSAValue, pack: Packer, half: bool, space: str) -> BufferAccessor:
        """The weights in a kernel's layout, as one long row."""
        dtype, array = np.dtype(np.float16 if half else np.float32), d.constant_value(weights)
        if array is not None:
            with np.errstate(over="ignore"):
                packed = pack(array.astype(dtype, copy=False))
            pointer, size = self.arguments.data(packed, space), packed.size
        else:
            (pointer, size), space = self._repacked(weights, pack, dtype), "global"
        return BufferAccessor(pointer, Bhwc(1, 1, 1, size), dtype, 0, size, space)

    def _repacked(self, weights: SSAValue, pack: Packer, dtype: DType) -> tuple[str, int]:
        """Weights that are not constant get their layout from a launch of their own."""
        spec = spec_of(weights)
        if spec.size > MAX_RUNTIME_WEIGHTS:
            raise CompileError(
                f"weights of shape {list(spec.shape)} that are not constant are above the "
                f"limit of {MAX_RUNTIME_WEIGHTS:,} elements"
            )
        # For each packed element, one more than its index in the weights; 0 for a zero.
        sources = pack(np.arange(1, spec.size + 1, dtype=np.int32).reshape(spec.shape))
        scratch, threads = (
            self.arguments.scratch(dtype, sources.size),
            min(64, self.target.max_threads),
        )

        def repack(code: Prelude) -> Launch:
            code.define(THREADS=threads, COUNT=sources.size, TO_HALF=dtype == np.float16)
            read = code.half_reader if dtype == np.float16 else code.reader
            code.define(input=read(weights, 1), sources=code.arguments.data(sources))
            code.define(**bhwc_of(weights).defines("SRC"), REPACKED=code.arguments.writes(scratch))
            groups = (ceil_div(sources.size, threads), 1, 1)
            return Launch(cl_file("codegen/repack"), groups, threads, "repack")

        self.launch_first(repack)
        return self.arguments.reads(scratch), sources.size

    def weights(self, value: SSAValue, pack: Packer, lanes: int, space: str = "global") -> str:
        """A macro from an index to that vector of the packed weights."""
        return self.indexed(self.packed(value, pack, self.target.halves_layers, space), lanes)

    def indexed(self, packed: BufferAccessor, lanes: int) -> str:
        name = self.fresh_name("weights")
        read = packed.read(f"{packed.pointer} + (i) * {lanes}", lanes)
        self.include(f"#define {name}(i) ({read})\n")
        return name

    def text(self, body: str) -> str:
        """The whole source of the kernel, but for its offsets, which `emission` fills in."""
        parameters = self.arguments.parameters
        declared = ", \\\n    ".join(parameter.declaration for parameter in parameters)
        names = ", ".join(parameter.name for parameter in parameters)
        ptx_halves = self.target.ptx and self.target.stores_half
        watches = bool(self.arguments.watches)
        defines = {
            "PTX_HALVES": int(ptx_halves),
            "HALF_ARITHMETIC": int(self.computes_half),
            "PARAMETERS": declared + " OFFSET_PARAMETERS" + ", int flags_at" * watches,
            "CONTEXT_PARAMETERS": "PARAMETERS"
            + ", local float4 *tiles" * self.uses_tiles
            + ", int loop_step" * self.counts_steps,
            "CONTEXT": names
            + " OFFSET_NAMES"
            + ", flags_at" * watches
            + ", tiles" * self.uses_tiles
            + ", loop_step" * self.counts_steps,
            **self._defines,
        }
        self.needs.update(["half"] * self.computes_half + ["ptx"] * ptx_halves)
        head = "".join(f"#define {name} {value}\n" for name, value in defines.items())
        return "\n".join([head, cl_file("codegen/common"), *self._definitions, body])


def _is_pointwise(op: d.GraphOp) -> bool:
    return isinstance(op, d.ElementwiseOp) or bool(aligned_operands(op))
