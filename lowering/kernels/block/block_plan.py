"""Plans a block for one tile size, from its last stage back to its first."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects.layout import Bhwc, ceil_div
from ...instructions import PREFETCH_SINK
from ...memory import arena
from ...selection.cost import Work
from ...selection.site import Site
from .footprints import Footprint, Span, read_paths
from .schedules import Schedule, even_pieces, schedule
from .stages import Stage, describe

_RESIDENT_THREADS = 768
"""Of a compute unit, with the registers that a block takes."""
_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_SMALL_GROUP = 256
_LARGE_GROUP = 512
_FEW_VECTORS = 64
"""In a tile's result. One so small gains little from being spread over idle compute units."""
_MANY_VECTORS = 96
"""One so large, with all the channels, is worth weighing however many waves it takes."""
_MOST_VECTORS = 4096


class Tile(NamedTuple):
    height: int
    width: int
    slices: int
    threads: int

    def counts(self, bhwc: Bhwc) -> tuple[int, int, int]:
        """How many tiles cover the height, the width and the channels."""
        y, x, c = map(ceil_div, (bhwc.height, bhwc.width, bhwc.slices()), self[:3])
        return y, x, c

    def groups(self, bhwc: Bhwc) -> int:
        return bhwc.batch * math.prod(self.counts(bhwc))


def _thread_counts(groups: int, vectors: int, has_all_channels: bool, units: int) -> list[int]:
    """The group sizes worth weighing for a tile. Empty, if the tile itself is not."""
    if vectors > _MOST_VECTORS:
        return []
    if groups <= units // 2:
        return [_SMALL_GROUP] if vectors <= _FEW_VECTORS or groups == 1 else []
    if groups <= units:
        return [_SMALL_GROUP, _LARGE_GROUP]
    second_wave = groups - units
    uses_second_wave = units / 3 < second_wave <= units
    is_large = has_all_channels and vectors >= _MANY_VECTORS
    return [_SMALL_GROUP] if uses_second_wave or is_large else []


@lru_cache(maxsize=256)
def tiles_for(bhwc: Bhwc, compute_units: int, max_threads: int) -> list[Tile]:
    """The tiles worth weighing: squarish, and about one for each compute unit."""
    slices = bhwc.slices()
    shares = {ceil_div(slices, n) for n in (*_LENGTHS, 64, 128)}
    found: dict[Tile, None] = {}
    for height in even_pieces(bhwc.height, _LENGTHS):
        for width in even_pieces(bhwc.width, _LENGTHS):
            squarish = min(height, bhwc.width) <= width <= 2 * height + 1 or height == bhwc.height
            for share in sorted(n for n in shares if squarish and n >= min(2, slices)):
                groups = Tile(height, width, share, 0).groups(bhwc)
                vectors = height * width * share
                for threads in _thread_counts(groups, vectors, share == slices, compute_units):
                    found[Tile(height, width, share, min(threads, max_threads))] = None
    return list(found)


class Planned(NamedTuple):
    site: Site
    stage: Stage
    footprint: Footprint
    slices: int
    schedule: Schedule

    @property
    def pitch(self) -> int:
        """Odd, so that neighbouring pixels start in different banks of local memory."""
        return self.slices | 1

    @property
    def size(self) -> int:
        """Of its tile in local memory, in float4."""
        return ceil_div(self.footprint.pixels * self.pitch * self.stage.vector_bytes, 16)

    @property
    def scratch(self) -> int:
        splits = self.schedule.splits
        return self.footprint.pixels * self.slices * splits if splits > 1 else 0


def origin_of(footprint: Footprint, slices: int) -> tuple[str, str, str]:
    """Expressions for the first row, column and channel of a work group's footprint."""
    y, x, split = footprint
    first = f"(CHANNEL_TILE * {4 * slices})" if split else "0"
    return f"(TILE.y * {y.step} + {y.start})", f"(TILE.x * {x.step} + {x.start})", first


def can_be_stage(site: Site) -> bool:
    return site.derived(describe) is not None


