"""Products of many rows with stored weights, as of a prompt, in the shape that a CPU wants."""

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from .cpu import ITEMS_A_CORE, CpuProjectKernel, chunk_of, widest_lanes
from .projection import projection_of

_COLUMNS = 8
"""Rows of weights at a time. So many sums keep the multipliers busy with one vector of rows."""
_LONGEST_SEGMENT = 256
"""Weights of each column that are unpacked at once. They stay in the first-level cache."""


def repays_unpacking(site: Site) -> bool:
    """Whether its weights are slow to unpack, and its rows fill most of a vector."""
    projection = projection_of(site)
    return projection.has_block_scales and 4 * projection.rows >= 3 * widest_lanes(site)


def _segment(site: Site, lanes: int) -> int:
    """In chunks. A row is a whole number of segments."""
    projection = projection_of(site)
    chunk = chunk_of(projection, lanes)
    lengths = range(1, _LONGEST_SEGMENT // chunk + 1)
    return max(n for n in lengths if projection.depth // chunk % n == 0)


class ProjectPromptCpu(CpuProjectKernel):
    """A work item takes `vectors` times `lanes` rows."""

    name = "project_prompt_cpu"
    SIZES = {"lanes": (4, 8, 16), "vectors": (1, 2, 3)}

    def defaults(self, site: Site) -> Sizes:
        lanes, device = widest_lanes(site), site.target.device
        rows = projection_of(site).rows
        # Sixteen registers hold the sums of only one vector.
        most = 3 if device.lanes == 16 else 1
        tiles = [{"lanes": lanes, "vectors": n} for n in range(1, most + 1)]
        fitting = [tile for tile in tiles if self.local_bytes(site, tile) <= device.local_bytes]

        def cost(tile: Sizes) -> float:
            """Unpacking takes about half as long as the products of one vector."""
            return ceil_div(rows, lanes * tile["vectors"]) * (tile["vectors"] + 0.5)

        return min(fitting, key=cost, default=tiles[0])

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return "it takes no norm" if projection_of(site).norm else super().declines(site, sizes)

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        projection, lanes = projection_of(site), sizes["lanes"]
        vector = f"float{lanes}"
        fields = chunk_of(projection, lanes) // lanes
        return [
            local_array(vector, "held", projection.depth, sizes["vectors"]),
            local_array(vector, "unpacked_weights", _COLUMNS, _segment(site, lanes), fields),
            local_array(vector, "totals", _COLUMNS, sizes["vectors"]),
        ]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection, lanes = projection_of(site), sizes["lanes"]
        row_items = ceil_div(projection.rows, lanes * sizes["vectors"])
        items = ceil_div(ITEMS_A_CORE * site.target.device.compute_units, row_items)
        outputs = round_up(ceil_div(projection.outputs, items), _COLUMNS)
        self.emit_operands(site, lanes, code)
        code.define(VECTORS=sizes["vectors"], COLUMNS=_COLUMNS, SEGMENT=_segment(site, lanes))
        code.define(ROW_ITEMS=row_items, ITEM_OUTPUTS=outputs)
        groups = (row_items * ceil_div(projection.outputs, outputs), 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/project/prompt_cpu"), groups, 1, local_arrays=arrays)
