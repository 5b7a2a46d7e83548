"""The convolution for large layers on GPUs with fast local memory."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

from ....dialects.layout import ceil_div, power_of_two
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.cost import WARP, Work
from ...selection.site import Site
from ..base import MOST_JOINED_TILED_FLOPS, Launch, Sizes
from ..packing import panels
from .gemm import GemmKernel, finished_tensors, gemm_of


def _group_tile(sizes: Sizes) -> tuple[int, int]:
    """Pixels and channel vectors."""
    return sizes["rows"] * sizes["row_threads"], sizes["slices"] * sizes["slice_threads"]


def _stage_steps(sizes: Sizes) -> int:
    return sizes["steps"] * sizes["splits"]


class ConvTiled(GemmKernel):
    name = "conv_tiled"
    SIZES: ClassVar = {
        "rows": (1, 2, 4, 8),
        "slices": (1, 2, 3),
        "row_threads": (2, 4, 8, 16, 32, 64),
        "slice_threads": (1, 2, 4, 8, 16),
        "steps": (1, 2, 4, 8),
        "splits": (1, 2, 4, 8, 16),
    }

    def defaults(self, site: Site) -> Sizes:
        across = min(8, power_of_two(gemm_of(site).outputs / 4))
        down = min(64, max(8, power_of_two(site.target.group_size) // across))
        threads = {"row_threads": down, "slice_threads": across}
        return {"rows": 2, "slices": 1, **threads, "steps": 2, "splits": 1}

    def is_joinable(self, site: Site) -> bool:
        return site.flops <= MOST_JOINED_TILED_FLOPS

    def threads(self, sizes: Sizes) -> int:
        return sizes["row_threads"] * sizes["slice_threads"] * sizes["splits"]

    @cached_property
    def _sensible(self) -> list[Sizes]:
        def is_sensible(sizes: Sizes) -> bool:
            threads, (rows, slices) = self.threads(sizes), _group_tile(sizes)
            if sizes["splits"] == 1:
                return 64 <= threads <= 256 and sizes["row_threads"] >= 8
            is_full = sizes["rows"] >= 2 and slices >= 2 and 8 <= _stage_steps(sizes) <= 32
            return threads in (128, 256) and is_full and rows * slices >= 32 and rows <= 64

        return list(filter(is_sensible, self.all_sizes()))

    def candidates(self, site: Site) -> Iterable[Sizes]:
        gemm, units = gemm_of(site), site.target.compute_units
        outputs, steps = ceil_div(gemm.outputs, 4), gemm.taps * ceil_div(gemm.depth, 4)
        may_split = gemm.rows * outputs * gemm.phases <= 2048 * units
        for sizes in self._sensible:
            splits_well = sizes["splits"] == 1 or (may_split and _stage_steps(sizes) <= steps)
            if splits_well and _group_tile(sizes)[1] < 2 * outputs:
                yield sizes

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if self.threads(sizes) < _stage_steps(sizes):
            return "a stage has more steps than there are threads to fetch them"
        return gemm_of(site).misaligned(4, 4)

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        rows, slices = _group_tile(sizes)
        steps, splits = _stage_steps(sizes), sizes["splits"]
        stages = 2 * (steps * (rows + 4 * slices) + max(steps, 8))
        return 16 * max(stages, rows * slices * splits * (splits > 1))

    def work(self, site: Site, sizes: Sizes) -> Work:
        gemm, (rows, slices), threads = gemm_of(site), _group_tile(sizes), self.threads(sizes)
        steps, splits, tile = _stage_steps(sizes), sizes["splits"], sizes["rows"] * sizes["slices"]
        stages = ceil_div(gemm.taps * ceil_div(gemm.depth, 4), steps)
        fetches = ceil_div(rows * steps, threads) + ceil_div(4 * slices * steps, threads)
        reads = sizes["steps"] * (sizes["rows"] + 4 * sizes["slices"])
        stage = 16 * sizes["steps"] * tile + reads + 14 * fetches + 20
        ending = ceil_div(tile, splits) * (25 + 5 * splits) + 60
        chain, warps = stages * stage + ending, threads / WARP
        scattered = rows * stages * (1 if gemm.depth % 4 == 0 else 3) + rows * sizes["slices"] * 2
        registers = 4 * (tile + fetches + 4 * sizes["slices"]) + 40
        resident = min(65536 // (threads * registers), 200_000 // self.local_bytes(site, sizes))
        groups = ceil_div(gemm.rows, rows) * ceil_div(gemm.outputs, 4 * slices) * gemm.phases
        load = site.target.load(groups, threads, resident, self.is_joinable(site))
        return Work(
            launches=1,
            code=stage + ending,
            barriers=stages + (splits > 1),
            memory_waits=stages * max(0.0, 1 - stage / 400) + 2,
            chain=chain,
            issues=chain * warps,
            accesses=stages * warps * (2 * reads + 8 * fetches) + scattered,
            bytes=16 * stages * steps * (rows + 4 * slices),
            results=16 * rows * slices * finished_tensors(site),
        ).under(load)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm, (rows, slices) = gemm_of(site), _group_tile(sizes)
        tiles = ceil_div(gemm.outputs, 4 * slices)

        def pack(weights: Array) -> Array:
            return panels(gemm.arrange(weights), 4, 4 * slices, 4 * _stage_steps(sizes))

        gemm.emit(site, code)
        code.define(
            TILE_ROWS=sizes["rows"],
            TILE_SLICES=sizes["slices"],
            ROW_THREADS=sizes["row_threads"],
            SLICE_THREADS=sizes["slice_threads"],
            STEPS=_stage_steps(sizes),
            SPLITS=sizes["splits"],
            LOCAL_BYTES=self.local_bytes(site, sizes),
            CHANNEL_TILES=tiles,
            input=code.clean_reader(gemm.input, 4),
            weights=code.weights(gemm.weights, pack, 4),
            store=code.store(site, 4),
        )
        groups = (ceil_div(gemm.rows, rows) * tiles, 1, gemm.phases)
        return Launch(cl_file("kernels/conv/conv_tiled"), groups, self.threads(sizes))
