"""How a stage shares its work among a block's threads, and what the cost model counts for it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ....dialects.layout import ceil_div, round_up
from ...selection.cost import Load, Work
from .stages import Stage

SCRATCH_VECTORS = 1024
"""The most partial sums that a stage keeps in local memory."""
CACHE_BYTES = 176 * 1024
"""Of a compute unit's first-level cache, what a block may fill ahead of its need."""
_MISSES_WITHOUT_PREFETCH = 4
"""For each wait. Weights that nothing has asked for come from memory, not from the shared cache."""
_VECTORS_IN_FLIGHT = 16
"""That a thread's registers hold."""
_LINES_A_VECTOR = 4
"""That a sub-group touches when each lane reads a vector of floats."""
_LONGEST_UNROLLED_STRIP = 72
"""Taps times columns. Unrolled, a longer strip of a depthwise window would spill registers."""
_REDUCTION_UNROLL = 8
_PIXEL_REGISTERS = 11
"""For each pixel of a thread: its place, a vector of inputs and one of sums."""
_OTHER_REGISTERS = 40
"""Weights, addresses and counters."""

# Instructions of one thread.
_WINDOW_GUARD = 8
_ADD_PARTIAL_SUM = 6
_COMBINE_CODE = 48
_STORE_ALONE = 10
_DEPTHWISE_READ = 7
_DEPTHWISE_SETUP = 20
_BYTES_TO_FLOATS = 12


class _Costs(NamedTuple):
    """Instructions of one thread, in a stage of sums."""

    ragged_guard: int
    stage_setup: int
    row_setup: int
    write_partial_sum: int
    # Those of one step, by the bytes of a weight.
    input: Mapping[int, int]
    weights: Mapping[int, int]
    products: Mapping[int, int]


_BY_THREADS = _Costs(
    ragged_guard=3,
    stage_setup=25,
    row_setup=8,
    write_partial_sum=4,
    input={4: 0, 2: 0, 1: 0},
    weights={4: 8, 2: 14, 1: 2},
    products={4: 17, 2: 17, 1: 6},
)
_ON_TENSOR_CORES = _Costs(
    ragged_guard=5,
    stage_setup=30,
    row_setup=10,
    write_partial_sum=6,
    input={4: 18, 2: 6, 1: 2},
    weights={4: 18, 2: 9, 1: 2},
    # A product holds up a sub-group for as long as three instructions.
    products={4: 36, 2: 12, 1: 6},
)


class Schedule(NamedTuple):
    rows: int
    """Pixels that a thread computes together; on the tensor cores, a warp's blocks of 16."""
    splits: int
    """Threads that share one sum."""
    work: Work
    columns: int = 0
    """A warp's blocks of 16 channels on the tensor cores, if it uses them."""
    own_pixels: int = 0
    """Of one thread, in a stage of sums."""
    batch_steps: int = 0
    """The steps whose reads are in flight together."""
    padded_steps: int = 0
    """The steps of all batches of all splits."""
    is_rolled: bool = False
    """Whether a depthwise strip loops over the rows of its window."""


class _Region(NamedTuple):
    """What a stage computes in one work group."""

    stage: Stage
    pixels: int
    slices: int
    threads: int

    def phase(self, items: int, code: float, chain: float, waits: float, lines: float) -> Work:
        """`items` pieces of work between two barriers."""
        passes = ceil_div(items, self.threads)
        subgroups = ceil_div(items, self.stage.subgroup_size)
        return Work(
            code=code,
            barriers=1,
            memory_waits=passes * waits,
            chain=passes * chain,
            issues=subgroups * chain,
            accesses=subgroups * lines,
        )


def even_pieces(size: int, lengths: Iterable[int]) -> list[int]:
    """The shortest lengths that cut `size` into as few pieces as these do."""
    return sorted({ceil_div(size, ceil_div(size, length)) for length in lengths})


