"""How a stage shares its work among a block's threads, and what the cost model counts for it."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ....dialects.layout import ceil_div, round_up
from ...selection.cost import Load, Work
from .stages import Stage

SCRATCH_VECTORS = 1024
"""The most partial sums that a stage keeps in local memory."""
CACHE_BYTES = 176 * 1024
"""Of a compute unit's first-level cache, what a block may fill ahead of its need."""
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
_RAGGED_GUARD = 3
_RAGGED_GUARD_ON_TENSOR_CORES = 5
_ROW_OF_PRODUCTS = 17
_ROW_OF_DOTS = 6
_WEIGHTS = {4: 8, 2: 14, 1: 2}
"""By the bytes of one."""
_STAGE_SETUP = 25
_STAGE_SETUP_ON_TENSOR_CORES = 30
_ROW_SETUP = 8
_ROW_SETUP_ON_TENSOR_CORES = 10
_WRITE_PARTIAL_SUM = 4
_WRITE_PARTIAL_SUM_OF_TENSOR_CORES = 6
_ADD_PARTIAL_SUM = 6
_COMBINE_CODE = 48
_STORE_ALONE = 10
_DEPTHWISE_READ = 7
_DEPTHWISE_SETUP = 20
_BYTES_TO_FLOATS = 12


class _TensorCoreCosts(NamedTuple):
    """Instructions in one step. A product holds up a sub-group for as long as three."""

    input: int
    weights: int
    products: int


_ON_TENSOR_CORES = {
    4: _TensorCoreCosts(input=18, weights=18, products=36),
    2: _TensorCoreCosts(input=6, weights=9, products=12),
    1: _TensorCoreCosts(input=2, weights=2, products=6),
}
"""By the bytes of a weight."""


class Schedule(NamedTuple):
    rows: int
    """Pixels that a thread computes together; on the tensor cores, a warp's blocks of 16."""
    splits: int
    """Threads that share one sum."""
    work: Work
    columns: int = 0
    """A warp's blocks of 16 channels on the tensor cores, if it uses them."""


def is_rolled(stage: Stage, columns: int) -> bool:
    return stage.steps * columns > _LONGEST_UNROLLED_STRIP


def own_pixels(rows: int, pixels: int) -> int:
    """Those of one lane, in a warp's blocks on the tensor cores."""
    return min(2 * rows, ceil_div(pixels, 8))


def _size_of_input(stage: Stage) -> float:
    """Of four channels in registers or in local memory, in vectors."""
    return 0.25 if stage.has_bytes else 1


