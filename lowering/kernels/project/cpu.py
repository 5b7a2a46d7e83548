"""Products with stored weights in the shape that a CPU wants: dot products of wide vectors."""

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, largest_of
from .projection import ProjectKernel, projection_of

_TILE = 4
"""Outputs at a time: one vector of the store."""
_ITEMS_A_CORE = 2
"""Cores start at different times, but every item copies its rows of the input again."""
_SHARED_OUTPUTS = 256
"""So few outputs' weights stay cached while several tiles of rows pass."""


def emit_operands(site: Site, code: Prelude, chunk: int) -> None:
    projection_of(site).emit(site, code, chunk, serial=True)
    for name in ("cpu_prefetch", "cpu_vectors", "project/cpu_values"):
        code.include(cl_file(f"kernels/{name}"))


def _chunk(site: Site, lanes: int) -> int:
    """The weights in one vector of bytes, or of floats."""
    return lanes * max(8 // projection_of(site).format.bits, 1)


class ProjectCpu(ProjectKernel):
    name = "project_cpu"
    SIZES = {"lanes": (4, 8, 16), "rows": (1, 2, 3, 4, 6)}
    STORE_LANES = _TILE
    IS_OUTLINED = True
    HAS_TEAMS = True

    def defaults(self, site: Site) -> Sizes:
        projection = projection_of(site)
        device = site.target.device
        lanes = projection.longest_chunk(_chunk(site, device.lanes)) // _chunk(site, 1)
        # The sums get three quarters of the registers, or half where scales need some too.
        sums = (32 if device.lanes == 16 else 16) * (0.5 if projection.has_block_scales else 0.75)
        held = device.local_bytes // (4 * projection.depth)
        rows = min(sums // (_TILE * len(projection.layers)), held, projection.rows)
        return {"lanes": max(lanes, 4), "rows": largest_of(self.SIZES["rows"], rows)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        chunk = _chunk(site, sizes["lanes"])
        fits = projection_of(site).longest_chunk(chunk) == chunk
        return None if fits else "its vectors would straddle rows or blocks of the weights"

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        lanes = sizes["lanes"]
        chunk = _chunk(site, lanes)
        shape = (projection_of(site).depth // chunk, sizes["rows"], chunk // lanes)
        return [local_array(f"float{lanes}", "held", *shape)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection = projection_of(site)
        row_items = ceil_div(projection.rows, sizes["rows"])
        items = ceil_div(_ITEMS_A_CORE * site.target.device.compute_units, row_items)
        outputs = round_up(ceil_div(projection.outputs, items), _TILE)
        if row_items > 1:
            outputs = min(outputs, _SHARED_OUTPUTS)
        emit_operands(site, code, _chunk(site, sizes["lanes"]))
        code.define(input=code.reader(projection.input, 4), store=code.store(site, _TILE))
        code.define(ELEMENT={32: "int", 16: "short"}.get(projection.format.bits, "char"))
        code.define(TILE=_TILE, TILE_ROWS=sizes["rows"], ROW_ITEMS=row_items, ITEM_OUTPUTS=outputs)
        return self.launch(site, sizes, code, row_items * ceil_div(projection.outputs, outputs))