def _batches(steps: int, splits: int, longest: float) -> tuple[int, int]:
    """The steps of a batch, and of all that one thread takes. Its batches are alike."""
    own_steps = ceil_div(steps, splits)
    batch = ceil_div(own_steps, ceil_div(own_steps, max(int(longest), 1)))
    return batch, round_up(own_steps, batch)


def _summed(region: _Region, rows: int, splits: int, columns: int = 0) -> Schedule:
    """A convolution or a reduction, with the phase that adds up its splits."""
    stage, pixels, slices, _ = region
    size = stage.weight_bytes
    if columns:
        costs = _ON_TENSOR_CORES
        own = min(2 * rows, ceil_div(pixels, 8))
        vectors_a_step = own * stage.input_size + columns * size / 2
        longest = (_VECTORS_IN_FLIGHT - 2 * rows * columns) / vectors_a_step
        unroll, steps = _batches(ceil_div(stage.steps, 4), splits, longest)
        across = ceil_div(slices, 4 * columns)
        items = stage.subgroup_size * ceil_div(pixels, 16 * rows) * across * splits
        weight_bytes = 16 * 16 * size * steps * splits * across * columns
        weight_lines = 2 * size * columns
        input_lines = _LINES_A_VECTOR * stage.input_size * (3 if stage.ragged else 1)
    else:
        costs = _BY_THREADS
        own = rows
        # A batch may take half of the registers, four to a vector.
        in_flight = min(_VECTORS_IN_FLIGHT, stage.thread_registers // 8)
        unroll, steps = _batches(stage.steps, splits, in_flight / ((4 + rows) * stage.input_size))
        items = ceil_div(pixels, rows) * splits * slices
        weight_bytes = 16 * size * stage.steps * slices
        # A sub-group's threads share a read of the weights, or else one of the input.
        weight_lines = max(min(stage.subgroup_size, slices * splits) / 8, 1) * size
        input_lines = max(_LINES_A_VECTOR / slices, 1) + (2 if stage.ragged else 0)
    vectors = columns or 1
    guard = _WINDOW_GUARD if stage.window != (1, 1) else 0
    guard += costs.ragged_guard if stage.ragged else 0
    step = own * (costs.input[size] + guard) + guard
    step += vectors * (costs.weights[size] + rows * costs.products[size])
    step_lines = weight_lines + own * input_lines
    if stage.kind == "reduce":
        unroll = _REDUCTION_UNROLL
        steps = ceil_div(stage.steps, splits)
        step = stage.finish - _STORE_ALONE
        step_lines = _LINES_A_VECTOR * (stage.finish_reads - 1)
        weight_bytes = 0
    finishes = splits == 1
    finishing = stage.finish if finishes else costs.write_partial_sum
    ending = costs.stage_setup + own * (costs.row_setup + vectors * finishing)
    ending_lines = _LINES_A_VECTOR * own * vectors * (stage.finish_reads if finishes else 1)
    work = region.phase(
        items,
        code=unroll * step + ending,
        chain=steps * step + ending,
        waits=ceil_div(steps, unroll) + finishes,
        lines=steps * step_lines + ending_lines,
    )
    if not finishes:
        chain = _ADD_PARTIAL_SUM * splits + stage.finish
        lines = _LINES_A_VECTOR * (splits + stage.finish_reads)
        code = _COMBINE_CODE + stage.finish
        work = work.plus(region.phase(pixels * slices, code, chain, 1, lines))
    input_bytes = 4 * size * pixels * stage.steps // math.prod(stage.window)
    if stage.has_cold_weights:
        misses = _MISSES_WITHOUT_PREFETCH * work.memory_waits
    elif weight_bytes + input_bytes > CACHE_BYTES:
        misses = work.memory_waits
    else:
        misses = 0
    work = work._replace(bytes=weight_bytes, misses=misses)
    return Schedule(rows, splits, work, columns, own, unroll, steps * splits)


@lru_cache(maxsize=1 << 14)
def _splits(steps: int, idle: int, vectors: int) -> list[int]:
    """Those worth weighing, if there are `idle` times as many threads as one split needs."""
    room = min(idle, SCRATCH_VECTORS // vectors)
    return even_pieces(steps, (1, max(room // 2, 1), max(room, 1)))


def _on_tensor_cores(region: _Region) -> Iterator[Schedule]:
    stage, pixels, slices, threads = region
    shapes = [(1, 1), (2, 1), (1, 2)]
    if stage.weight_bytes <= 2:
        shapes += [(2, 2), (1, 3), (1, 4)]
    for rows, columns in shapes:
        if 16 * (rows - 1) < pixels and 4 * (columns - 1) < slices:
            subgroups = ceil_div(pixels, 16 * rows) * ceil_div(slices, 4 * columns)
            idle = threads // (stage.subgroup_size * subgroups)
            for splits in _splits(ceil_div(stage.steps, 4), idle, pixels * slices):
                yield _summed(region, rows, splits, columns)


def _depthwise(region: _Region, columns: int) -> Schedule:
    """A thread computes a strip of so many columns."""
    stage, pixels, slices, _ = region
    down, across = stage.window
    reads = down * min(columns * across, (columns - 1) * stage.stride + across)
    products = (4 * columns + 1) * stage.steps
    chain = products + _DEPTHWISE_READ * reads + columns * stage.finish + _DEPTHWISE_SETUP
    if stage.weight_bytes == 2:
        chain += 4 * stage.steps + 2 * reads  # Conversions.
    if stage.converts_bytes:
        chain += _BYTES_TO_FLOATS * reads
    lines = _LINES_A_VECTOR * stage.input_size * (reads + columns * stage.finish_reads)
    lines += stage.weight_bytes * stage.steps
    is_rolled = stage.steps * columns > _LONGEST_UNROLLED_STRIP
    waits = 1 + max((reads + stage.steps) / _VECTORS_IN_FLIGHT, down if is_rolled else 0)
    work = region.phase(pixels // columns * slices, chain, chain, waits, lines)
    work = work._replace(bytes=4 * stage.weight_bytes * stage.steps * slices)
    return Schedule(columns, 1, work, is_rolled=is_rolled)


def _schedules(region: _Region, width: int) -> Iterator[Schedule]:
    stage, pixels, slices, threads = region
    most_pixels = min((stage.thread_registers - _OTHER_REGISTERS) // _PIXEL_REGISTERS, 8)
    if stage.kind == "map":
        waits = 1 + stage.finish_reads // 8
        lines = _LINES_A_VECTOR * stage.finish_reads
        work = region.phase(pixels * slices, stage.finish, stage.finish, waits, lines)
        yield Schedule(1, 1, work)
    elif stage.kind == "depthwise":
        yield from (_depthwise(region, n) for n in range(1, most_pixels + 1) if width % n == 0)
    else:
        wanted = (1, 2, 4, 8) if stage.kind == "conv" else (1,)
        for rows in (n for n in even_pieces(pixels, wanted) if n <= most_pixels):
            idle = threads // (ceil_div(pixels, rows) * slices)
            for splits in _splits(stage.steps, idle, pixels * slices):
                yield _summed(region, rows, splits)
        if stage.suits_tensor_cores and threads % stage.subgroup_size == 0:
            yield from _on_tensor_cores(region)


@lru_cache(maxsize=1 << 16)
def schedule(
    stage: Stage, height: int, width: int, slices: int, threads: int, load: Load, rates: Work
) -> Schedule:
    """The quickest way to compute a footprint."""
    options = _schedules(_Region(stage, height * width, slices, threads), width)
    rates = rates.under(load)
    best = min(options, key=lambda option: option.work.microseconds(rates))
    return best._replace(work=best.work.under(load))
