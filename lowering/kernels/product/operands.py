"""What a site asks the product to multiply, and how its weights reach local memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.fused import members
from ....dialects.layout import ceil_div
from ...codegen.prelude import MAX_RUNTIME_WEIGHTS
from ...codegen.tables import LOWEST_PEAK
from ...instructions import Instruction, Tile
from ...selection.site import Site
from ..bytes import ByteLayer, byte_layer
from ..conv.gemm import Gemm, any_gemm, forward_gemm
from ..project.projection import Projection, is_projection, projection_of

_REPAYS_REPACKING = 50_000_000
"""Operations that take about as long as the launch that repacks runtime weights."""
_WHOLE_HALVES = 2048
"""Halves hold every integer up to this."""


@dataclass(frozen=True)
class Operands:
    site: Site
    gemm: Gemm
    instruction: Instruction
    tile: Tile
    are_halves: bool
    weights: Literal["repacked", "stored", "tensor"]
    stored: Projection | None = None
    input_step: float | None = None
    """Set if the inputs are multiplied as numbers of such steps, which halves hold exactly."""

    @cached_property
    def matrices(self) -> int:
        return len(self.stored.layers) if self.stored else 1

    @cached_property
    def bytes(self) -> ByteLayer | None:
        return byte_layer(self.site) if self.site.multiplies_integers else None

    @cached_property
    def type(self) -> str:
        """Of the values that the instruction multiplies."""
        if self.bytes:
            return "char"
        return "half" if self.are_halves else "float"

    @cached_property
    def total_type(self) -> str:
        return "int" if self.bytes else "float"

    @cached_property
    def piece_values(self) -> int:
        return {"char": 16, "half": 8, "float": 4}[self.type]

    @cached_property
    def has_offsets(self) -> bool:
        """Whether the weights have a zero point, which takes a further column of tiles."""
        return self.bytes is not None and self.bytes.weights_zero != 0

    @cached_property
    def weight_bits(self) -> int:
        """Of each, in the device's memory."""
        if self.stored:
            return self.stored.format.bits
        if self.bytes:
            return 4 if self.bytes.has_nibbles else 8
        return 16 if self.are_halves or self.site.target.halves_layers else 32

    @cached_property
    def unpacks(self) -> bool:
        return self.stored is not None and self.weight_bits * self.piece_values < 128

    @cached_property
    def splits_floats(self) -> bool:
        """Whether it takes three products of TF32, as floats do on a matrix unit."""
        return self.type == "float" and self.instruction.lanes > 1

    @cached_property
    def sums_halves(self) -> bool:
        return self.are_halves and self.tile.sums_in_operand_type

    @cached_property
    def keeps_totals(self) -> bool:
        """Whether each stage's sums start anew, and are then added up in floats."""
        return self.splits_floats or self.sums_halves

    @cached_property
    def scales_late(self) -> bool:
        """Whether each row of stored weights has one scale, which can wait for the row's sum."""
        is_by_row = self.stored is not None and self.stored.format.block % self.gemm.depth == 0
        return is_by_row and self.weight_bits <= 8 and not self.sums_halves

    @cached_property
    def has_async_copies(self) -> bool:
        return self.site.target.instruction("async_copy") is not None

    @cached_property
    def may_copy_inputs(self) -> bool:
        """As far as is known before tensors have their storage."""
        if self.bytes:
            is_stored_so = not self.bytes.input_shift
        else:
            is_stored_so = self.are_halves == self.site.target.stores_half
        return self.has_async_copies and is_stored_so and self.gemm.depth % self.piece_values == 0

    def steps(self, pieces: int) -> int:
        """Of a whole sum."""
        vectors = self.gemm.taps * ceil_div(self.gemm.depth, 4)
        return ceil_div(4 * vectors, pieces * self.piece_values)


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


def _stored_operands(site: Site, instruction: Instruction, tile: Tile, halves: bool) -> Operands:
    stored = projection_of(site)
    gemm = forward_gemm(stored.layers[0])
    sums_floats = not tile.sums_in_operand_type
    suits_halves = _suit_halves(stored, sums_floats)
    of = Operands(site, gemm, instruction, tile, halves and suits_halves, "stored", stored)
    # A layer that must keep the digits of floats loses none if both its factors are small integers.
    has_whole_weights = of.scales_late and not stored.format.has_zero_points
    may_count_steps = not halves and sums_floats and suits_halves and has_whole_weights
    if may_count_steps and (step := _step_of(gemm.input)):
        return replace(of, are_halves=True, input_step=step)
    return of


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
    tile = instruction.tile
    assert tile is not None
    target = site.target
    are_halves = target.computes_half if tile.sums_in_operand_type else target.stores_half
    if is_projection(site):
        return _stored_operands(site, instruction, tile, are_halves)
    if (gemm := site.derived(any_gemm)) is None:
        return None
    if site.multiplies_integers:
        is_packed = isinstance(site.anchor, d.WeightedOp) and not site.has_runtime_weights
        return Operands(site, gemm, instruction, tile, False, "repacked") if is_packed else None
    weights = "tensor" if _reads_tensor(site, gemm, instruction) else "repacked"
    return Operands(site, gemm, instruction, tile, are_halves, weights)
