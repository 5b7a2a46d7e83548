"""Asks for all that a block will read at its very start, so that its stages wait only once."""

from collections.abc import Iterator, Mapping

from ....dialects.layout import ceil_div
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ..bytes import holds_words
from .block_plan import BlockPlan, Planned, origin_of
from .schedules import CACHE_BYTES

Weights = tuple[BufferAccessor, str]
"""A convolution's packed weights, with a macro from an index to that vector."""
_MOST_GROUPS_IN_TURN = 3
"""With more on a compute unit, their waits overlap and the weights stay cached anyway."""


def _inputs(plan: BlockPlan, code: Prelude) -> Iterator[tuple[int, str]]:
    for value, footprint in plan.outer_footprints():
        source = code.buffer(value)
        if source and not footprint.split and (source.dtype.itemsize > 1 or holds_words(source)):
            batch, height, width, channels = source.bhwc
            top, left, _ = origin_of(footprint, 0)
            line = footprint.x.extent
            pixel = f"at({'TILE.b' if batch > 1 else 0}, {top} + i / {line}, {left} + i % {line})"
            size = channels * source.dtype.itemsize
            listed = f"{footprint.pixels}, {pixel}, {height}, {width}, {source.address}, {size}"
            yield footprint.pixels * size, f"PREFETCH_PIXELS({listed})"


def _weights(weights: Mapping[Planned, Weights]) -> Iterator[tuple[int, str]]:
    for planned, (packed, _) in weights.items():
        shares = ceil_div(planned.site.bhwc.slices(), planned.slices)
        panel = packed.bhwc.channels // shares
        share = f"min(CHANNEL_TILE, {shares - 1})" if planned.footprint.split else 0
        size = panel * packed.dtype.itemsize
        yield size, f"PREFETCH({packed.pointer} + {share} * {panel}, {size})"


def prefetches(
    plan: BlockPlan, weights: Mapping[Planned, Weights], others: range, code: Prelude
) -> Iterator[str]:
    """The statements. `others` is the span of the constants that are no convolution's weights."""
    if not code.target.instruction("prefetch") or plan.load.share > _MOST_GROUPS_IN_TURN:
        return
    code.use("prefetch")
    code.include(cl_file("kernels/block/prefetch"))
    small = (len(others), f"PREFETCH(global_data + {others.start}, {len(others)})")
    room = CACHE_BYTES // min(plan.load.share, plan.load.resident)
    for size, statement in (*_inputs(plan, code), small, *_weights(weights)):
        if 0 < size <= room:
            room -= size
            yield statement
