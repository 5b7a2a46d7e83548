"""Asks for all that a block will read at its very start, so that its stages wait only once."""

from collections.abc import Iterator, Mapping

from ....dialects.layout import ceil_div
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ..bytes import holds_words
from .block_plan import BlockPlan, Planned, origin_of
from .schedules import CACHE_BYTES


def _has_words(source: BufferAccessor) -> bool:
    return source.dtype.itemsize > 1 or holds_words(source)


def _inputs(plan: BlockPlan, code: Prelude) -> Iterator[tuple[int, str]]:
    for value, footprint in plan.outer_footprints():
        if (source := code.buffer(value)) and not footprint.split and _has_words(source):
            (top, left, _), width, bhwc = origin_of(footprint, 0), footprint.x.extent, source.bhwc
            batch, size = "TILE.b" if bhwc.batch > 1 else 0, bhwc.channels * source.dtype.itemsize
            pixel = f"at({batch}, {top} + i / {width}, {left} + i % {width})"
            count = footprint.y.extent * width
            listed = f"{count}, {pixel}, {bhwc.height}, {bhwc.width}, {source.address}, {size}"
            yield count * size, f"PREFETCH_PIXELS({listed})"


def _weights(weights: Mapping[Planned, BufferAccessor]) -> Iterator[tuple[int, str]]:
    for planned, packed in weights.items():
        shares = ceil_div(planned.site.bhwc.slices(), planned.slices)
        panel = packed.bhwc.channels // shares
        share = f"min(CHANNEL_TILE, {shares - 1})" if planned.footprint.split else 0
        size = panel * packed.dtype.itemsize
        yield size, f"PREFETCH({packed.pointer} + {share} * {panel}, {size})"


def emit_prefetches(
    plan: BlockPlan, weights: Mapping[Planned, BufferAccessor], others: range, code: Prelude
) -> None:
    """`others` is the span of the constants that are no convolution's weights."""
    # With many groups in turn, their waits overlap and the weights stay cached anyway.
    if not code.target.instruction("prefetch") or plan.load.share > 3:
        return
    small = [(len(others), f"PREFETCH(global_data + {others.start}, {len(others)})")]
    room, calls = CACHE_BYTES // min(plan.load.share, plan.load.resident), list[str]()
    for size, call in (*_inputs(plan, code), *small, *_weights(weights)):
        if 0 < size <= room:
            room -= size
            calls.append(call)
    code.use("prefetch")
    code.include(cl_file("kernels/block/prefetch"))
    code.define(PREFETCHES="".join(f"\\\n  {call} " for call in calls))
