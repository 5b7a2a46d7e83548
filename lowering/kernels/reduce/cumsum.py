"""Running sums."""

import math

import numpy as np

from .... import dialects as d
from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file, register_type
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, groups_for

_LONGEST_LINE = 1024
"""For one thread of a GPU. A far longer walk would outlast the driver's watchdog."""
_TOTALS = {"float": np.float32, "int": np.int32, "long": np.int64}


class CumSum(Kernel):
    name = "cumsum"
    ANCHOR = d.CumSumOp
    SIZES = {"lanes": (1,), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        return {"lanes": 1, "threads": group_size_for(site)}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, threads = site.anchor_as(d.CumSumOp), sizes["threads"]
        shape, axis = d.shape_of(op.input), op.axis.data
        outer = math.prod(shape[:axis])
        count = shape[axis]
        inner = math.prod(shape[axis + 1 :])
        # A thread adds up the earlier chunks' totals and then its own chunk: both are as long.
        is_short = count <= _LONGEST_LINE or site.target.is_serial
        chunk = count if is_short else math.isqrt(count)
        chunks = ceil_div(count, chunk)
        element = register_type(d.dtype_of(op.input))

        def walk(code: Prelude, only_totals: bool) -> Launch:
            code.define(OUTER=outer, COUNT=count, INNER=inner, CHUNK=chunk, CHUNKS=chunks)
            code.define(THREADS=threads, ONLY_TOTALS=only_totals, **site.bhwc.defines("DST"))
            # Unsigned totals wrap around; signed overflow would be undefined.
            code.define(total_t=element if element == "float" else f"u{element}")
            code.define(input=code.reader(op.input, 1))
            groups = groups_for(outer * chunks * inner, threads)
            return Launch(cl_file("kernels/reduce/cumsum"), groups, threads, self.name)

        if chunks > 1:
            totals = code.arguments.scratch(_TOTALS[element], outer * chunks * inner)

            def add_up_chunks(code: Prelude) -> Launch:
                code.define(TOTALS=code.arguments.writes(totals))
                return walk(code, only_totals=True)

            code.launch_first(add_up_chunks)
            code.define(TOTALS=code.arguments.reads(totals))
        code.define(store=code.store(site, 1))
        return walk(code, only_totals=False)
