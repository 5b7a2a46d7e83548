"""The three ways in which weights plug into the product."""

import math

import numpy as np

from .... import dialects as d
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file, float_literal
from ...codegen.prelude import Prelude
from ...codegen.readers.coordinates import broadcast_place
from ...instructions import Tile
from ..packing import panels
from .tiling import Tiling


def _column_in(tile: Tile) -> str:
    """The column of the result that a `row` of the weights in local memory makes."""
    block = 1 << len(tile.column_bits)
    bits = (f" + ((row) >> {bit} & 1) * {1 << to}" for bit, to in enumerate(tile.column_bits))
    return f"((row) / {block} * {block}{''.join(bits)})"


def _column_order(tile: Tile, columns: int) -> Array:
    """The same, for each row."""
    rows = np.arange(columns)
    block = 1 << len(tile.column_bits)
    bits = ((rows >> bit & 1) << to for bit, to in enumerate(tile.column_bits))
    return sum(bits, rows // block * block)


def _in_steps(weights: Array, tiling: Tiling, together: int = 1) -> Array:
    """From [phases, taps, depth, outputs] to [phases, column tiles, steps, rows, values].

    An element may hold several values `together`.
    """
    values = tiling.step_values // together
    columns = tiling.group_columns
    if tiling.has_taps_innermost:
        phases, taps, _, outputs = weights.shape
        by_step = weights.reshape(phases, taps, -1, values, outputs).swapaxes(1, 2)
        weights = by_step.reshape(phases, 1, -1, outputs)
    tiles = panels(weights, 4 // together, columns, values)
    steps = tiles.reshape(*tiles.shape[:2], -1, values, columns).swapaxes(3, 4)
    steps = steps[..., _column_order(tiling.of.tile, columns), :]
    if any(tiling.of.tile.padding):
        return steps
    # Each row permutes its pieces, as `PIECE_OF` in layout.cl says.
    rows, slots = np.ogrid[:columns, : tiling.pieces]
    return steps.reshape(*steps.shape[:-1], tiling.pieces, -1)[..., rows, slots ^ rows % 8, :]


def _repacked(tiling: Tiling, code: Prelude) -> None:
    of = tiling.of

    def pack(weights: Array) -> Array:
        return _in_steps(of.gemm.arrange(weights), tiling)

    if of.bytes:
        packed, read = of.bytes.weights(code, _in_steps(of.bytes.words(), tiling, 4), 4)
    else:
        packed = code.packed(of.gemm.weights, pack, of.weight_bits == 16, "global")
        read = code.indexed(packed, 4)
    if of.weight_bits * of.piece_values == 128:
        code.define(WEIGHTS=packed.pointer)
    else:
        code.define(weights=read)


def _tensor(tiling: Tiling, code: Prelude) -> None:
    of = tiling.of
    read = code.half_reader if of.are_halves else code.reader
    assert of.site.anchor is not None
    matrix = broadcast_place(d.shape_of(of.gemm.weights), d.shape_of(of.site.anchor.result))
    code.define(weight=read(of.gemm.weights, 1), WEIGHT_MATRIX=matrix)


def _stored(tiling: Tiling, code: Prelude) -> None:
    of = tiling.of
    assert of.stored is not None
    format = of.stored.format
    of.stored.emit(of.site, code, tiling.chunk)
    unpacks_pairs = (
        of.unpacks
        and of.are_halves
        and code.target.instruction("half_pairs") is not None
        and (of.scales_late or format.half_scales)
        and not format.has_zero_points
    )
    if unpacks_pairs:
        code.use("half_pairs")
    code.define(SCALES_LATE=of.scales_late, UNPACKS_PAIRS=unpacks_pairs)
    code.define(INPUT_STEP=float_literal(of.input_step or 1))
    code.define(SHARING_A_SCALE=math.gcd(format.block, tiling.chunk))


def emit_weights(tiling: Tiling, code: Prelude) -> None:
    """Define `load_weight`, and with it `weight_address` or `unpack_weight` where staging.cl needs
    them."""
    of = tiling.of
    code.define(**{"COLUMN_IN(row)": _column_in(of.tile)})
    code.define(UNPACKS=of.unpacks, COPIES_WEIGHTS=tiling.copies_weights)
    is_constant = d.is_constant(of.gemm.weights)
    code.define(EARLY_WEIGHTS=is_constant and tiling.copies_weights and code.is_joinable)
    {"repacked": _repacked, "tensor": _tensor, "stored": _stored}[of.weights](tiling, code)
    code.include(cl_file(f"kernels/product/weights_{of.weights}"))
