"""The convolution for large layers on GPUs with fast local memory."""

from collections.abc import Iterable
from typing import ClassVar

from ...dialects.tensors import Array
from ..ctext import cl_file
from ..layout import ceil_div, power_of_two
from ..prelude import Prelude
from ..site import Site
from .base import Launch, Sizes
from .cost import WARP, Work
from .gemm import GemmKernel, finished_tensors, gemm_of
from .packing import panels


def _group_tile(sizes: Sizes) -> tuple[int, int]:
    """Pixels and channel vectors."""
    return sizes["rows"] * sizes["row_threads"], sizes["slices"] * sizes["slice_threads"]


class ConvTiled(GemmKernel):
    name = "conv_tiled"
    SIZES: ClassVar = {
        "rows": (1, 2, 4, 8),
        "slices": (1, 2, 3),
        "row_threads": (8, 16, 32, 64),
        "slice_threads": (1, 2, 4, 8, 16),
        "steps": (1, 2, 4, 8),
    }

    def defaults(self, site: Site) -> Sizes:
        across = min(8, power_of_two(gemm_of(site).outputs / 4))
        down = min(64, max(8, power_of_two(site.target.group_size) // across))
        return {"rows": 2, "slices": 1, "row_threads": down, "slice_threads": across, "steps": 2}

    def threads(self, sizes: Sizes) -> int:
        return sizes["row_threads"] * sizes["slice_threads"]

    def candidates(self, site: Site) -> Iterable[Sizes]:
        slices = ceil_div(gemm_of(site).outputs, 4)
        for sizes in super().candidates(site):
            if 64 <= self.threads(sizes) <= 256 and _group_tile(sizes)[1] < 2 * slices:
                yield sizes

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return gemm_of(site).misaligned(4, 4)

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        rows, slices = _group_tile(sizes)
        return 32 * (sizes["steps"] * (rows + 4 * slices) + 8)

    def work(self, site: Site, sizes: Sizes) -> Work:
        gemm, (rows, slices), threads = gemm_of(site), _group_tile(sizes), self.threads(sizes)
        steps, tile = sizes["steps"], sizes["rows"] * sizes["slices"]
        stages = ceil_div(gemm.taps * ceil_div(gemm.depth, 4), steps)
        fetches = ceil_div(rows * steps, threads) + ceil_div(4 * slices * steps, threads)
        reads = steps * (sizes["rows"] + 4 * sizes["slices"])
        stage, ending = 16 * steps * tile + reads + 14 * fetches + 20, 30 * tile + 60
        chain, warps = stages * stage + ending, threads / WARP
        scattered = rows * stages * (1 if gemm.depth % 4 == 0 else 3) + rows * sizes["slices"] * 2
        registers = 4 * (tile + fetches + 4 * sizes["slices"]) + 40
        resident = min(65536 // (threads * registers), 200_000 // self.local_bytes(site, sizes))
        groups = ceil_div(gemm.rows, rows) * ceil_div(gemm.outputs, 4 * slices) * gemm.phases
        return Work(
            launches=1,
            code=stage + ending,
            barriers=stages,
            trips=stages * max(0.0, 1 - stage / 400) + 2,
            chain=chain,
            issues=chain * warps,
            accesses=stages * warps * (2 * reads + 8 * fetches) + scattered,
            bytes=16 * stages * steps * (rows + 4 * slices),
            results=16 * rows * slices * finished_tensors(site),
        ).scaled(groups, resident, site.target.compute_units)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm, (rows, slices) = gemm_of(site), _group_tile(sizes)
        tiles = ceil_div(gemm.outputs, 4 * slices)

        def pack(weights: Array) -> Array:
            return panels(gemm.arrange(weights), 4, 4 * slices, 4 * sizes["steps"])

        gemm.emit(site, code)
        code.define(
            TILE_ROWS=sizes["rows"],
            TILE_SLICES=sizes["slices"],
            ROW_THREADS=sizes["row_threads"],
            SLICE_THREADS=sizes["slice_threads"],
            STEPS=sizes["steps"],
            CHANNEL_TILES=tiles,
            input=code.clean_reader(gemm.input, 4),
            weights=code.weights(gemm.weights, pack, 4),
            store=code.store(site, 4),
        )
        groups = (ceil_div(gemm.rows, rows) * tiles, 1, gemm.phases)
        return Launch(cl_file("kernels/conv_tiled"), groups, self.threads(sizes))
