"""The kinds of stage that a block can run, and how each shares its work among the threads."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of, ceil_div, round_up
from ...selection.cost import WARP, Load, Work
from ...selection.site import Site
from ..depthwise.depthwise import has_strips

SCRATCH_VECTORS = 1024
"""The most partial sums that a stage keeps in local memory."""
CACHE_BYTES = 176 * 1024
"""Of a compute unit's first-level cache, what a block may fill ahead of its need."""


class Stage(NamedTuple):
    """All that a stage's cost depends on, so that equal layers are weighed once."""

    kind: str
    """`map`, `depthwise`, `conv` or `reduce`."""
    steps: int
    """Input vectors that one output vector reads."""
    window: tuple[int, int]
    stride: int
    ragged: bool
    """Whether its input's channels are no whole vectors."""
    finish: int
    """Instructions for everything but the anchor, for one output vector."""
    finish_reads: int
    weight_bytes: int
    """Of one element."""
    suits_tensor_cores: bool = False


class Schedule(NamedTuple):
    rows: int
    """Pixels that a thread computes together; on the tensor cores, a warp's blocks of 16."""
    splits: int
    """Threads that share one sum."""
    work: Work
    columns: int = 0
    """A warp's blocks of 16 channels on the tensor cores, if it uses them."""


def reduced_extents(op: d.ReductionOp) -> list[int]:
    """The height, width and channel vectors that reduce to one output."""
    source, result = bhwc_of(op.input), bhwc_of(op.result)
    depth = source.slices() if source.channels != result.channels else 1
    return [source.height // result.height, source.width // result.width, depth]


def _reads(op: d.GraphOp, inside: set[SSAValue]) -> int:
    """From memory, for one vector of the result."""
    if isinstance(op, d.Windowed):
        return op.taps
    # These two may have to read a vector lane by lane.
    if isinstance(op, d.TransposeOp | d.GatherOp):
        return 4
    return sum(value not in inside for value in op.operands)


def _is_finite(weights: SSAValue) -> bool:
    if packed := d.quantized_constant(weights):
        return bool(np.isfinite(packed.block_scales).all())
    return bool(np.isfinite(np.asarray(d.constant_value(weights))).all())


def describe(site: Site) -> Stage | None:
    """None if a block can't run this group."""
    op, others = site.anchor, [m for m in site.members if m is not site.anchor]
    if site.stages or site.has_runtime_weights or any(isinstance(m, d.Anchor) for m in others):
        return None
    inside: set[SSAValue] = {member.result for member in site.members}
    reads = sum(_reads(m, inside) for m in others)
    slow = sum(isinstance(m, d.Costly) for m in others)
    common = (
        25 + 7 * len(others) + 8 * reads + 60 * slow,
        reads + 2,
        4 - 2 * site.target.stores_half,
    )
    if op is None:
        return Stage("map", 0, (1, 1), 1, False, *common)
    source = bhwc_of(op.operands[0])
    ragged = source.channels % 4 != 0
    if isinstance(op, d.DepthwiseConv2DOp) and has_strips(op):
        window = (op.window[0], op.window[1])
        return Stage("depthwise", math.prod(window), window, op.strides.data[1], ragged, *common)
    if isinstance(op, d.FullyConnectedOp) or (isinstance(op, d.Conv2DOp) and op.groups == 1):
        window = (op.window[0], op.window[1]) if isinstance(op, d.Conv2DOp) else (1, 1)
        suits = site.target.ptx and _is_finite(op.weights)
        return Stage("conv", math.prod(window) * source.slices(), window, 1, ragged, *common, suits)
    is_total = isinstance(op, d.MeanOp | d.SumOp) and d.dtype_of(op.input) == np.float32
    if is_total and isinstance(op, d.ReductionOp) and source.batch == site.bhwc.batch:
        return Stage("reduce", math.prod(reduced_extents(op)), (1, 1), 1, ragged, *common)
    return None


def is_rolled(stage: Stage, columns: int) -> bool:
    """Unrolled, a long strip of a large depthwise window would spill registers."""
    return stage.steps * columns > 72


def own_pixels(rows: int, pixels: int) -> int:
    """Those of one lane, in a warp's blocks on the tensor cores."""
    return min(2 * rows, ceil_div(pixels, 8))


def batches(stage: Stage, pixels: int, rows: int, splits: int, columns: int) -> tuple[int, int]:
    """The steps whose reads are in flight together, and the steps of all batches of all splits.

    A batch is as long as the registers allow, and all are alike.
    """
    steps, most = stage.steps, 16 // (4 + rows)
    if columns:
        vectors = own_pixels(rows, pixels) + columns * stage.weight_bytes // 2
        steps, most = ceil_div(steps, 4), max((16 - 2 * rows * columns) // vectors, 1)
    own = ceil_div(steps, splits)
    batch = ceil_div(own, ceil_div(own, most))
    return batch, round_up(steps, batch * splits)


def _phase(items: int, threads: int, code: float, chain: float, waits: float, lines: float) -> Work:
    """`items` pieces of work between two barriers."""
    passes, warps = ceil_div(items, threads), ceil_div(items, WARP)
    return Work(0, code, 1, passes * waits, 0, passes * chain, warps * chain, warps * lines)


def _with_combining(work: Work, stage: Stage, vectors: int, threads: int, splits: int) -> Work:
    if splits == 1:
        return work
    chain, lines = 6 * splits + stage.finish, 4 * (splits + stage.finish_reads)
    return work.plus(_phase(vectors, threads, 48 + stage.finish, chain, 1, lines))


def _with_weights(work: Work, stage: Stage, pixels: int, weights: int) -> Work:
    inputs = 4 * stage.weight_bytes * pixels * stage.steps // math.prod(stage.window)
    is_cached = weights + inputs <= CACHE_BYTES
    return work._replace(bytes=weights, misses=0 if is_cached else work.memory_waits)


def _summed(stage: Stage, pixels: int, slices: int, threads: int, rows: int, splits: int) -> Work:
    steps, items = ceil_div(stage.steps, splits), ceil_div(pixels, rows) * splits * slices
    if stage.kind == "conv":
        guard = 8 * (stage.window != (1, 1)) + 3 * stage.ragged
        step = rows * (17 + guard) + (8 if stage.weight_bytes == 4 else 14) + guard
        unroll = batches(stage, pixels, rows, splits, 0)[0]
        steps = round_up(steps, unroll)
        # A warp's threads share a read of the weights, or else one of the input.
        shared = min(WARP, slices * splits) / 8
        lines = max(shared, 1) * stage.weight_bytes + rows * (max(4 / slices, 1) + 2 * stage.ragged)
        weights = 16 * stage.weight_bytes * stage.steps * slices
    else:
        step, unroll, lines, weights = stage.finish - 10, 8, 4 * stage.finish_reads - 4, 0
    ending = rows * (stage.finish if splits == 1 else 4) + 25 + 8 * rows
    waits = ceil_div(steps, unroll) + (splits == 1)
    lines = steps * lines + 4 * rows * (stage.finish_reads if splits == 1 else 1)
    work = _phase(items, threads, unroll * step + ending, steps * step + ending, waits, lines)
    work = _with_combining(work, stage, pixels * slices, threads, splits)
    return _with_weights(work, stage, pixels, weights)


def _multiplied(
    stage: Stage, pixels: int, slices: int, threads: int, rows: int, splits: int, columns: int
) -> Work:
    """On the tensor cores, where a product holds up the warps for as long as three instructions."""
    (unroll, padded), own = batches(stage, pixels, rows, splits, columns), own_pixels(rows, pixels)
    steps, is_float = padded // splits, stage.weight_bytes == 4
    guard = 8 * (stage.window != (1, 1)) + 5 * stage.ragged
    inputs, weights, products = (18, 18, 36) if is_float else (6, 9, 12)
    step = own * (inputs + guard) + columns * weights + rows * columns * products + guard
    vectors, across = own * columns, ceil_div(slices, 4 * columns)
    ending = vectors * (stage.finish if splits == 1 else 6) + 30 + 10 * own
    lines = steps * (2 * stage.weight_bytes * columns + own * (4 + 8 * stage.ragged))
    lines += 4 * vectors * (stage.finish_reads if splits == 1 else 1)
    items = WARP * ceil_div(pixels, 16 * rows) * across * splits
    waits = steps // unroll + (splits == 1)
    work = _phase(items, threads, unroll * step + ending, steps * step + ending, waits, lines)
    work = _with_combining(work, stage, pixels * slices, threads, splits)
    return _with_weights(work, stage, pixels, 256 * stage.weight_bytes * padded * across * columns)


def _splits(steps: int, idle: int, vectors: int) -> set[int]:
    """Those worth weighing, if there are `idle` times as many threads as one split needs."""
    room = min(idle, SCRATCH_VECTORS // vectors)
    return {ceil_div(steps, ceil_div(steps, n)) for n in (1, max(room // 2, 1), max(room, 1))}


def _on_tensor_cores(stage: Stage, pixels: int, slices: int, threads: int) -> Iterator[Schedule]:
    shapes = [(1, 1), (2, 1), (1, 2), *[(2, 2), (1, 3), (1, 4)] * (stage.weight_bytes == 2)]
    for rows, columns in shapes:
        if 16 * (rows - 1) < pixels and 4 * (columns - 1) < slices:
            warps = ceil_div(pixels, 16 * rows) * ceil_div(slices, 4 * columns)
            idle = threads // (WARP * warps)
            for splits in _splits(ceil_div(stage.steps, 4), idle, pixels * slices):
                work = _multiplied(stage, pixels, slices, threads, rows, splits, columns)
                yield Schedule(rows, splits, work, columns)


def _schedules(
    stage: Stage, height: int, width: int, slices: int, threads: int
) -> Iterator[Schedule]:
    pixels = height * width
    if stage.kind == "map":
        waits, lines = 1 + stage.finish_reads // 8, 4 * stage.finish_reads
        yield Schedule(
            1, 1, _phase(pixels * slices, threads, stage.finish, stage.finish, waits, lines)
        )
    elif stage.kind == "depthwise":
        down, across = stage.window
        for rows in (n for n in range(1, 9) if width % n == 0):
            reads = down * min(rows * across, (rows - 1) * stage.stride + across)
            chain = 4 * rows * stage.steps + 7 * reads + stage.steps + rows * stage.finish + 20
            chain += (4 * stage.steps + 2 * reads) * (stage.weight_bytes == 2)
            lines = 4 * (reads + rows * stage.finish_reads) + stage.weight_bytes * stage.steps
            waits = 1 + max((reads + stage.steps) / 16, down * is_rolled(stage, rows))
            work = _phase(pixels // rows * slices, threads, chain, chain, waits, lines)
            yield Schedule(
                rows, 1, work._replace(bytes=4 * stage.weight_bytes * stage.steps * slices)
            )
    else:
        for most in (1, 2, 4, 8) if stage.kind == "conv" else (1,):
            groups = ceil_div(pixels, most)
            rows = ceil_div(pixels, groups)
            for splits in _splits(stage.steps, threads // (groups * slices), pixels * slices):
                yield Schedule(rows, splits, _summed(stage, pixels, slices, threads, rows, splits))
            if most >= pixels:
                break
        if stage.suits_tensor_cores and threads % WARP == 0:
            yield from _on_tensor_cores(stage, pixels, slices, threads)


@lru_cache(maxsize=1 << 16)
def schedule(
    stage: Stage, height: int, width: int, slices: int, threads: int, load: Load, rates: Work
) -> Schedule:
    """The quickest way to compute a footprint."""
    options = _schedules(stage, height, width, slices, threads)
    best = min(options, key=lambda option: option.work.under(load).microseconds(rates))
    return best._replace(work=best.work.under(load))