class BlockPlan:
    def __init__(self, last: Site, tile: Tile) -> None:
        self.tile = tile
        self.bhwc = last.bhwc
        self.target = last.target
        self.rates = last.target.device.rates["block"]
        self.stages: list[Planned] = []
        """The last one first."""
        resident = max(1, _RESIDENT_THREADS // tile.threads)
        self.load = self.target.load(tile.groups(self.bhwc), tile.threads, resident, is_short=True)
        self.work = Work(launches=1).under(self.load)
        y = Span(tile.height, 0, tile.height).within(self.bhwc.height)
        x = Span(tile.width, 0, tile.width).within(self.bhwc.width)
        footprint = Footprint(y, x, split=tile.slices < self.bhwc.slices())
        self._wanted: dict[SSAValue, Footprint] = {last.op.results[0]: footprint}
        self._fetched: dict[SSAValue, int] = {}
        self._from_other_batches: set[SSAValue] = set()
        self._last_reader: dict[SSAValue, int] = {}

    def _slices(self, footprint: Footprint, bhwc: Bhwc) -> int:
        return self.tile.slices if footprint.split else bhwc.slices()

    def _bytes(self, footprint: Footprint, bhwc: Bhwc, vector_bytes: int) -> int:
        vectors = footprint.pixels * self._slices(footprint, bhwc)
        return self.load.share * vectors * min(vector_bytes, 8 if self.target.stores_half else 16)

    def prepend(self, site: Site) -> bool:
        """Add the stage before those so far, all of whose users they must be."""
        value = site.op.results[0]
        stage = site.derived(describe)
        footprint = self._wanted.get(value)
        if stage is None or footprint is None or value in self._from_other_batches:
            return False
        slices = self._slices(footprint, site.bhwc)
        own_bytes = self._bytes(footprint, site.bhwc, stage.vector_bytes)
        # What a stage keeps in local memory is not read from beyond the cache after all.
        traffic = -self._fetched[value] if self.stages else own_bytes
        size = stage.vector_bytes * footprint.pixels * slices
        if self.stages and (not stage.fits_tile or size > self.target.device.local_bytes):
            return False
        for operand, path, bhwc, operand_bytes in site.derived(read_paths):
            wanted = footprint
            for link in path:
                wanted = link.back(wanted)
            if bhwc.batch > 1 and not all(link.access.same_batch for link in path):
                self._from_other_batches.add(operand)
            if before := self._wanted.get(operand):
                wanted = wanted.union(before, bhwc)
            self._wanted[operand] = wanted
            self._last_reader.setdefault(operand, len(self.stages))
            # Where reads are hard to follow, however few, the footprint is the whole tensor.
            so_far = self._fetched.get(operand, 0)
            most = so_far + own_bytes * max(stage.steps, stage.finish_reads - 2, 1)
            self._fetched[operand] = min(self._bytes(wanted, bhwc, operand_bytes), most)
            traffic += self._fetched[operand] - so_far
        region = (footprint.y.extent, footprint.x.extent, slices)
        best = schedule(stage, *region, self.tile.threads, self.load, self.rates)
        self.stages.append(Planned(site, stage, footprint, slices, best))
        self.work = self.work.plus(best.work).plus(Work(results=traffic))
        return True

    def outer_footprints(self) -> list[tuple[SSAValue, Footprint]]:
        """What the stages read of tensors outside the block, in the order of need."""
        staged = {planned.site.op.results[0] for planned in self.stages}
        outer = self._wanted.keys() - staged - self._from_other_batches
        return [(value, r) for value, r in reversed(self._wanted.items()) if value in outer]

    @property
    def microseconds(self) -> float:
        return self.work.microseconds(self.rates)

    def _lifetimes(self) -> Iterator[arena.Lifetime]:
        for index, planned in enumerate(self.stages):
            first = self._last_reader.get(planned.site.op.results[0], index)
            yield arena.Lifetime(planned.size if index else 0, first, index)
            yield arena.Lifetime(planned.scratch, index, index)

    def local_layout(self) -> tuple[list[int], int]:
        """In float4: where each stage's tile and then its scratch start, and the total."""
        blocks = list(self._lifetimes())
        offsets = arena.plan(blocks)
        return offsets, max(arena.extent(blocks, offsets), 1)

    def fits(self) -> bool:
        room = (self.target.device.local_bytes - PREFETCH_SINK.nbytes) // 16
        blocks = list(self._lifetimes())
        if sum(block.size for block in blocks) <= room:
            return True
        return arena.peak_live(blocks) <= room and self.local_layout()[1] <= room
