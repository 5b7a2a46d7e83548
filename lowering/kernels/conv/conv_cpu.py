"""Convolutions and matrix products in the shape that a CPU wants."""

from typing import NamedTuple

import numpy as np

from ....dialects.layout import ceil_div
from ....dialects.tensors import Array
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import cl_file, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, lanes_for
from ..bytes import ByteLayer, byte_layer, holds_words, word_of
from ..packing import panels
from .gemm import Gemm, GemmKernel, gemm_of

_CACHED_FLOATS = 32768
"""What fits in half of a small second-level cache."""
_FETCHED_WEIGHTS = 32768
"""Fewer arrive too soon to be worth an instruction in the inner loop."""
_CYCLES_TO_PLACE = 12
"""The divisions that find a row's pixel, and the guards on it."""
_ROWS_TO_SHARE_BYTES = 4
"""With fewer to each vector of weights, the second-level cache can't feed products of bytes."""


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


def _emit_floats(gemm: Gemm, lanes: int, vectors: int, code: Prelude) -> BufferAccessor:
    def pack(weights: Array) -> Array:
        return panels(gemm.arrange(weights), 1, lanes * vectors)

    source = code.buffer(gemm.input)
    if source and source.element == "float":
        _emit_address(gemm, source, np.zeros(gemm.depth, np.float32), code)
    else:
        code.define(input=code.reader(gemm.input, 1), JOINS_TAPS=False)
    packed = code.packed(gemm.weights, pack, code.target.halves_layers, "global")
    code.define(ELEMENT_TYPE="float", SUMS=vector("float", lanes), ELEMENT_CHANNELS=1)
    code.define(weights=code.indexed(packed, lanes))
    return packed


def _emit_bytes(layer: ByteLayer, lanes: int, vectors: int, code: Prelude) -> BufferAccessor:
    gemm = layer.gemm
    layer.emit(code, lanes)
    source = code.buffer(gemm.input)
    if source and holds_words(source) and gemm.depth % 4 == 0:
        padding = np.full(gemm.depth // 4, word_of(layer.op.zero_points.data[0]), np.int32)
        _emit_address(gemm, source, padding, code)
    else:
        code.define(input=layer.reader(code), JOINS_TAPS=False)
    packed, weights = layer.weights(code, panels(layer.words(), 1, lanes * vectors), lanes)
    code.define(ELEMENT_TYPE="int", SUMS=vector("int", lanes), ELEMENT_CHANNELS=4, weights=weights)
    return packed


def _emit_address(gemm: Gemm, source: BufferAccessor, padding: Array, code: Prelude) -> None:
    """`padding` stands for one pixel outside the image."""
    row = code.arguments.data(np.tile(padding, gemm.window[1]))
    is_dense = source.pitch == gemm.depth and gemm.dilations[1] == 1
    code.define(INPUT_ADDRESS=f"({source.address})", INPUT_SPACE=source.space, PADDING_ROW=row)
    code.define(JOINS_TAPS=is_dense and gemm.kind == "FORWARD" and gemm.window[1] > 1)


def emit_tile(site: Site, sizes: Sizes, code: Prelude) -> None:
    gemm, lanes, vectors = gemm_of(site), sizes["lanes"], sizes["vectors"]
    gemm.emit(site, code)
    if site.multiplies_integers:
        packed = _emit_bytes(byte_layer(site), lanes, vectors, code)
    else:
        packed = _emit_floats(gemm, lanes, vectors, code)
    code.define(
        WEIGHTS=packed.pointer,
        FETCHES=gemm.taps * gemm.depth * gemm.outputs >= _FETCHED_WEIGHTS,
        LANES=lanes,
        TILE_ROWS=sizes["rows"],
        TILE_VECTORS=vectors,
        IN_LINE=tiling_of(site, sizes).in_line,
        PANELS=ceil_div(gemm.outputs, lanes * vectors),
        BYTES=site.multiplies_integers,
        store=code.store(site, lanes),
    )
    code.include(cl_file("kernels/cpu_prefetch"))
    code.include(cl_file("kernels/conv/lines"))
    code.include(cl_file("kernels/conv/cpu_tile"))


def _registers(site: Site, rows: int, vectors: int) -> int:
    """For a tile's sums, the weights that its rows share, and one input."""
    operands = (vectors if rows > 1 else 0) + 1
    if not site.multiplies_integers:
        return rows * vectors + operands
    offsets = rows + 1 if byte_layer(site).weights_zero else 0
    # Without a product of bytes, each operand is widened into two registers.
    widened = operands if site.target.device.vnni else 2 * operands
    return rows * vectors + offsets + widened + 1


class ConvCpu(GemmKernel):
    name = "conv_cpu"
    IS_OUTLINED = True
    TAKES_INTEGERS = True
    SIZES = {
        "lanes": (4, 8, 16),
        "rows": (1, 2, 3, 4, 5, 6, 8),
        "vectors": (1, 2, 3, 4, 8),
    }

    def defaults(self, site: Site) -> Sizes:
        gemm, lanes = gemm_of(site), lanes_for(site, is_outlined=True)
        lanes = 4 if gemm.misaligned(1, lanes) else lanes

        def cycles(tile: tuple[int, int]) -> float:
            panel_count = ceil_div(gemm.outputs, tile[1] * lanes)
            return panel_count * Tiling.best(gemm, *tile).panel_cycles()

        tiles = [(r, v) for r in self.SIZES["rows"] for v in self.SIZES["vectors"]]
        if site.multiplies_integers and gemm.rows >= _ROWS_TO_SHARE_BYTES:
            tiles = [tile for tile in tiles if tile[0] >= _ROWS_TO_SHARE_BYTES]
        registers = 32 if site.target.device.lanes == 16 else 16
        rows, vectors = min((t for t in tiles if _registers(site, *t) <= registers), key=cycles)
        return {"lanes": lanes, "rows": rows, "vectors": vectors}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if site.multiplies_integers and site.has_runtime_weights:
            return "runtime weights can't be integers"
        return gemm_of(site).misaligned(4 if site.multiplies_integers else 1, sizes["lanes"])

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
