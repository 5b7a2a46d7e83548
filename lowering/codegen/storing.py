"""The functions through which a kernel finishes and stores its results, and the watches on what
becomes halves."""

from functools import cached_property

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ..selection.site import Site, is_one_kernel
from .accessors import ImageAccessor
from .arguments import Arguments
from .ctext import register_type, vector
from .expressions import narrowed
from .reading import Reading
from .watches import Watch, watch_body


class Storing(Reading):
    def __init__(self, site: Site, arguments: Arguments) -> None:
        super().__init__(site, arguments)
        self.completions: dict[d.GraphOp, str] = {}
        """For a layer whose kernel leaves more to do than its bias: an expression of `{sums}`."""
        self._watchers: dict[tuple[Watch, int], str] = {}

    def watcher(self, value: SSAValue, lanes: int, is_sum: bool = False) -> str:
        """A function of `(p, c, vector)` to call on each vector of a tensor that becomes halves."""
        watch = Watch(value, is_sum)
        if (watch, lanes) not in self._watchers:
            # An update leaves old samples, and most of a softmax may well be next to nothing.
            updates = (op for op in self.site.members if isinstance(op, d.UpdatesInPlace))
            is_updated = any(value is op.results[i] for op in updates for i in op.updated())
            is_softmax = isinstance(self.site.anchor, d.SoftmaxOp) and value is self.site.root
            samples = not (is_softmax or is_updated)
            may_flush = not self.target.device.keeps_half_denormals
            body = watch_body(watch, self.arguments.watch(watch), lanes, samples, may_flush)
            type_ = vector("float", lanes)
            self._watchers[watch, lanes] = self.function("watch", "void", [body], type_)
        return self._watchers[watch, lanes]

    def half_reader(self, value: SSAValue, lanes: int = 4) -> str:
        """A clean reader for a kernel that turns what it reads into halves."""
        read = self.clean_reader(value, lanes)
        if self._is_in_halves(value):
            return read
        type_ = vector("float", lanes)
        watch = self.watcher(value, lanes)
        body = [f"const {type_} v = {read}(p, c);", f"{watch}(p, c, v);", "return v;"]
        return self.function("watched", type_, body)

    def _is_in_halves(self, value: SSAValue) -> bool:
        is_half = d.dtype_of(value) == np.float16
        return is_half or d.is_constant(value) or self.arguments.holds_halves(value)

    @cached_property
    def computes_half(self) -> bool:
        """Whether layers multiply and add in halves. Not with an input of floats, or in a loop.

        A kernel that knows better sets it, before it asks for a store.
        """
        layers = (op for op in self.site.members if isinstance(op, d.WeightedOp | d.MatMulOp))
        may_compute_half = self.target.computes_half and not is_one_kernel(self.site.op)
        return may_compute_half and all(
            not op.is_integer and self._is_in_halves(op.operands[0]) for op in layers
        )

    def _finishing(self, site: Site, lanes: int) -> tuple[list[str], str, str]:
        """The statements, their result, and the type of the `value` that they start from."""
        anchors = site.anchors
        starts = ["value"] if len(anchors) == 1 else ["value.lo", "value.hi"]
        body: list[str] = []
        known: dict[SSAValue, str] = {}
        for anchor, start in zip(anchors, starts, strict=True):
            if self.computes_half and isinstance(anchor, d.WeightedOp | d.MatMulOp):
                body.append(f"{self.watcher(anchor.result, lanes, is_sum=True)}(p, c, {start});")
            if anchor in self.completions:
                start = self.completions[anchor].format(sums=start)
            elif isinstance(anchor, d.WeightedOp) and anchor.bias is not None:
                start = f"{start} + {self.broadcast(anchor.bias, anchor.result, lanes)}"
            name = known[anchor.result] = f"anchor{len(known)}"
            dtype = d.dtype_of(anchor.result)
            type_ = register_type(dtype, lanes)
            body.append(f"const {type_} {name} = {narrowed(start, dtype, lanes, self)};")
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
            body = [f"value = {narrowed('value', accessor.dtype, lanes, self)};", *body]
        if value not in self.tiles and self.arguments.holds_halves(self.site.op.results[result]):
            watch = self.watcher(self.site.members[-1].results[result], lanes)
            body = [f"{watch}(p, c, value);", *body]
        return self.function("store", "void", body, type_)
