"""Sums and maxima across a team of neighbouring threads, by the device's quickest means."""

from ..codegen.ctext import cl_file
from ..codegen.prelude import Prelude
from ..selection.site import Site

TEAM_SIZES = tuple(2**n for n in range(11))


def largest_team(site: Site, most: int) -> int:
    """A group size of at most `most`, or 1 on a CPU."""
    limit = 1 if site.target.is_serial else min(most, site.target.largest_group)
    return max(n for n in TEAM_SIZES if n <= max(limit, 1))


def include_teams(code: Prelude, threads: int) -> None:
    shuffle = code.target.instruction("shuffle")
    shuffles = shuffle is not None and threads >= shuffle.lanes
    subgroups = code.target.device.subgroups and not shuffles and threads > 1
    if shuffles:
        code.use("shuffle")
    if subgroups:
        code.needs.add("subgroups")
    code.define(THREADS=threads, SHUFFLES=shuffles, SUBGROUPS=subgroups)
    code.include(cl_file("kernels/teams"))
