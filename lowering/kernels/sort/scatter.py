"""Scatters without atomics: the updates are sorted by row, and each row then gathers its own."""

import numpy as np

from .... import dialects as d
from ....dialects.layout import ceil_div
from ....dialects.scatter import ScatterOp
from ...codegen.ctext import register_type
from ...codegen.expressions import FLOAT_EXPRESSIONS, INTEGER_EXPRESSIONS
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, largest_of
from .sorting import Sort, include_keys, threads_for

_COMBINING_OPS = {"add": d.AddOp, "mul": d.MulOp, "maximum": d.MaximumOp, "minimum": d.MinimumOp}


def _order(site: Site, op: ScatterOp, code: Prelude) -> str:
    """A pointer to the sorted keys. Constant indices need no launch for that."""
    if (known := d.constant_value(op.indices)) is None:
        (count,) = d.shape_of(op.indices)
        sort = Sort(site.target, threads_for(site, count // 2), op.indices, count, site.bhwc.rows)
        return sort.sort_first(code, sort.stages)
    rows = np.clip(known.astype(np.int64), -1, site.bhwc.rows)
    order = np.argsort(-rows, kind="stable")
    keys = np.stack([rows[order], ~order], axis=1).astype(np.int32)
    return f"((global const Key *){code.arguments.data(keys)})"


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
        threads = largest_of(GROUP_SIZES, min(64, site.target.largest_group))
        lanes = 4 if site.bhwc.channels > 1 else 1
        return {"lanes": lanes, "span": 16 if site.target.is_serial else 1, "threads": threads}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(ScatterOp)
        lanes = sizes["lanes"]
        type_ = register_type(d.dtype_of(op.input), lanes)
        slices = site.bhwc.slices(lanes * sizes["span"])
        include_keys(code)
        code.define(ORDER=_order(site, op, code), UPDATES=d.shape_of(op.indices)[0], SLICES=slices)
        code.define(input=code.reader(op.input, lanes), update=code.reader(op.updates, lanes))
        code.define(value_t=type_, COMBINED=_combined(op, type_), store=code.store(site, lanes))
        return self.launch(site, sizes, code, ceil_div(site.bhwc.rows * slices, sizes["threads"]))