def batches(stage: Stage, pixels: int, rows: int, splits: int, columns: int) -> tuple[int, int]:
    """The steps whose reads are in flight together, and the steps of all batches of all splits.

    A batch is as long as the registers allow, and all are alike.
    """
    input_vectors = _size_of_input(stage)
    if columns:
        steps = ceil_div(stage.steps, 4)
        vectors_a_step = own_pixels(rows, pixels) * input_vectors + columns * stage.weight_bytes / 2
        longest = max(int((_VECTORS_IN_FLIGHT - 2 * rows * columns) / vectors_a_step), 1)
    else:
        steps = stage.steps
        # They may take half of the registers, four to a vector.
        in_flight = min(_VECTORS_IN_FLIGHT, stage.thread_registers // 8)
        longest = max(int(in_flight / ((4 + rows) * input_vectors)), 1)
    own_steps = ceil_div(steps, splits)
    batch = ceil_div(own_steps, ceil_div(own_steps, longest))
    return batch, round_up(steps, batch * splits)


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

    def completed(self, work: Work, splits: int, weight_bytes: int) -> Work:
        """With the phase that adds up the splits, and with the weights' traffic."""
        stage = self.stage
        if splits > 1:
            chain = _ADD_PARTIAL_SUM * splits + stage.finish
            lines = _LINES_A_VECTOR * (splits + stage.finish_reads)
            vectors = self.pixels * self.slices
            work = work.plus(self.phase(vectors, _COMBINE_CODE + stage.finish, chain, 1, lines))
        input_bytes = 4 * stage.weight_bytes * self.pixels * stage.steps // math.prod(stage.window)
        is_cached = weight_bytes + input_bytes <= CACHE_BYTES
        return work._replace(bytes=weight_bytes, misses=0 if is_cached else work.memory_waits)


def _guard(stage: Stage, ragged_guard: int) -> int:
    return (_WINDOW_GUARD if stage.window != (1, 1) else 0) + (ragged_guard if stage.ragged else 0)


def _summed(region: _Region, rows: int, splits: int) -> Work:
    stage, pixels, slices, _ = region
    steps = ceil_div(stage.steps, splits)
    if stage.kind == "conv":
        guard = _guard(stage, _RAGGED_GUARD)
        products = _ROW_OF_DOTS if stage.has_bytes else _ROW_OF_PRODUCTS
        step = rows * (products + guard) + _WEIGHTS[stage.weight_bytes] + guard
        unroll, _ = batches(stage, pixels, rows, splits, 0)
        steps = round_up(steps, unroll)
        # A sub-group's threads share a read of the weights, or else one of the input.
        weight_lines = max(min(stage.subgroup_size, slices * splits) / 8, 1) * stage.weight_bytes
        input_lines = max(_LINES_A_VECTOR / slices, 1) + (2 if stage.ragged else 0)
        step_lines = weight_lines + rows * input_lines
        weight_bytes = 16 * stage.weight_bytes * stage.steps * slices
    else:
        step = stage.finish - _STORE_ALONE
        unroll = _REDUCTION_UNROLL
        step_lines = _LINES_A_VECTOR * (stage.finish_reads - 1)
        weight_bytes = 0
    finishes = splits == 1
    ending = _STAGE_SETUP + rows * (_ROW_SETUP + (stage.finish if finishes else _WRITE_PARTIAL_SUM))
    work = region.phase(
        items=ceil_div(pixels, rows) * splits * slices,
        code=unroll * step + ending,
        chain=steps * step + ending,
        waits=ceil_div(steps, unroll) + finishes,
        lines=steps * step_lines + _LINES_A_VECTOR * rows * (stage.finish_reads if finishes else 1),
    )
    return region.completed(work, splits, weight_bytes)


def _multiplied(region: _Region, rows: int, splits: int, columns: int) -> Work:
    """On the tensor cores."""
    stage, pixels, slices, _ = region
    unroll, padded_steps = batches(stage, pixels, rows, splits, columns)
    steps = padded_steps // splits
    own = own_pixels(rows, pixels)
    across = ceil_div(slices, 4 * columns)
    guard = _guard(stage, _RAGGED_GUARD_ON_TENSOR_CORES)
    costs = _ON_TENSOR_CORES[stage.weight_bytes]
    step = own * (costs.input + guard) + columns * (costs.weights + rows * costs.products) + guard
    finishes = splits == 1
    finishing = stage.finish if finishes else _WRITE_PARTIAL_SUM_OF_TENSOR_CORES
    ending = _STAGE_SETUP_ON_TENSOR_CORES + own * (_ROW_SETUP_ON_TENSOR_CORES + columns * finishing)
    input_lines = _LINES_A_VECTOR * _size_of_input(stage) * (3 if stage.ragged else 1)
    step_lines = 2 * stage.weight_bytes * columns + own * input_lines
    ending_lines = _LINES_A_VECTOR * own * columns * (stage.finish_reads if finishes else 1)
    work = region.phase(
        items=stage.subgroup_size * ceil_div(pixels, 16 * rows) * across * splits,
        code=unroll * step + ending,
        chain=steps * step + ending,
        waits=steps // unroll + finishes,
        lines=steps * step_lines + ending_lines,
    )
    block_bytes = 16 * 16 * stage.weight_bytes
    return region.completed(work, splits, block_bytes * padded_steps * across * columns)


def _splits(steps: int, idle: int, vectors: int) -> set[int]:
    """Those worth weighing, if there are `idle` times as many threads as one split needs."""
    room = min(idle, SCRATCH_VECTORS // vectors)
    return {ceil_div(steps, ceil_div(steps, n)) for n in (1, max(room // 2, 1), max(room, 1))}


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
                yield Schedule(rows, splits, _multiplied(region, rows, splits, columns), columns)


def _depthwise(region: _Region, columns: int) -> Work:
    """A thread computes a strip of so many columns."""
    stage, pixels, slices, _ = region
    down, across = stage.window
    reads = down * min(columns * across, (columns - 1) * stage.stride + across)
    products = (4 * columns + 1) * stage.steps
    chain = products + _DEPTHWISE_READ * reads + columns * stage.finish + _DEPTHWISE_SETUP
    if stage.weight_bytes == 2:
        conversions = 4 * stage.steps + 2 * reads
        chain += conversions
    if stage.converts_bytes:
        chain += _BYTES_TO_FLOATS * reads
    lines = _LINES_A_VECTOR * _size_of_input(stage) * (reads + columns * stage.finish_reads)
    lines += stage.weight_bytes * stage.steps
    rolled_waits = down if is_rolled(stage, columns) else 0
    waits = 1 + max((reads + stage.steps) / _VECTORS_IN_FLIGHT, rolled_waits)
    work = region.phase(pixels // columns * slices, chain, chain, waits, lines)
    return work._replace(bytes=4 * stage.weight_bytes * stage.steps * slices)


def _schedules(region: _Region, width: int) -> Iterator[Schedule]:
    stage, pixels, slices, threads = region
    most_pixels = min((stage.thread_registers - _OTHER_REGISTERS) // _PIXEL_REGISTERS, 8)
    if stage.kind == "map":
        waits = 1 + stage.finish_reads // 8
        lines = _LINES_A_VECTOR * stage.finish_reads
        yield Schedule(
            1, 1, region.phase(pixels * slices, stage.finish, stage.finish, waits, lines)
        )
    elif stage.kind == "depthwise":
        strips = (n for n in range(1, most_pixels + 1) if width % n == 0)
        yield from (Schedule(n, 1, _depthwise(region, n)) for n in strips)
    else:
        for most in (1, 2, 4, 8) if stage.kind == "conv" else (1,):
            groups = ceil_div(pixels, most)
            rows = ceil_div(pixels, groups)
            if rows > most_pixels:
                break
            for splits in _splits(stage.steps, threads // (groups * slices), pixels * slices):
                yield Schedule(rows, splits, _summed(region, rows, splits))
            if most >= pixels:
                break
        if stage.suits_tensor_cores and threads % stage.subgroup_size == 0:
            yield from _on_tensor_cores(region)


@lru_cache(maxsize=1 << 16)
def schedule(
    stage: Stage, height: int, width: int, slices: int, threads: int, load: Load, rates: Work
) -> Schedule:
    """The quickest way to compute a footprint."""
    options = _schedules(_Region(stage, height * width, slices, threads), width)
    best = min(options, key=lambda option: option.work.under(load).microseconds(rates))
    return best._replace(work=best.work.under(load))
