"""Attention for many queries in the shape that a CPU wants."""

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.ctext import cl_file, vector
from ...codegen.expressions import exponential
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from .heads import AttentionKernel, attention_of, emit_heads, emit_skipped_keys, update_caches_first

_TILE_KEYS = 32
_CACHED_BYTES = 256 << 10
"""Of one item's queries and results, which stay in a core's own cache while the keys pass."""


def _block_arrays(site: Site, sizes: Sizes, blocks: int) -> list[LocalArray]:
    op = attention_of(site)
    floatn = vector("float", sizes["lanes"])
    vectors = sizes["vectors"]
    return [
        local_array(floatn, "all_queries", blocks, round_up(op.query_shape.depth, 8), vectors),
        local_array(floatn, "all_mixed", blocks, round_up(op.value_shape.depth, 8), vectors),
        local_array(floatn, "all_highest", blocks, vectors),
        local_array(floatn, "all_totals", blocks, vectors),
    ]


def _tile_arrays(site: Site, sizes: Sizes) -> list[LocalArray]:
    op = attention_of(site)
    return [
        local_array(vector("float", sizes["lanes"]), "scores", _TILE_KEYS, sizes["vectors"]),
        local_array("float", "keys", _TILE_KEYS, round_up(op.query_shape.depth, 8)),
        local_array("float", "values", _TILE_KEYS, round_up(op.value_shape.depth, 8)),
    ]


def _blocks(site: Site, sizes: Sizes) -> int:
    """Of queries in one item. They share each copy of the keys, whose rows lie far apart."""
    (batch, time, heads, _), target = attention_of(site).query_shape, site.target
    tile_bytes = sum(array.nbytes for array in _tile_arrays(site, sizes))
    block_bytes = sum(array.nbytes for array in _block_arrays(site, sizes, 1))
    room = min(_CACHED_BYTES, target.device.local_bytes - tile_bytes)
    count = ceil_div(time, sizes["lanes"] * sizes["vectors"])
    items = max(
        ceil_div(count, max(room // block_bytes, 1)),
        ceil_div(3 * target.device.compute_units, batch * heads),
    )
    return ceil_div(count, items)


class AttentionCpu(AttentionKernel):
    name = "attention_cpu"
    STORE_LANES = 4
    IS_OUTLINED = True
    SIZES = {"lanes": (4, 8, 16), "vectors": (1, 2, 3, 4)}

    def defaults(self, site: Site) -> Sizes:
        lanes, time = site.target.device.lanes, attention_of(site).query_shape.time
        # Four sums for each vector, and the vectors themselves, fill the registers.
        fitting = range(1, 5 if lanes == 16 else 4)
        # A block has costs of its own, of about one more vector.
        vectors = min(fitting, key=lambda n: ceil_div(time, lanes * n) * (n + 1))
        sizes = {"lanes": lanes, "vectors": vectors}
        while (
            sizes["vectors"] > 1 and self.local_bytes(site, sizes) > site.target.device.local_bytes
        ):
            sizes["vectors"] -= 1
        return sizes

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return _block_arrays(site, sizes, _blocks(site, sizes)) + _tile_arrays(site, sizes)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        (batch, time, heads, _), lanes = attention_of(site).query_shape, sizes["lanes"]
        update_caches_first(site, code)
        emit_heads(site, code)
        emit_skipped_keys(site, code, skips=attention_of(site).visible is not None)
        code.define(LANES=lanes, VECTORS=sizes["vectors"], TILE_KEYS=_TILE_KEYS)
        mask = attention_of(site).mask
        code.include(exponential(lanes))
        code.define(expn=f"exp_float{lanes}")
        code.define(MASK_BY_QUERY=mask is not None and d.shape_of(mask)[-2] > 1)
        code.define(floatn=vector("float", lanes), store=code.store(site, 4))
        code.define(BLOCKS=(blocks := _blocks(site, sizes)))
        groups = (batch * heads * ceil_div(time, blocks * lanes * sizes["vectors"]), 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/attention/cpu"), groups, 1, local_arrays=arrays)
