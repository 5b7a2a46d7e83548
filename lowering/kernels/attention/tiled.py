"""The portable attention for many queries, as of a prompt or an encoder."""

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from ..teams import largest_team
from .heads import AttentionKernel, attention_of, emit_heads, emit_skipped_keys, update_caches_first


def _group_rows(sizes: Sizes) -> int:
    return sizes["threads"] // sizes["team"] * sizes["rows"]


def _groups(site: Site, sizes: Sizes) -> int:
    batch, time, heads, _ = attention_of(site).query_shape
    return batch * heads * ceil_div(time, _group_rows(sizes))


class AttentionTiled(AttentionKernel):
    """A thread scores `rows` queries against `keys` keys."""

    name = "attention_tiled"
    HAS_LARGE_LOCAL = True
    SIZES = {
        "rows": (1, 2, 4),
        "keys": (1, 2, 4),
        "team": (8, 16),
        "threads": (16, 32, 64, 128, 256),
    }

    def defaults(self, site: Site) -> Sizes:
        op = attention_of(site)
        target = site.target
        team = 16 if op.value_shape.depth > 32 else 8
        sizes = {"rows": 4, "keys": 4, "team": team, "threads": max(largest_team(site, 128), 16)}
        while sizes["rows"] > 1 and _groups(site, sizes) < target.device.compute_units:
            sizes["rows"] //= 2
        for name, least in (("keys", 2), ("rows", 2), ("keys", 1), ("rows", 1), ("team", 8)):
            while sizes[name] > least and self.local_bytes(site, sizes) > target.large_local_bytes:
                sizes[name] //= 2
        return sizes

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        op = attention_of(site)
        rows = _group_rows(sizes)
        keys = sizes["team"] * sizes["keys"]
        depth4 = round_up(op.query_shape.depth, 8) // 4
        value_depth4 = round_up(op.value_shape.depth, 8) // 4
        # Odd pitches keep neighbouring rows off each other's banks.
        return [
            local_array("float4", "queries", rows, depth4 + 1),
            local_array("float4", "tile", keys, max(depth4, value_depth4) + 1),
            local_array("float4", "weights", rows, keys // 4 + 1),
            local_array("float4", "parts", rows, sizes["team"] // 4),
        ]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        update_caches_first(site, code)
        emit_heads(site, code)
        emit_skipped_keys(site, code, skips=attention_of(site).visible is not None)
        code.define(TILE_ROWS=sizes["rows"], MY_KEYS=sizes["keys"], store=code.store(site, 4))
        return self.launch(site, sizes, code, _groups(site, sizes))
