"""A matrix times a vector, as for one token. It also takes any product that others decline."""

from ....dialects import is_constant
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import bhwc_of, ceil_div, power_of_two
from ...codegen.prelude import Prelude
from ...instructions import PREFETCH_SINK
from ...selection.site import Site, aligned_operands
from ..base import SWITCH, Launch, Sizes
from ..inner_norms import emit_inner_norms
from ..teams import TEAM_SIZES, largest_team
from .projection import Projection, ProjectKernel, projection_of

_CHUNKS_IN_FLIGHT = 8
"""Of 16 bytes each, for one thread: with their scales they take 40 registers."""
_GROUPS_A_UNIT = 1.4
"""Larger tiles read the input less often, but with fewer groups than this some units idle."""


def _chunk(projection: Projection) -> int:
    return projection.longest_chunk(128 // projection.format.bits)


def _held(projection: Projection) -> LocalArray:
    chunks = projection.depth // _chunk(projection)
    return local_array("float4", "held", _chunk(projection) // 4 * (chunks | 1))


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
    SIZES = {
        "tile": (1, 2, 4, 8),
        "splits": TEAM_SIZES[:9],
        "staged": SWITCH,
        "threads": TEAM_SIZES[:10],
    }

    def defaults(self, site: Site) -> Sizes:
        projection = projection_of(site)
        target = site.target
        threads = largest_team(site, 256)
        chunks = projection.depth // _chunk(projection)
        wanted_threads = _GROUPS_A_UNIT * target.device.compute_units * threads
        splits = min(power_of_two(chunks / 2), target.device.subgroup_size, threads)
        tile = 4 // len(projection.layers)
        while tile > 1 and (tile > splits or projection.outputs * splits < wanted_threads * tile):
            if splits * 2 <= min(chunks // 2, threads):
                splits *= 2
            else:
                tile //= 2
        if target.joins:
            # A joint kernel sums so many at a time, and each further round starts from nothing.
            at_once = target.device.compute_units * target.vendor.joint_threads // splits * tile
            if at_once < projection.outputs <= 2 * at_once and 2 * tile <= splits:
                tile *= 2
        sizes = {"tile": tile, "splits": splits, "staged": 1, "threads": threads}
        return sizes | {"staged": int(self.local_bytes(site, sizes) <= target.device.local_bytes)}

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
