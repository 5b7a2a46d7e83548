"""Scatters without atomics: the updates are sorted by row, and each row then gathers its own."""

from functools import partial

import numpy as np

from .... import dialects as d
from ....dialects.kernel import LocalArray
from ....dialects.layout import ceil_div
from ....dialects.scatter import ScatterOp
from ...codegen.ctext import cl_file, clamped_index, register_type
from ...codegen.expressions import FLOAT_EXPRESSIONS, INTEGER_EXPRESSIONS
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, groups_for
from .sorting import Sort, include_keys, threads_for

_COMBINING_OPS = {"add": d.AddOp, "mul": d.MulOp, "maximum": d.MaximumOp, "minimum": d.MinimumOp}


def _sort(site: Site) -> Sort:
    (count,) = d.shape_of(site.anchor_as(ScatterOp).indices)
    return Sort(site.target, threads_for(site.target, count // 2), 1, count, count)


def _ranked(op: ScatterOp, code: Prelude) -> dict[str, str]:
    """An index out of range stays so in 32 bits."""
    index, rows = f"{code.reader(op.indices, 1)}(at(0, 0, 0), index)", d.shape_of(op.input)[0]
    return {"ranked(row, index)": clamped_index(index, d.dtype_of(op.indices), -1, rows)}


def _order(site: Site, code: Prelude) -> str:
    """A pointer to the sorted keys. Constant indices need no launch for that."""
    op = site.anchor_as(ScatterOp)
    if (known := d.constant_value(op.indices)) is not None:
        rows = np.clip(known.astype(np.int64), -1, d.shape_of(op.input)[0])
        order = np.argsort(-rows, kind="stable")
        return code.arguments.data(np.stack([rows[order], ~order], axis=1).astype(np.int32))
    sort = _sort(site)
    scratch = sort.scratch(code)
    code.launch_first(
        partial(sort.emit, ranked=partial(_ranked, op), put=partial(sort.into, scratch))
    )
    return code.arguments.reads(scratch)


def _combined(op: ScatterOp, type_: str) -> str:
    if op.combine.data == "replace":
        return "b"
    forms = FLOAT_EXPRESSIONS if d.dtype_of(op.input).kind == "f" else INTEGER_EXPRESSIONS
    return forms[_COMBINING_OPS[op.combine.data]].format(a="a", b="b", T=type_, U=f"u{type_}")


class Scatter(Kernel):
    name = "scatter"
    ANCHOR = ScatterOp
    SIZES = {"lanes": (1, 4), "span": (1, 16), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        # A CPU's driver loops over a group, which makes up for these small work items.
        threads = max(n for n in GROUP_SIZES if n <= min(64, site.target.largest_group))
        lanes, span = 4 if site.bhwc.channels > 1 else 1, 16 if site.target.is_serial else 1
        return {"lanes": lanes, "span": span, "threads": threads}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [] if d.is_constant(site.anchor_as(ScatterOp).indices) else _sort(site).local_arrays

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(ScatterOp)
        lanes = sizes["lanes"]
        span = sizes["span"]
        threads = sizes["threads"]
        (rows, channels), type_ = d.shape_of(op.input), register_type(d.dtype_of(op.input), lanes)
        slices = ceil_div(channels, lanes * span)
        include_keys(code)
        code.define(ORDER=f"((global const Key *){_order(site, code)})")
        code.define(UPDATES=d.shape_of(op.indices)[0])
        code.define(ROWS=rows, CHANNELS=channels, SLICES=slices)
        code.define(LANES=lanes, SPAN=span, THREADS=threads)
        code.define(input=code.reader(op.input, lanes), update=code.reader(op.updates, lanes))
        code.define(value_t=type_, COMBINED=_combined(op, type_), store=code.store(site, lanes))
        return Launch(cl_file("kernels/sort/scatter"), groups_for(rows * slices, threads), threads)
