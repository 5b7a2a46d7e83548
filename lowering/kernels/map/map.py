"""The kernel for everything that a reader can compute."""

from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...codegen.registry import READERS
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, groups_for, lanes_for


class Map(Kernel):
    name = "map"
    TAKES_INTEGERS = True
    SIZES = {"lanes": (1, 4, 8, 16), "span": (1, 4, 16, 64, 256), "threads": GROUP_SIZES}

    def takes(self, site: Site) -> bool:
        return not site.stages and (site.anchor is None or type(site.anchor) in READERS)

    def defaults(self, site: Site) -> Sizes:
        wanted = 4096 // site.bhwc.channels if site.target.is_serial else 1
        span = max(n for n in self.SIZES["span"] if n <= max(min(wanted, site.bhwc.rows // 8), 1))
        lanes = 1 if site.bhwc.channels == 1 or site.anchor else lanes_for(site)
        return {"lanes": lanes, "span": span, "threads": group_size_for(site)}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        lanes, span, threads = sizes["lanes"], sizes["span"], sizes["threads"]
        slice_threads = 1 if threads == 1 else site.bhwc.slices(lanes)
        code.define(LANES=lanes, SPAN=span, THREADS=threads, SLICE_THREADS=slice_threads)
        code.define(**site.bhwc.defines("DST"))
        code.define(compute=code.reader(site.root, lanes), store=code.writer(site, lanes))
        items = ceil_div(site.bhwc.rows, span) * slice_threads
        return Launch(cl_file("kernels/map/map"), groups_for(items, threads), threads)
