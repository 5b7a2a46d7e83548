"""Attention by a sub-group's matrix instruction."""

from collections.abc import Iterable

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ....dialects.transformer import HEAD_AXES, AttendingOp
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...instructions.nvidia import MMA
from ...selection.site import Site
from ..base import Launch, Sizes
from ..teams import include_teams
from .heads import AttentionKernel, attention_of, emit_heads, emit_skipped_keys, update_caches_first

_DEEPEST = 512
"""Bytes of a query. A warp's queries and sums then take up to 192 of a thread's registers."""
_USUAL_WARPS = 4


def _bytes(site: Site) -> int:
    return 2 if site.target.stores_half else 4


def _tile_bytes(site: Site, time: int, depth: int, axes: str) -> int:
    """Its lines run along the tensor's last axis, and each has 16 spare bytes."""
    lines, length = (depth, time) if axes[-1] == "t" else (time, depth)
    return lines * (length * _bytes(site) + 16)


def _most_warps(op: AttendingOp) -> int:
    return 16 if max(op.query_shape.depth, op.value_shape.depth) <= 64 else 8


def _groups(site: Site, warps: int) -> int:
    batch, time, heads, _ = attention_of(site).query_shape
    return batch * heads * ceil_div(time, 16 * warps)


class AttentionMma(AttentionKernel):
    name = "attention_mma"
    SIZES = {"warps": range(1, 9), "keys": (16, 32, 64, 128), "splits": range(1, 17)}
    HAS_LARGE_LOCAL = True

    def threads(self, sizes: Sizes) -> int:
        return MMA.lanes * sizes["warps"] * sizes["splits"]

    def defaults(self, site: Site) -> Sizes:
        """One group for each compute unit if that can be, with splits to keep the unit busy."""
        op = attention_of(site)
        target = site.target
        units = target.device.compute_units
        warps = next((n for n in self.SIZES["warps"] if _groups(site, n) <= units), _USUAL_WARPS)
        most = _most_warps(op) // warps if _groups(site, warps) <= units else 1
        tiles = ceil_div(op.key_shape.time, 32)
        splits = ceil_div(tiles, ceil_div(tiles, max(most, 1)))
        keys = 32 if splits > 1 or _bytes(site) > 2 else 64
        sizes = {"warps": warps, "keys": keys, "splits": splits}
        while sizes["splits"] > 1 and self.local_bytes(site, sizes) > target.large_local_bytes:
            sizes["splits"] -= 1
        for name, least in (("keys", 16), ("warps", 1)):
            while sizes[name] > least and self.local_bytes(site, sizes) > target.large_local_bytes:
                sizes[name] //= 2
        return sizes

    def candidates(self, site: Site) -> Iterable[Sizes]:
        return (s for s in self.all_sizes() if s["splits"].bit_count() == 1 and s["warps"] != 7)

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        op = attention_of(site)
        if not site.target.instruction("mma"):
            return "the device lacks the instruction mma"
        if max(op.query_shape.depth, op.value_shape.depth) > (deepest := _DEEPEST // _bytes(site)):
            return f"its heads are deeper than {deepest}"
        if sizes["warps"] * sizes["splits"] > _most_warps(op):
            return "its warps need more registers than a compute unit has"
        return None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        op = attention_of(site)
        keys = sizes["keys"]
        splits = sizes["splits"]
        rows = 16 * sizes["warps"]
        depth = round_up(op.query_shape.depth, 16)
        value_depth = round_up(op.value_shape.depth, 16)
        key_tile = _tile_bytes(site, keys, depth, op.key_axes.data)
        value_tile = _tile_bytes(site, keys, value_depth, op.value_axes.data)
        first_stage = splits * (key_tile + value_tile)
        second_stage = first_stage if op.key_shape.time > splits * keys else 0
        # The queries pass through the second stage, and the results take the place of both.
        queries = _tile_bytes(site, rows, depth, HEAD_AXES)
        results = 4 * splits * rows * (value_depth + 8)
        size = max(first_stage + max(second_stage, queries), results)
        return [local_array("uint4", "memory", size // 16)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        update_caches_first(site, code)
        include_teams(code, self.threads(sizes))
        emit_heads(site, code, halves=site.target.stores_half)
        emit_skipped_keys(site, code, skips=attention_of(site).visible is not None)
        products = "attention/mma_halves" if site.target.stores_half else "attention/mma_floats"
        for role in ("async_copy", "fast_math", "mma"):
            code.use(role)
        for file in ("split_floats", "attention/mma_tiles", products):
            code.include(cl_file(f"kernels/{file}"))
        code.define(TILE_KEYS=sizes["keys"], store=code.store(site, 4))
        return self.launch(site, sizes, code, _groups(site, sizes["warps"]))
