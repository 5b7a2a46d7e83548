"""Convolutions and matrix products in the shape that a CPU wants."""

from typing import ClassVar, NamedTuple

import numpy as np

from ....dialects.layout import ceil_div
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, lanes_for
from ..packing import panels
from .gemm import Gemm, GemmKernel, gemm_of

_CACHED_FLOATS = 32768
"""What fits in half of a small second-level cache."""
_FETCHED_WEIGHTS = 32768
"""Fewer arrive too soon to be worth an instruction in the inner loop."""
_CYCLES_TO_PLACE = 12
"""The divisions that find a row's pixel, and the guards on it."""


class Tiling(NamedTuple):
    """Tiles of `rows` by `vectors`. Those `in_line` never cross the end of a line of the image."""

    gemm: Gemm
    rows: int
    vectors: int
    in_line: bool

    @classmethod
    def best(cls, gemm: Gemm, rows: int, vectors: int) -> "Tiling":
        choices = (False, True) if rows <= gemm.row_shape[2] else (False,)
        return min((cls(gemm, rows, vectors, each) for each in choices), key=cls.panel_cycles)

    def tiles_of(self, rows: int) -> int:
        line = self.gemm.row_shape[2] if self.in_line else rows
        return rows // line * ceil_div(line, self.rows)

    def panel_cycles(self) -> float:
        gemm, rows, vectors, in_line = self
        # Two multiply-adds or two loads issue in a cycle, and a sum takes five to come round.
        step = max(rows * vectors / 2, (rows + vectors) / 2, 5) + 0.25 + rows / 100
        placing = _CYCLES_TO_PLACE * gemm.window[0] * (1 if in_line else rows)
        return self.tiles_of(gemm.rows) * (gemm.taps * gemm.depth * step + placing)


def tiling_of(site: Site, sizes: Sizes) -> Tiling:
    return Tiling.best(gemm_of(site), sizes["rows"], sizes["vectors"])


def emit_tile(site: Site, sizes: Sizes, code: Prelude) -> None:
    gemm, lanes, vectors = gemm_of(site), sizes["lanes"], sizes["vectors"]

    def pack(weights: Array) -> Array:
        return panels(gemm.arrange(weights), 1, lanes * vectors)

    gemm.emit(site, code)
    source = code.buffer(gemm.input)
    if source and source.element == "float":
        zeros = code.arguments.data(np.zeros(gemm.window[1] * gemm.depth, np.float32))
        is_dense = source.pitch == gemm.depth and gemm.dilations[1] == 1
        code.define(INPUT_ADDRESS=f"({source.address})", INPUT_SPACE=source.space, ZEROS=zeros)
        code.define(JOINS_TAPS=is_dense and gemm.kind == "FORWARD" and gemm.window[1] > 1)
    else:
        code.define(input=code.reader(gemm.input, 1), JOINS_TAPS=False)
    packed = code.packed(gemm.weights, pack, site.target.halves_layers, "global")
    code.define(
        WEIGHTS=packed.pointer,
        FETCHES=gemm.taps * gemm.depth * gemm.outputs >= _FETCHED_WEIGHTS,
        LANES=lanes,
        TILE_ROWS=sizes["rows"],
        TILE_VECTORS=vectors,
        IN_LINE=tiling_of(site, sizes).in_line,
        PANELS=ceil_div(gemm.outputs, lanes * vectors),
        floatn=vector("float", lanes),
        weights=code.indexed(packed, lanes),
        store=code.store(site, lanes),
    )
    code.include(cl_file("kernels/cpu_prefetch"))
    code.include(cl_file("kernels/conv/lines"))
    code.include(cl_file("kernels/conv/cpu_tile"))


class ConvCpu(GemmKernel):
    name = "conv_cpu"
    IS_OUTLINED = True
    SIZES: ClassVar = {
        "lanes": (4, 8, 16),
        "rows": (1, 2, 3, 4, 5, 6, 8),
        "vectors": (1, 2, 3, 4, 8),
    }

    def threads(self, sizes: Sizes) -> int:
        return 1

    def defaults(self, site: Site) -> Sizes:
        gemm, lanes = gemm_of(site), lanes_for(site, is_outlined=True)
        lanes = 4 if gemm.misaligned(1, lanes) else lanes
        registers = 32 if site.target.device.lanes == 16 else 16

        def cycles(tile: tuple[int, int]) -> float:
            panel_count = ceil_div(gemm.outputs, tile[1] * lanes)
            return panel_count * Tiling.best(gemm, *tile).panel_cycles()

        tiles = [(r, v) for r in self.SIZES["rows"] for v in self.SIZES["vectors"]]
        rows, vectors = min(
            (t for t in tiles if t[0] * t[1] + (t[1] if t[0] > 1 else 0) + 1 <= registers),
            key=cycles,
        )
        return {"lanes": lanes, "rows": rows, "vectors": vectors}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return gemm_of(site).misaligned(1, sizes["lanes"])

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm, lanes, rows, vectors = gemm_of(site), sizes["lanes"], sizes["rows"], sizes["vectors"]
        panel_count = ceil_div(gemm.outputs, lanes * vectors)
        tiles = tiling_of(site, sizes).tiles_of(gemm.rows)
        # An item's inputs stay cached while the panels pass, and each core gets several items.
        items = ceil_div(8 * site.target.device.compute_units, gemm.phases)
        cached = _CACHED_FLOATS // (rows * (gemm.depth + gemm.outputs))
        # Where they can't, an item has at least as many rows as a panel has outputs.
        item_tiles = min(max(cached, ceil_div(lanes * vectors, rows)), tiles)
        item_tiles = min(item_tiles, ceil_div(tiles, ceil_div(items, panel_count)))
        row_items = ceil_div(tiles, item_tiles)
        item_tiles = ceil_div(tiles, row_items)
        item_panels = max(1, min(panel_count, panel_count * row_items // items))
        emit_tile(site, sizes, code)
        code.define(ITEM_TILES=item_tiles, ITEM_PANELS=item_panels)
        groups = (row_items * ceil_div(panel_count, item_panels), 1, gemm.phases)
        return Launch(cl_file("kernels/conv/conv_cpu"), groups, 1)
