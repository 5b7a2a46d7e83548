"""What a site asks the product to multiply, and how its weights reach local memory."""

import math

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.fused import members
from ....dialects.layout import ceil_div
from ...codegen.prelude import MAX_RUNTIME_WEIGHTS
from ...codegen.tables import LOWEST_PEAK
from ...instructions import Instruction
from ...selection.site import Site
from ..bytes import byte_layer
from ..conv.gemm import Gemm, any_gemm, forward_gemm
from ..project.projection import Projection, is_projection, projection_of

_REPAYS_REPACKING = 50_000_000
"""Operations that take about as long as the launch that repacks runtime weights."""
_WHOLE_HALVES = 2048
"""Halves hold every integer up to this."""


class Operands:
    def __init__(self, site: Site, gemm: Gemm, instruction: Instruction) -> None:
        assert instruction.tile is not None
        target = site.target
        self.site = site
        self.gemm = gemm
        self.instruction = instruction
        self.tile = tile = instruction.tile
        self.bytes = byte_layer(site) if site.multiplies_integers else None
        self.stored = projection_of(site) if is_projection(site) else None
        self.matrices = len(self.stored.layers) if self.stored else 1
        self.weights = "stored" if self.stored else "repacked"
        if _reads_tensor(site, gemm, instruction):
            self.weights = "tensor"

        self.are_halves = target.computes_half if tile.sums_in_operand_type else target.stores_half
        self.input_step: float | None = None
        """Set if the inputs are multiplied as numbers of such steps, which halves hold exactly."""
        if self.bytes:
            self.are_halves = False
            self.weight_bits = 4 if self.bytes.has_nibbles else 8
        elif self.stored:
            self.weight_bits = self.stored.format.bits
            self._settle_halves(self.stored)
        else:
            self.weight_bits = 16 if self.are_halves or target.halves_layers else 32
        self.type = "char" if self.bytes else "half" if self.are_halves else "float"
        """Of the values that the instruction multiplies."""
        self.total_type = "int" if self.bytes else "float"
        self.piece_values = {"char": 16, "half": 8, "float": 4}[self.type]
        self.unpacks = self.stored is not None and self.weight_bits * self.piece_values < 128

        self.has_offsets = self.bytes is not None and self.bytes.weights_zero != 0
        """Whether the weights have a zero point, which takes a further column of tiles."""
        self.splits_floats = self.type == "float" and instruction.lanes > 1
        """Whether it takes three products of TF32, as floats do on a matrix unit."""
        self.sums_halves = self.are_halves and tile.sums_in_operand_type
        self.keeps_totals = self.splits_floats or self.sums_halves
        """Whether each stage's sums start anew, and are then added up in floats."""
        self.scales_late = _has_row_scales(self.stored) and not self.sums_halves
        """Whether the scale of each row of stored weights waits for the row's sum."""

        self.has_async_copies = target.instruction("async_copy") is not None
        is_as_stored = self.are_halves == target.stores_half
        if self.bytes:
            is_as_stored = not self.bytes.input_shift
        is_in_pieces = gemm.depth % self.piece_values == 0
        self.may_copy_inputs = self.has_async_copies and is_as_stored and is_in_pieces
        """As far as is known before tensors have their storage."""

    def _settle_halves(self, stored: Projection) -> None:
        sums_floats = not self.tile.sums_in_operand_type
        has_whole_weights = _has_row_scales(stored) and not stored.format.has_zero_points
        if not _suit_halves(stored, sums_floats):
            self.are_halves = False
        elif not self.are_halves and sums_floats and has_whole_weights:
            # A layer that must keep the digits of floats loses none if both factors are integers.
            self.input_step = _step_of(self.gemm.input)
            self.are_halves = self.input_step is not None

    def steps(self, pieces: int) -> int:
        """Of a whole sum."""
        vectors = self.gemm.taps * ceil_div(self.gemm.depth, 4)
        return ceil_div(4 * vectors, pieces * self.piece_values)


def _has_row_scales(stored: Projection | None) -> bool:
    return stored is not None and stored.format.bits <= 8 and not stored.has_block_scales


def _suit_halves(stored: Projection, scales_late: bool) -> bool:
    """Whether weights keep their digits as halves, once any scale of less than a row is applied."""
    format = stored.format
    if format.bits > 16 or stored.depth % 8 or format.block % 8:
        return False
    tables = [table for op in stored.layers if (table := d.quantized_constant(op.weights))]
    if not tables or (scales_late and format.block % stored.depth == 0):
        return True
    largest_value = 2**format.bits if format.has_zero_points else 2 ** (format.bits - 1)
    peaks = [largest_value * table.largest_scale for table in tables]
    is_large_enough = format.half_scales or min(peaks) >= LOWEST_PEAK
    return is_large_enough and max(peaks) <= float(np.finfo(np.float16).max)


def _step_of(value: SSAValue) -> float | None:
    """The scale of a tensor that was dequantised from bytes."""
    op = value.owner
    if isinstance(op, d.FusedOp) and value is op.result:
        op = members(op)[-1]
    if isinstance(op, d.ReshapeOp):
        return _step_of(op.input)
    if not isinstance(op, d.DequantizeOp):
        return None
    limits = np.iinfo(d.dtype_of(op.input).name)
    most_steps = max(abs(end - op.zero_point.data) for end in (limits.min, limits.max))
    return op.scale.value if most_steps <= _WHOLE_HALVES else None


def _reads_tensor(site: Site, gemm: Gemm, instruction: Instruction) -> bool:
    """Whether a matrix product's second operand is better read as it is."""
    if not isinstance(site.anchor, d.MatMulOp):
        return False
    packed = gemm.phases * gemm.depth * gemm.outputs
    if packed > math.prod(d.shape_of(gemm.weights)) or packed > MAX_RUNTIME_WEIGHTS:
        return True
    repays = instruction.lanes > 1 and site.flops >= _REPAYS_REPACKING
    return not (d.is_constant(gemm.weights) or repays)


def operands_of(site: Site, instruction: Instruction) -> Operands | None:
    """None if the site is no matrix product."""
    if is_projection(site):
        return Operands(site, forward_gemm(projection_of(site).layers[0]), instruction)
    gemm = site.derived(any_gemm)
    # Integers are packed when the model is compiled.
    if gemm is None or (site.multiplies_integers and site.has_runtime_weights):
        return None
    return Operands(site, gemm, instruction)
