"""Attention for many queries in the shape that a CPU wants."""

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.ctext import cl_file
from ...codegen.expressions import exponential
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from .heads import AttentionKernel, attention_of, emit_heads, emit_skipped_keys, update_caches_first

_CACHED_BYTES = 256 << 10
"""Of one item's queries and results, which stay in a core's own cache while the keys pass."""
_ITEMS_A_CORE = 3


def _arrays(site: Site, sizes: Sizes, blocks: int) -> list[LocalArray]:
    op = attention_of(site)
    vector = f"float{sizes['lanes']}"
    vectors = sizes["vectors"]
    depth = round_up(op.query_shape.depth, max(sizes["lanes"], 8))
    value_depth = round_up(op.value_shape.depth, 8)
    return [
        local_array(vector, "all_queries", blocks, depth, vectors),
        local_array(vector, "all_mixed", blocks, value_depth, vectors),
        local_array(vector, "all_highest", blocks, vectors),
        local_array(vector, "all_totals", blocks, vectors),
        local_array(vector, "scores", sizes["tile_keys"], vectors),
        local_array("float8", "keys", sizes["tile_keys"], depth // 8),
        local_array("float8", "values", sizes["tile_keys"], value_depth // 8),
    ]


def _blocks(site: Site, sizes: Sizes) -> int:
    """Of queries in one item. They share each copy of the keys, whose rows lie far apart."""
    batch, time, heads, _ = attention_of(site).query_shape
    device = site.target.device
    tile_bytes = sum(array.nbytes for array in _arrays(site, sizes, 0))
    block_bytes = sum(array.nbytes for array in _arrays(site, sizes, 1)) - tile_bytes
    room = min(_CACHED_BYTES, device.local_bytes - tile_bytes)
    count = ceil_div(time, sizes["lanes"] * sizes["vectors"])
    items = max(
        ceil_div(count, max(room // block_bytes, 1)),
        ceil_div(_ITEMS_A_CORE * device.compute_units, batch * heads),
    )
    return ceil_div(count, items)


class AttentionCpu(AttentionKernel):
    name = "attention_cpu"
    STORE_LANES = 4
    IS_OUTLINED = True
    SIZES = {"lanes": (4, 8, 16), "vectors": (1, 2, 3, 4), "tile_keys": (64, 32)}

    def defaults(self, site: Site) -> Sizes:
        device = site.target.device
        time = attention_of(site).query_shape.time
        # Four sums for each vector, and the vectors themselves, fill the registers.
        most = 4 if device.lanes == 16 else 3
        tiles = [s for s in self.all_sizes() if s["lanes"] == device.lanes and s["vectors"] <= most]
        fitting = (tile for tile in tiles if self.local_bytes(site, tile) <= device.local_bytes)

        def cost(tile: Sizes) -> int:
            """A block has costs of its own, of about one more vector."""
            return ceil_div(time, device.lanes * tile["vectors"]) * (tile["vectors"] + 1)

        return min(fitting, key=cost, default=tiles[0])

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return _arrays(site, sizes, _blocks(site, sizes))

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = attention_of(site)
        blocks = _blocks(site, sizes)
        batch, time, heads, _ = op.query_shape
        row_items = ceil_div(time, blocks * sizes["lanes"] * sizes["vectors"])
        update_caches_first(site, code)
        emit_heads(site, code)
        emit_skipped_keys(site, code, skips=op.visible is not None)
        code.include(cl_file("kernels/cpu_vectors"))
        code.include(exponential(sizes["lanes"]))
        code.define(MASK_BY_QUERY=op.mask is not None and d.shape_of(op.mask)[-2] > 1)
        code.define(BLOCKS=blocks, ROW_ITEMS=row_items)
        code.define(store=code.store(site, 4))
        return self.launch(site, sizes, code, batch * heads * row_items)
