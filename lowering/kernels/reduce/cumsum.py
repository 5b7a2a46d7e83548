"""Running sums."""

import math

import numpy as np

from .... import dialects as d
from ....dialects.layout import ceil_div
from ...codegen.ctext import register_type
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes

_LONGEST_LINE = 1024
"""For one thread of a GPU. A far longer walk would outlast the driver's watchdog."""
_TOTALS = {"float": np.float32, "int": np.int32, "long": np.int64}


class CumSum(Kernel):
    name = "cumsum"
    ANCHOR = d.CumSumOp
    SIZES = {"lanes": (1,), "threads": GROUP_SIZES}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.CumSumOp)
        count, *after = d.shape_of(op.input)[op.axis.data :]
        inner = math.prod(after)
        # A thread adds up the earlier chunks' totals and then its own chunk: both are as long.
        is_short = count <= _LONGEST_LINE or site.target.is_serial
        chunk = count if is_short else math.isqrt(count)
        chunks = ceil_div(count, chunk)
        items = math.prod(site.bhwc) // count * chunks
        element = register_type(d.dtype_of(op.input))
        totals = code.arguments.scratch(_TOTALS[element], items) if chunks > 1 else None

        def walk(code: Prelude, only_totals: bool = True) -> Launch:
            code.define(ITEMS=items, COUNT=count, INNER=inner, CHUNK=chunk, CHUNKS=chunks)
            # Unsigned totals wrap around; signed overflow would be undefined.
            code.define(total_t=element if element == "float" else f"u{element}")
            code.define(ONLY_TOTALS=only_totals, input=code.reader(op.input, 1))
            if totals:
                pointer = code.arguments.writes if only_totals else code.arguments.reads
                code.define(TOTALS=pointer(totals))
            return self.launch(site, sizes, code, ceil_div(items, sizes["threads"]))

        if totals:
            code.launch_first(walk)
        code.define(store=code.store(site, 1))
        return walk(code, only_totals=False)
