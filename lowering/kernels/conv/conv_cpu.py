"""Convolutions and matrix products in the shape that a CPU wants."""

from typing import NamedTuple

import numpy as np

from ....dialects.layout import ceil_div
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, lanes_for
from ..bytes import byte_layer, holds_words, word_of
from ..packing import panels
from .gemm import Gemm, GemmKernel, gemm_of

MANY_WEIGHTS = 32768
"""Fewer stay near a core, or arrive too soon to be worth a prefetch in the inner loop."""
_CACHED_FLOATS = 32768
"""What fits in half of a small second-level cache."""
_ITEMS_A_CORE = 8
_CYCLES_TO_PLACE = 12
"""The divisions that find a row's pixel, and the guards on it."""
_ROWS_TO_SHARE = 4
"""With fewer to each vector of weights, the second-level cache can't feed the multipliers."""


class Tiling(NamedTuple):
    """Tiles of `rows` by `vectors`. Those `in_line` never cross the end of a line of the image."""

    gemm: Gemm
    lanes: int
    rows: int
    vectors: int
    in_line: bool

    @classmethod
    def best(cls, gemm: Gemm, sizes: Sizes) -> "Tiling":
        choices = (False, True) if sizes["rows"] <= gemm.row_shape[2] else (False,)
        tile = (sizes["lanes"], sizes["rows"], sizes["vectors"])
        return min((cls(gemm, *tile, each) for each in choices), key=cls.cycles)

    @property
    def sizes(self) -> Sizes:
        return {"lanes": self.lanes, "rows": self.rows, "vectors": self.vectors}

    @property
    def panels(self) -> int:
        return ceil_div(self.gemm.outputs, self.lanes * self.vectors)

    def tiles_of(self, rows: int) -> int:
        line = self.gemm.row_shape[2] if self.in_line else rows
        return rows // line * ceil_div(line, self.rows)

    def tile_cycles(self) -> float:
        """Against all panels."""
        gemm, _, rows, vectors, in_line = self
        # Two multiply-adds or two loads issue in a cycle, and a sum takes five to come round.
        products = max(rows, min(_ROWS_TO_SHARE, gemm.rows)) * vectors
        step = max(products / 2, (rows + vectors) / 2, 5) + 0.25 + rows / 100
        placing = _CYCLES_TO_PLACE * gemm.window[0] * (1 if in_line else rows)
        return self.panels * (gemm.taps * gemm.depth * step + placing)

    def cycles(self) -> float:
        return self.tiles_of(self.gemm.rows) * self.tile_cycles()


def _registers(site: Site, rows: int, vectors: int) -> int:
    """For a tile's sums, the weights that its rows share, and one input."""
    operands = (vectors if rows > 1 else 0) + 1
    if not site.multiplies_integers:
        return rows * vectors + operands
    offsets = rows + 1 if byte_layer(site).weights_zero else 0
    # Without a product of bytes, each operand is widened into two registers.
    widened = operands if site.target.device.vnni else 2 * operands
    return rows * vectors + offsets + widened + 1


def tilings(site: Site) -> list[Tiling]:
    """Those that fit the registers."""
    gemm = gemm_of(site)
    lanes = lanes_for(site, is_outlined=True)
    lanes = 4 if gemm.misaligned(1, lanes) else lanes
    registers = 32 if site.target.device.lanes == 16 else 16
    return [
        Tiling.best(gemm, {"lanes": lanes, "rows": rows, "vectors": vectors})
        for rows in ConvCpu.SIZES["rows"]
        for vectors in ConvCpu.SIZES["vectors"]
        if _registers(site, rows, vectors) <= registers
    ]


