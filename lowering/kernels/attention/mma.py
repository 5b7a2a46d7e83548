"""Attention on NVIDIA's tensor cores, in the half precisions."""

from collections.abc import Iterable
from typing import ClassVar

from ....dialects.layout import ceil_div, round_up
from ....dialects.transformer import AttendingOp
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.cost import WARP
from ...selection.site import Site
from ..base import Launch, Sizes
from ..teams import include_teams
from .heads import AttentionKernel, attention_of, emit_heads, update_caches_first

_DEEPEST = 256
"""A warp's queries and sums then take 192 of a thread's registers."""
_USUAL_WARPS = 4


def _most_warps(op: AttendingOp) -> int:
    return 16 if max(op.query_shape.depth, op.value_shape.depth) <= 64 else 8


def _groups(site: Site, warps: int) -> int:
    batch, time, heads, _ = attention_of(site).query_shape
    return batch * heads * ceil_div(time, 16 * warps)


class AttentionMma(AttentionKernel):
    name = "attention_mma"
    SIZES: ClassVar = {"warps": range(1, 9), "keys": (16, 32, 64, 128), "splits": range(1, 17)}
    HAS_LARGE_LOCAL: ClassVar[bool] = True

    def threads(self, sizes: Sizes) -> int:
        return WARP * sizes["warps"] * sizes["splits"]

    def defaults(self, site: Site) -> Sizes:
        """One group for each compute unit if that can be, with teams to keep the unit busy."""
        op, target = attention_of(site), site.target
        fitting = (n for n in self.SIZES["warps"] if _groups(site, n) <= target.compute_units)
        warps = next(fitting, _USUAL_WARPS)
        most = _most_warps(op) // warps if _groups(site, warps) <= target.compute_units else 1
        tiles = ceil_div(op.key_shape.time, 32)
        splits = ceil_div(tiles, ceil_div(tiles, max(most, 1)))
        sizes = {"warps": warps, "keys": 32 if splits > 1 else 64, "splits": splits}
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
        if not (site.target.ptx and site.target.stores_half):
            return "it needs halves, and tensor cores that inline PTX reaches"
        if max(op.query_shape.depth, op.value_shape.depth) > _DEEPEST:
            return f"its heads are deeper than {_DEEPEST}"
        if sizes["warps"] * sizes["splits"] > _most_warps(op):
            return "its warps need more registers than a compute unit has"
        return None

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        op, keys = attention_of(site), sizes["keys"]
        depth, value_depth = round_up(op.query_shape.depth, 16), round_up(op.value_shape.depth, 16)
        stage = sum(
            n * (keys + 8) if axes.data[-1] == "t" else keys * (n + 8)
            for n, axes in ((depth, op.key_axes), (value_depth, op.value_axes))
        )
        rows, stages = 16 * sizes["warps"], sizes["splits"] * stage
        second = stages if op.key_shape.time > sizes["splits"] * keys else 0
        results = 4 * sizes["splits"] * rows * (value_depth + 8)
        return max(2 * (stages + max(second, rows * (depth + 8))), results)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        update_caches_first(site, code)
        include_teams(code, self.threads(sizes))
        code.include(cl_file("kernels/tensor_cores"))
        emit_heads(site, code, halves=True)
        code.define(WARPS=sizes["warps"], TILE_KEYS=sizes["keys"], store=code.store(site, 4))
        code.define(SPLITS=sizes["splits"], LOCAL_BYTES=self.local_bytes(site, sizes))
        if self.local_bytes(site, sizes) > site.target.local_bytes:
            code.use_large_local()
        groups = (_groups(site, sizes["warps"]), 1, 1)
        return Launch(cl_file("kernels/attention/mma"), groups, self.threads(sizes))
