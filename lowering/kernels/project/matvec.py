"""A matrix times a vector, as for one token. It also takes any product that others decline."""

import math

from ....dialects import is_constant
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import bhwc_of, ceil_div, round_up
from ...codegen.prelude import Prelude
from ...instructions import PREFETCH_SINK
from ...selection.site import Site, aligned_operands
from ..base import SWITCH, Launch, Sizes
from ..inner_norms import emit_inner_norms
from ..teams import TEAM_SIZES, largest_team
from .projection import Projection, ProjectKernel, projection_of

_CHUNKS_IN_FLIGHT = 4
"""Of 16 bytes each, for one thread. Loads return in order, so more would hold up the input's."""
_LONGEST_CHUNK = 32
"""Values. With more, the rows of 2-bit weights would seldom keep all of a team's lanes busy."""
_MOST_SUMS = 8
_THREADS = 256
_LONG_STEP = 5_000_000
"""Operations. A shorter product is better spread over more compute units."""

# Instructions of one thread.
_PRODUCT = 3.3
_READ_INPUT = 1.5
_SHUFFLE = 8
_BARRIERS = 150
_STAGE_VECTOR = 20
_START = 150


def _chunk(projection: Projection) -> int:
    return projection.longest_chunk(min(128 // projection.format.bits, _LONGEST_CHUNK))


def _held(projection: Projection) -> LocalArray:
    chunks = projection.depth // _chunk(projection)
    return local_array("float4", "held", _chunk(projection) // 4 * (chunks | 1))


def _instructions(site: Site, threads: int, tile: int, splits: int) -> float:
    """On the busiest compute unit, which needs two usual groups to hide their waits."""
    projection = projection_of(site)
    device = site.target.device
    sums = tile * len(projection.layers)
    values = round_up(projection.depth, splits * _chunk(projection)) // splits
    own = _START + _STAGE_VECTOR * projection.depth / 4 / threads
    own += values * (sums * _PRODUCT + _READ_INPUT) + sums * _SHUFFLE * math.log2(splits)
    own += sums * _BARRIERS if splits > device.subgroup_size else 0
    groups = ceil_div(projection.outputs, threads // splits * tile)
    return own * max(ceil_div(groups, device.compute_units), 2 * _THREADS / threads)


def _prefetch_addends(site: Site, code: Prelude) -> None:
    """Such as a residual, which the store would otherwise be the first to ask for."""
    alike = dict.fromkeys(
        value
        for op in site.members
        for value in aligned_operands(op)
        if not is_constant(value) and bhwc_of(value) == site.bhwc
    )
    if sources := [source for value in alike if (source := code.buffer(value))]:
        code.use("prefetch")
        calls = (f"prefetch_sector({source.address});" for source in sources)
        code.define(PREFETCHES=" ".join(calls))


class ProjectMatvec(ProjectKernel):
    """`staged` keeps the input in local memory."""

    name = "project_matvec"
    STORE_LANES = 1
    TAKES_INNER_NORMS = True
    HAS_TEAMS = True
    HAS_LARGE_LOCAL = True
    SIZES = {
        "tile": (1, 2, 3, 4, 6, 8),
        "splits": TEAM_SIZES[:9],
        "staged": SWITCH,
        "threads": TEAM_SIZES[:10],
    }

    def defaults(self, site: Site) -> Sizes:
        projection = projection_of(site)
        # A joint kernel's two groups on a compute unit would each stage the input.
        is_long_step = site.target.joins and site.flops >= _LONG_STEP
        threads = largest_team(site, 2 * _THREADS if is_long_step else _THREADS)
        # Fewer neighbours would read less than a line of the cache together.
        fewest = min(8, threads, projection.depth // _chunk(projection))
        tiles = [n for n in self.SIZES["tile"] if n * len(projection.layers) <= _MOST_SUMS]
        teams = [n for n in self.SIZES["splits"] if fewest <= n <= threads]
        shapes = [(tile, splits) for splits in teams for tile in tiles if tile <= splits]
        tile, splits = min(shapes, key=lambda shape: _instructions(site, threads, *shape))
        sizes = {"tile": tile, "splits": splits, "staged": 1, "threads": threads}
        fits = self.local_bytes(site, sizes) <= site.target.large_local_bytes
        return sizes | {"staged": int(fits)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        is_ordered = sizes["tile"] <= sizes["splits"] <= sizes["threads"]
        return None if is_ordered else "it needs tile <= splits <= threads"

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        arrays = [*super().local_arrays(site, sizes), PREFETCH_SINK]
        return [*arrays, _held(projection_of(site))] if sizes["staged"] else arrays

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        projection = projection_of(site)
        steps = ceil_div(projection.depth // _chunk(projection), sizes["splits"])
        most = max(_CHUNKS_IN_FLIGHT // (sizes["tile"] * len(projection.layers)), 1)
        projection.emit(site, code, _chunk(projection))
        emit_inner_norms(site, code, lambda _norm: "0")
        if site.target.instruction("prefetch"):
            _prefetch_addends(site, code)
        code.define(STEPS=ceil_div(steps, ceil_div(steps, most)))
        code.define(input=code.reader(projection.input, 4), store=code.store(site, 1))
        group_outputs = sizes["threads"] // sizes["splits"] * sizes["tile"]
        groups = ceil_div(projection.outputs, group_outputs) * projection.rows
        return self.launch(site, sizes, code, groups)