def emit_tile(site: Site, sizes: Sizes, code: Prelude) -> None:
    tiling = Tiling.best(gemm_of(site), sizes)
    gemm, lanes, rows, vectors, in_line = tiling
    gemm.emit(site, code)
    source = code.buffer(gemm.input)

    def pack(weights: Array) -> Array:
        return panels(gemm.arrange(weights), 1, lanes * vectors)

    if site.multiplies_integers:
        layer = byte_layer(site)
        layer.emit(code, lanes)
        element = "int"
        is_direct = source and holds_words(source) and gemm.depth % 4 == 0
        padding = np.full(gemm.depth // 4, word_of(layer.input_zero), np.int32)
        packed, weights = layer.weights(code, panels(layer.words(), 1, lanes * vectors), lanes)
    else:
        layer = None
        element = "float"
        is_direct = source and source.element == "float"
        padding = np.zeros(gemm.depth, np.float32)
        packed = code.packed(gemm.weights, pack, code.target.halves_layers, "global")
        weights = code.indexed(packed, lanes)
    if source and is_direct:
        is_dense = source.pitch == gemm.depth and gemm.dilations[1] == 1
        code.define(INPUT_ADDRESS=f"({source.address})", INPUT_SPACE=source.space)
        code.define(PADDING_ROW=code.arguments.data(np.tile(padding, gemm.window[1])))
        code.define(JOINS_TAPS=is_dense and gemm.kind == "FORWARD" and gemm.window[1] > 1)
    else:
        code.define(input=layer.reader(code) if layer else code.reader(gemm.input, 1))
        code.define(JOINS_TAPS=False)
    code.define(BYTES=site.multiplies_integers, ELEMENT_TYPE=element, SUMS=vector(element, lanes))
    code.define(LANES=lanes, TILE_ROWS=rows, TILE_VECTORS=vectors, IN_LINE=in_line)
    code.define(PANELS=tiling.panels, WEIGHTS=packed.pointer, weights=weights)
    code.define(FETCHES=gemm.taps * gemm.depth * gemm.outputs >= MANY_WEIGHTS)
    code.define(store=code.store(site, lanes))
    code.include(cl_file("kernels/cpu_prefetch"))
    code.include(cl_file("kernels/conv/cpu_tile"))


class ConvCpu(GemmKernel):
    name = "conv_cpu"
    IS_OUTLINED = True
    TAKES_INTEGERS = True
    SIZES = {"lanes": (4, 8, 16), "rows": range(1, 9), "vectors": (1, 2, 3, 4, 8)}

    def defaults(self, site: Site) -> Sizes:
        return min(tilings(site), key=Tiling.cycles).sizes

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if site.multiplies_integers and site.has_runtime_weights:
            return "runtime weights can't be integers"
        return gemm_of(site).misaligned(4 if site.multiplies_integers else 1, sizes["lanes"])

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        tiling = Tiling.best(gemm_of(site), sizes)
        gemm, lanes, rows, vectors, _ = tiling
        tiles = tiling.tiles_of(gemm.rows)
        # An item's inputs stay cached while the panels pass, and each core gets several items.
        items = ceil_div(_ITEMS_A_CORE * site.target.device.compute_units, gemm.phases)
        cached = _CACHED_FLOATS // (rows * (gemm.depth + gemm.outputs))
        # Where they can't, an item has at least as many rows as a panel has outputs.
        item_tiles = max(cached, ceil_div(lanes * vectors, rows))
        row_items = ceil_div(
            tiles, min(item_tiles, ceil_div(tiles, ceil_div(items, tiling.panels)))
        )
        item_panels = max(1, min(tiling.panels, tiling.panels * row_items // items))
        panel_items = ceil_div(tiling.panels, item_panels)
        # A core takes neighbouring items. They divide the weights, or the rows if those are more.
        divides_rows = gemm.rows > gemm.taps * gemm.outputs
        groups = (panel_items, row_items) if divides_rows else (row_items, panel_items)
        emit_tile(site, sizes, code)
        code.define(ITEM_TILES=ceil_div(tiles, row_items), ITEM_PANELS=item_panels)
        code.define(ROW_AXIS=divides_rows)
        return Launch(cl_file("kernels/conv/conv_cpu"), (*groups, gemm.phases), 1)
