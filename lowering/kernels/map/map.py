"""The kernel for everything that a reader can compute."""

from ....dialects.layout import ceil_div
from ...codegen.prelude import Prelude
from ...codegen.registry import READERS
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, lanes_for, largest_of


def map_statement(site: Site, lanes: int, code: Prelude) -> str:
    """Computes the site's vector at `p, c`, and stores it."""
    compute = code.reader(site.root, lanes)
    return f"{code.writer(site, lanes)}(p, c, {compute}(p, c))"


class Map(Kernel):
    name = "map"
    TAKES_INTEGERS = True
    SIZES = {"lanes": (1, 4, 8, 16), "span": (1, 4, 16, 64, 256), "threads": GROUP_SIZES}

    def takes(self, site: Site) -> bool:
        return not site.stages and (site.anchor is None or type(site.anchor) in READERS)

    def defaults(self, site: Site) -> Sizes:
        wanted = 4096 // site.bhwc.channels if site.target.is_serial else 1
        items = 4 * site.target.device.compute_units
        span = largest_of(self.SIZES["span"], min(wanted, site.bhwc.rows // items))
        lanes = 1 if site.bhwc.channels == 1 or site.anchor else lanes_for(site)
        return {"lanes": lanes, "span": span, "threads": group_size_for(site)}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        lanes = sizes["lanes"]
        slice_threads = 1 if sizes["threads"] == 1 else site.bhwc.slices(lanes)
        code.define(SLICE_THREADS=slice_threads, STORE_VECTOR=map_statement(site, lanes, code))
        items = ceil_div(site.bhwc.rows, sizes["span"]) * slice_threads
        return self.launch(site, sizes, code, ceil_div(items, sizes["threads"]))
