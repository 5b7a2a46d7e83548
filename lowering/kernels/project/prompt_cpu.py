"""Products of many rows with stored weights, as of a prompt, in the shape that a CPU wants."""

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, largest_of
from .cpu import emit_operands
from .projection import ProjectKernel, projection_of

_TILE_ROWS = 6
_UNPACKING_ROWS = 8
"""Unpacking weights takes as long as their products with so many rows."""


def _row_words(site: Site) -> int:
    return projection_of(site).depth * projection_of(site).format.bits // 32


def _panels(site: Site, sizes: Sizes) -> int:
    return ceil_div(site.bhwc.channels * len(site.anchors), sizes["lanes"] * sizes["vectors"])


def _item_rows(site: Site, sizes: Sizes) -> int:
    """Fewer share the work better between cores, but each item unpacks its panel again."""

    def time(rows: int) -> int:
        items = _panels(site, sizes) * ceil_div(site.bhwc.rows, rows)
        return ceil_div(items, site.target.device.compute_units) * (rows + _UNPACKING_ROWS)

    # The sums take no more room than the weights.
    return min(range(_TILE_ROWS, sizes["segment"], _TILE_ROWS), key=time)


class ProjectPromptCpu(ProjectKernel):
    name = "project_prompt_cpu"
    SIZES = {"lanes": (4, 8, 16), "vectors": (2, 4), "segment": (16, 64, 128, 256, 512, 1024)}
    IS_OUTLINED = True

    def defaults(self, site: Site) -> Sizes:
        device = site.target.device
        lanes = largest_of(self.SIZES["lanes"], min(device.lanes, _row_words(site)))
        # The sums get three quarters of the registers, of which AVX-512 has twice as many.
        vectors = 4 if device.lanes == 16 else 2
        room = device.local_bytes // 2 // (4 * lanes * vectors)
        return {
            "lanes": lanes,
            "vectors": vectors,
            "segment": largest_of(self.SIZES["segment"], room),
        }

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if _row_words(site) < sizes["lanes"]:
            return "a row of its weights is shorter than a vector"
        return f"it needs {_TILE_ROWS} rows" if site.bhwc.rows < _TILE_ROWS else None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        vector = f"float{sizes['lanes']}"
        return [
            local_array(vector, "panel", sizes["segment"], sizes["vectors"]),
            local_array(vector, "totals", _item_rows(site, sizes), sizes["vectors"]),
        ]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection = projection_of(site)
        lanes = sizes["lanes"]
        item_rows = _item_rows(site, sizes)
        row_items = ceil_div(projection.rows, item_rows)
        emit_operands(site, code, projection.longest_chunk(sizes["segment"]))
        code.define(input=code.reader(projection.input, 1), store=code.store(site, lanes))
        code.define(TILE_ROWS=_TILE_ROWS, ITEM_ROWS=item_rows, ROW_ITEMS=row_items)
        code.define(STORED_TYPE=f"float{lanes * len(site.anchors)}")
        return self.launch(site, sizes, code, row_items * _panels(site, sizes))
