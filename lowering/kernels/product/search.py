"""The tilings that are worth the cost model's time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from ....dialects.layout import ceil_div, power_of_two
from .operands import Operands
from .tiling import Tiling

Ranges = Mapping[str, Sequence[int]]

_FEW_SUMS = 8
"""In a lane. Tiles this small are the last way to keep a device busy with a small product."""
_DEEP_PIPELINE = 4
"""Steps on their way, that hide the memory's latency where no other work group can."""
_MOST_SHARED_BUFFERS = 4
"""With more, too few work groups fit on a compute unit."""


def _group_sizes(of: Operands) -> range:
    target = of.site.target
    if of.tile.is_async:
        return range(of.instruction.lanes, target.largest_group + 1)
    largest = min(256, target.largest_group)
    return range(min(128, largest // 2), largest + 1)


def _pieces(of: Operands, ranges: Ranges) -> Sequence[int]:
    """The longest two that the depth can fill."""
    filled = [n for n in ranges["pieces"] if n < 2 * of.steps(1)]
    if of.stored:
        filled = [n for n in filled if of.gemm.depth % (n * of.piece_values) == 0]
    return filled[-2:] or ranges["pieces"][:1]


def _shapes(of: Operands, ranges: Ranges) -> Iterator[tuple[Tiling, bool]]:
    """Tilings that keep the device busy, and whether each has a compute unit to itself."""
    units = of.site.target.device.compute_units
    lanes = of.instruction.lanes
    most_rows = of.gemm.rows + max(of.tile.rows, 8)
    most_columns = of.gemm.outputs * of.matrices + max(of.tile.columns, 16)
    downs = [n for n in product(ranges["rows"], ranges["row_units"]) if n[0] * n[1] < most_rows]
    acrosses = [
        n for n in product(ranges["columns"], ranges["column_units"]) if n[0] * n[1] < most_columns
    ]
    group_sizes = _group_sizes(of)
    many_sums = 24 if of.tile.is_async else 16
    for (rows, row_units), (columns, column_units) in product(downs, acrosses):
        # An outer product reads least for each sum when it is about square.
        if not of.tile.is_async and rows > 2 * columns:
            continue
        for splits in ranges["splits"]:
            threads = lanes * row_units * column_units * splits
            if threads not in group_sizes:
                continue
            shape = Tiling(of, rows, columns, row_units, column_units, splits, pieces=1)
            tiles = shape.phase_tiles * of.gemm.phases
            if (
                tiles > units
                and splits == 1
                and (shape.lane_sums >= many_sums or tiles <= 2 * units)
            ):
                yield shape, False
            for parts in ranges["parts"] if 2 * threads > min(256, group_sizes[-1]) else ():
                is_busy = units // 2 < parts * tiles or (
                    parts == 1 and shape.lane_sums <= _FEW_SUMS
                )
                if is_busy and parts * tiles <= units:
                    yield shape._replace(parts=parts), True


def _pipelines(shape: Tiling, is_alone: bool, ranges: Ranges) -> Iterator[Tiling]:
    of = shape.of
    steps = of.steps(shape.pieces) // shape.parts
    if shape.parts > 1 and steps < 2:
        return
    if not (of.may_copy_inputs or of.tile.is_async):
        # Registers hold only one stage, so more buffers gain nothing.
        yield from (shape._replace(steps=n) for n in (ranges["steps"] if is_alone else (1,)))
        return
    for stage_steps, buffers in product(ranges["steps"], ranges["buffers"]):
        if is_alone:
            is_worthwhile = stage_steps * buffers >= min(_DEEP_PIPELINE, steps)
        else:
            is_worthwhile = stage_steps == 1 and buffers <= _MOST_SHARED_BUFFERS
        if is_worthwhile and buffers <= steps // stage_steps + 1:
            yield shape._replace(steps=stage_steps, buffers=buffers)


def local_room(of: Operands) -> int:
    target = of.site.target
    return target.large_local_bytes if of.instruction.lanes > 1 else target.device.local_bytes


def tilings(of: Operands, ranges: Ranges) -> Iterator[Tiling]:
    room = local_room(of)
    most_registers = of.site.target.device.thread_registers
    all_pieces = _pieces(of, ranges)
    for shape, is_alone in _shapes(of, ranges):
        for pieces in all_pieces[-1:] if is_alone else all_pieces:
            for tiling in _pipelines(shape._replace(pieces=pieces), is_alone, ranges):
                fits = not tiling.misfit() and tiling.registers <= most_registers
                if fits and tiling.local_bytes <= room:
                    yield tiling


def modest_tiling(of: Operands, ranges: Ranges) -> Tiling:
    """One that fits wherever any does."""
    tile = of.tile
    units = max(power_of_two(of.site.target.group_size) // of.instruction.lanes, 1)
    columns = min(tile.columns * of.matrices, ranges["columns"][-1])
    across = min(power_of_two(ceil_div(of.gemm.outputs * of.matrices, columns)), 8, units)
    across = min(across, ranges["column_units"][-1])
    down = min(units // across, power_of_two(of.gemm.rows), ranges["row_units"][-1])
    rows = max(n for n in ranges["rows"] if n <= tile.rows * (8 if tile.is_async else 2))
    options = [
        Tiling(of, rows, columns, row_units, across, splits=1, pieces=pieces)
        for row_units in (down, *(n for n in (16, 8, 4) if n != down))
        for pieces in reversed(ranges["pieces"])
        if pieces <= max(of.steps(1), ranges["pieces"][0])
    ]
    fitting = (each for each in options if not each.misfit() and each.local_bytes <= local_room(of))
    return next(fitting, options[0])
