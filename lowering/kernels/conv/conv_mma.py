"""Convolutions and matrix products on NVIDIA's tensor cores, in the half precisions."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from ....dialects.layout import ceil_div, round_up
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.cost import MOST_JOINED_FLOPS, WARP, Work
from ...selection.site import Site
from ..base import Launch, Sizes
from ..packing import padded, panels
from .gemm import GemmKernel, finished_tensors, gemm_of


def _group_tile(sizes: Sizes) -> tuple[int, int, int]:
    """Pixels, output channels, and the depth of a stage."""
    return (
        16 * sizes["rows"] * sizes["row_warps"],
        16 * sizes["columns"] * sizes["column_warps"],
        16 * sizes["steps"] * sizes["splits"],
    )


def _registers(sizes: Sizes) -> int:
    return 8 * sizes["columns"] * (sizes["rows"] + sizes["steps"]) + 48


def _fragments(panel: Array, columns: int) -> Array:
    """From [phases, panels, depth, 16 * columns] to the order of m16n8k16's B fragments.

    Lane `4 * g + t` holds depths `2t, 2t + 1, 2t + 8, 2t + 9` of column `g` in each of a block's
    two halves. Column `g` of half `h` is channel `g // 2 * 4 + h * 2 + g % 2`.
    """
    blocks = panel.reshape(*panel.shape[:2], -1, 2, 4, 2, columns, 4, 2, 2)
    return np.einsum("pnkeftjqhr->pnkjqrfhet", blocks)


class ConvMma(GemmKernel):
    name = "conv_mma"
    SIZES: ClassVar = {
        "rows": (1, 2, 4),
        "columns": (1, 2, 4),
        "row_warps": (1, 2, 4),
        "column_warps": (1, 2, 4),
        "splits": (1, 2, 4, 8),
        "steps": (1, 2, 4),
        "buffers": (2, 3, 4),
    }

    def defaults(self, site: Site) -> Sizes:
        return dict.fromkeys(self.SIZES, 2) | {"splits": 1, "buffers": 3}

    def threads(self, sizes: Sizes) -> int:
        return WARP * sizes["row_warps"] * sizes["column_warps"] * sizes["splits"]

    def candidates(self, site: Site) -> Iterable[Sizes]:
        if not (site.target.ptx and site.target.stores_half):
            return
        gemm = gemm_of(site)
        whole = gemm.taps * round_up(gemm.depth, 4)
        for sizes in super().candidates(site):
            if 128 <= self.threads(sizes) <= 256 and _registers(sizes) <= 255:
                _, channels, depth = _group_tile(sizes)
                stages = ceil_div(whole, depth)
                fills = channels < 2 * round_up(gemm.outputs, 16) and depth < 2 * round_up(
                    whole, 16
                )
                if fills and sizes["buffers"] <= max(stages, 2):
                    yield sizes

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not site.target.stores_half:
            return "tensor cores multiply halves, and this layer computes in f32"
        if not site.target.ptx:
            return "the device has no tensor cores that inline PTX reaches"
        if self.threads(sizes) * _registers(sizes) > 65536:
            return "its tiles need more registers than a compute unit has"
        return gemm_of(site).misaligned(8, 4)

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        rows, channels, depth = _group_tile(sizes)
        partial_sums = 4 * rows * channels * sizes["splits"] if sizes["splits"] > 1 else 0
        return max(2 * sizes["buffers"] * rows * (depth + 8), partial_sums)

    def work(self, site: Site, sizes: Sizes) -> Work:
        gemm, (rows, channels, depth), threads = (
            gemm_of(site),
            _group_tile(sizes),
            self.threads(sizes),
        )
        copies, steps, warps = gemm.depth % 8 == 0, sizes["steps"], threads / WARP
        stages = ceil_div(gemm.taps * round_up(gemm.depth, 4), depth)
        fetches = ceil_div(rows * depth, threads * (8 if copies else 4))
        blocks, reads = sizes["rows"] * sizes["columns"], steps * (sizes["rows"] + sizes["columns"])
        stage = 12 * steps * blocks + reads + (12 if copies else 30) * fetches + 30
        ending = ceil_div(2 * blocks, sizes["splits"]) * (30 + 5 * sizes["splits"]) + 80
        chain = stages * stage + ending
        resident = min(
            65536 // (threads * _registers(sizes)), 200_000 // self.local_bytes(site, sizes)
        )
        groups = ceil_div(gemm.rows, rows) * ceil_div(gemm.outputs, channels) * gemm.phases
        load = site.target.load(groups, threads, resident, site.flops <= MOST_JOINED_FLOPS)
        return Work(
            launches=1,
            code=stage + ending,
            barriers=stages + 2 * (sizes["splits"] > 1),
            memory_waits=stages * (1 + 1 / (sizes["buffers"] - 1)) / 2 + 2,
            misses=stages * (1 + steps * sizes["columns"] / 4),
            chain=chain,
            issues=chain * warps,
            accesses=4 * warps * (stages * (reads + 2 * fetches) + 8 * blocks),
            bytes=2 * stages * depth * (rows + channels),
            results=2 * rows * channels * finished_tensors(site),
        ).under(load)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm, (rows, channels, depth) = gemm_of(site), _group_tile(sizes)
        tiles, source = ceil_div(gemm.outputs, channels), code.buffer(gemm.input)
        copies = (
            gemm.depth % 8 == 0 and source and source.element == "half" and source.is_aligned(8)
        )

        def pack(weights: Array) -> Array:
            whole = padded(gemm.arrange(weights), 1, 1, 1, channels)
            return _fragments(panels(whole, 4, 16 * sizes["columns"], depth), sizes["columns"])

        gemm.emit(site, code)
        code.include(cl_file("kernels/tensor_cores"))
        if copies and source:
            code.define(INPUT_ADDRESS=f"({source.address})")
        else:
            code.define(input=code.half_reader(gemm.input))
        code.define(
            TILE_ROWS=sizes["rows"],
            TILE_COLUMNS=sizes["columns"],
            **{name.upper(): sizes[name] for name in list(self.SIZES)[2:]},
            COPIES=bool(copies),
            CHANNEL_TILES=tiles,
            LOCAL_BYTES=self.local_bytes(site, sizes),
            WEIGHTS=code.packed(gemm.weights, pack, True, "global").pointer,
            store=code.store(site, 4),
        )
        groups = (ceil_div(gemm.rows, rows) * tiles, 1, gemm.phases)
        return Launch(cl_file("kernels/conv/conv_mma"), groups, self.threads(sizes))
