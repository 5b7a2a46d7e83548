"""Products with stored weights in the shape that a CPU wants: dot products of wide vectors."""

from typing import ClassVar

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from ..teams import include_teams
from .projection import Projection, ProjectKernel, projection_of

_TILE = 4
"""Outputs at a time: one vector of the store."""
_ITEMS_A_CORE = 2
"""Cores start at different times, but every item copies its rows of the input again."""
_CACHED_BYTES = 256 << 10
"""Of weights, which stay in a core's own cache while the tiles of rows pass."""


def _chunk(projection: Projection, lanes: int) -> int:
    return lanes * max(8 // projection.format.bits, 1)


def _fits(projection: Projection, lanes: int) -> bool:
    return projection.longest_chunk(_chunk(projection, lanes)) == _chunk(projection, lanes)


class ProjectCpu(ProjectKernel):
    name = "project_cpu"
    IS_OUTLINED = True
    SIZES: ClassVar = {"lanes": (4, 8, 16), "rows": (1, 2, 3, 4, 6)}

    def threads(self, sizes: Sizes) -> int:
        return 1

    def store_lanes(self, site: Site, sizes: Sizes) -> int:
        return _TILE

    def defaults(self, site: Site) -> Sizes:
        projection, target = projection_of(site), site.target
        lanes = max(
            (n for n in (8, 16) if n <= target.device.lanes and _fits(projection, n)), default=4
        )
        sums = (24 if target.device.lanes == 16 else 12) // (_TILE * len(projection.layers))
        most = max(
            min(sums, projection.rows, target.device.local_bytes // (4 * projection.depth)), 1
        )
        return {"lanes": lanes, "rows": max(n for n in self.SIZES["rows"] if n <= most)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        fits = _fits(projection_of(site), sizes["lanes"])
        return None if fits else "its vectors would straddle rows or blocks of the weights"

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        projection = projection_of(site)
        lanes = sizes["lanes"]
        chunk = _chunk(projection, lanes)
        shape = (projection.depth // chunk, chunk // lanes, sizes["rows"])
        return [local_array(f"float{lanes}", "held", *shape)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection, lanes, rows = projection_of(site), sizes["lanes"], sizes["rows"]
        row_items = ceil_div(projection.rows, rows)
        items = ceil_div(_ITEMS_A_CORE * site.target.device.compute_units, row_items)
        if row_items > 1:
            size = (
                len(projection.layers)
                * projection.outputs
                * projection.depth
                * projection.format.bits
                // 8
            )
            items = max(items, ceil_div(size, _CACHED_BYTES))
        outputs = round_up(ceil_div(projection.outputs, items), _TILE)
        projection.emit(site, code, _chunk(projection, lanes), serial=True)
        include_teams(code, 1)
        code.include(cl_file("kernels/cpu_prefetch"))
        code.define(
            LANES=lanes, TILE=_TILE, TILE_ROWS=rows, ROW_ITEMS=row_items, ITEM_OUTPUTS=outputs
        )
        code.define(total=f"total{lanes}")
        code.define(input=code.reader(projection.input, 4), store=code.store(site, _TILE))
        groups = (row_items * ceil_div(projection.outputs, outputs), 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/project/cpu"), groups, 1, local_arrays=arrays)
