"""A product's sizes, what follows from them, and whether they fit. layout.cl explains the terms."""

from typing import NamedTuple

from ....dialects.layout import ceil_div
from .operands import Operands

_MOST_THREADS = 512
_OTHER_REGISTERS = 40
"""Addresses, counters and the like."""
_LONGEST_BATCH = 4
"""Vectors that a thread finishes together."""
_MOST_RAGGED_BYTE_ROWS = 32
"""PTX has wgmma of integers for fewer shapes than that of floats."""


def _slots(rows: int, pieces: int, padding: int) -> int:
    return rows * pieces + (rows // padding if padding else 0)


class Tiling(NamedTuple):
    of: Operands
    rows: int
    columns: int
    row_units: int
    column_units: int
    splits: int
    pieces: int
    steps: int = 1
    buffers: int = 2
    parts: int = 1

    @property
    def sizes(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in self._fields[1:]}

    @property
    def threads(self) -> int:
        return self.of.instruction.lanes * self.row_units * self.column_units * self.splits

    @property
    def group_rows(self) -> int:
        return self.rows * self.row_units

    @property
    def group_columns(self) -> int:
        return self.columns * self.column_units

    @property
    def column_tiles(self) -> int:
        return ceil_div(self.of.gemm.outputs * self.of.matrices, self.group_columns)

    @property
    def phase_tiles(self) -> int:
        return ceil_div(self.of.gemm.rows, self.group_rows) * self.column_tiles

    @property
    def tile_rows(self) -> int:
        """Of one instruction."""
        return self.rows if self.of.tile.is_async else self.of.tile.rows

    @property
    def lane_sums(self) -> int:
        return self.rows * self.columns // self.of.instruction.lanes

    @property
    def step_values(self) -> int:
        return self.pieces * self.of.piece_values

    @property
    def stages(self) -> int:
        """That one work group multiplies."""
        return self.of.steps(self.pieces) // (self.steps * self.parts)

    @property
    def has_taps_innermost(self) -> bool:
        gemm = self.of.gemm
        return gemm.kind == "FORWARD" and gemm.depth % self.step_values == 0

    @property
    def chunk(self) -> int:
        """The weights that a thread fetches at once."""
        if self.of.unpacks:
            return min(128 // self.of.weight_bits, self.step_values)
        return self.of.piece_values

    @property
    def weight_items(self) -> int:
        """Chunks in a step."""
        return self.group_columns * self.step_values // self.chunk

    @property
    def copies_weights(self) -> bool:
        of = self.of
        is_whole_piece = self.chunk * of.weight_bits == 128 and of.weights != "tensor"
        # Scalar products have registers to spare for unpacking, and little local memory.
        return (
            of.has_async_copies and is_whole_piece and (of.instruction.lanes > 1 or not of.unpacks)
        )

    @property
    def input_slots(self) -> int:
        return _slots(self.group_rows, self.pieces, self.of.tile.padding[0])

    def step_slots(self) -> tuple[int, int]:
        """Of a step in the ring, and of one beside it."""
        weights = _slots(self.group_columns, self.pieces, self.of.tile.padding[1])
        if self.of.unpacks and self.copies_weights:
            return self.input_slots + self.weight_items, weights
        both = self.input_slots + weights
        return both, both if self.of.splits_floats else 0

    @property
    def first_side_slot(self) -> int:
        return min(self.buffers, self.stages) * self.steps * self.step_slots()[0]

    @property
    def stores_directly(self) -> bool:
        return self.splits == 1 and self.of.matrices == 1 and self.of.tile.run == 4

    @property
    def local_bytes(self) -> int:
        staging = self.first_side_slot + min(2, self.stages) * self.steps * self.step_slots()[1]
        sums = self.splits * self.group_rows * (self.group_columns // 4 + 1)
        return 16 * max(staging, 0 if self.stores_directly else sums)

    @property
    def input_passes(self) -> int:
        return ceil_div(self.group_rows * self.pieces, self.threads)

    @property
    def registers(self) -> int:
        """Of a thread, roughly."""
        of = self.of
        sums = self.lane_sums * (2 if of.keeps_totals else 1)
        if of.has_offsets:
            sums += self.lane_sums * of.tile.columns // self.columns
        origins = 3 * self.input_passes
        if of.tile.is_async:
            return sums + origins + _OTHER_REGISTERS
        input_loads, weight_loads = of.tile.loads
        fragments = input_loads + weight_loads * self.columns // of.tile.columns
        held = 0 if of.may_copy_inputs else self.input_passes
        held += 0 if self.copies_weights else ceil_div(self.weight_items, self.threads)
        return sums + origins + 4 * (fragments + self.steps * held) + _OTHER_REGISTERS

    @property
    def vectors(self) -> int:
        """That each thread finishes."""
        return ceil_div(self.group_rows * self.group_columns, 4 * self.of.matrices * self.threads)

    @property
    def batch(self) -> int:
        if self.stores_directly:
            return self.vectors
        return ceil_div(self.vectors, ceil_div(self.vectors, _LONGEST_BATCH))

    def misfit(self) -> str | None:
        return self._unfit_threads() or self._unfit_depth() or self.of.gemm.misaligned(4, 4)

    def _unfit_threads(self) -> str | None:
        of = self.of
        if self.threads > _MOST_THREADS:
            return f"it has more than {_MOST_THREADS} threads"
        if self.threads * min(self.registers, 255) > of.site.target.device.registers:
            return "its tiles need more registers than a compute unit has"
        if of.bytes and of.tile.is_async and self.rows > _MOST_RAGGED_BYTE_ROWS and self.rows % 16:
            return f"above {_MOST_RAGGED_BYTE_ROWS} rows, bytes need a multiple of 16"
        if self.threads < self.pieces:
            return "a step has more pieces than there are threads to fetch them"
        matrix_columns = self.group_columns // of.matrices
        is_shared_evenly = matrix_columns % 4 == 0 and self.threads % (matrix_columns // 4) == 0
        if not self.stores_directly and not is_shared_evenly:
            return "its threads can't share the columns evenly"
        if matrix_columns % (1 << len(of.tile.column_bits)):
            return "each matrix of a gated layer needs whole tiles"
        return None

    def _unfit_depth(self) -> str | None:
        of = self.of
        if self.pieces % (self.splits * of.tile.pieces):
            return "its splits can't share a step's pieces"
        together = self.steps * self.parts
        if of.steps(self.pieces) % together or (together > 1 and of.gemm.kind == "TRANSPOSED"):
            return "steps times parts must divide the steps of each sum"
        if self.parts > 1 and of.gemm.phases > 1:
            return "only a single product can be summed in parts"
        if of.stored and (of.gemm.depth % self.step_values or self.chunk * of.weight_bits < 32):
            return "a step must be whole words of the weights, and their rows whole steps"
        return None
