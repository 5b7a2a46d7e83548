"""Products with stored weights in the shape that a CPU wants: dot products of wide vectors."""

from abc import ABC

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
ITEMS_A_CORE = 2
"""Cores start at different times, but every item copies its rows of the input again."""
_CACHED_BYTES = 256 << 10
"""Of weights, which stay in a core's own cache while the tiles of rows pass."""


def chunk_of(projection: Projection, lanes: int) -> int:
    return lanes * max(8 // projection.format.bits, 1)


def _fits(projection: Projection, lanes: int) -> bool:
    return projection.longest_chunk(chunk_of(projection, lanes)) == chunk_of(projection, lanes)


def widest_lanes(site: Site) -> int:
    fitting = (n for n in (8, 16) if _fits(projection_of(site), n))
    return max((n for n in fitting if n <= site.target.device.lanes), default=4)


class CpuProjectKernel(ProjectKernel, ABC):
    STORE_LANES = _TILE
    IS_OUTLINED = True

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        fits = _fits(projection_of(site), sizes["lanes"])
        return None if fits else "its vectors would straddle rows or blocks of the weights"

    def emit_operands(self, site: Site, lanes: int, code: Prelude) -> None:
        projection = projection_of(site)
        projection.emit(site, code, chunk_of(projection, lanes), serial=True)
        code.include(cl_file("kernels/cpu_prefetch"))
        code.include(cl_file("kernels/project/cpu_weights"))
        code.define(LANES=lanes)
        code.define(input=code.reader(projection.input, 4), store=code.store(site, _TILE))


class ProjectCpu(CpuProjectKernel):
    name = "project_cpu"
    SIZES = {"lanes": (4, 8, 16), "rows": (1, 2, 3, 4, 6)}

    def defaults(self, site: Site) -> Sizes:
        projection, device = projection_of(site), site.target.device
        registers = 32 if device.lanes == 16 else 16
        # The sums get three quarters of them, or half where scales need some too.
        sums = registers // 2 if projection.has_block_scales else registers * 3 // 4
        fitting = min(
            sums // (_TILE * len(projection.layers)), device.local_bytes // (4 * projection.depth)
        )
        most = max(min(fitting, projection.rows), 1)
        rows = max(n for n in self.SIZES["rows"] if n <= most)
        return {"lanes": widest_lanes(site), "rows": rows}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        projection = projection_of(site)
        lanes = sizes["lanes"]
        chunk = chunk_of(projection, lanes)
        shape = (projection.depth // chunk, chunk // lanes, sizes["rows"])
        return [local_array(f"float{lanes}", "held", *shape)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection, lanes, rows = projection_of(site), sizes["lanes"], sizes["rows"]
        row_items = ceil_div(projection.rows, rows)
        items = ceil_div(ITEMS_A_CORE * site.target.device.compute_units, row_items)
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
        self.emit_operands(site, lanes, code)
        include_teams(code, 1)
        code.define(TILE=_TILE, TILE_ROWS=rows, ROW_ITEMS=row_items, ITEM_OUTPUTS=outputs)
        code.define(total=f"total{lanes}")
        groups = (row_items * ceil_div(projection.outputs, outputs), 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/project/cpu"), groups, 1, local_arrays=arrays)
