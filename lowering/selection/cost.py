"""A model of a kernel's run time on a GPU: counted work, times the target's rates."""

from operator import add, mul
from typing import NamedTuple

from ...dialects.layout import ceil_div

WARP = 32
MOST_JOINED_FLOPS = 400_000_000
"""With more, a step loses more by the joint kernel's few registers than its launch would cost."""
MOST_JOINED_WAVES = 4
"""A launch with more rounds of groups is long anyway, and alone it gets more of them at once."""


class Load(NamedTuple):
    """On the busiest compute unit."""

    share: int
    """Its work groups."""
    resident: int
    """Those that it runs at once, and whose waits overlap."""
    is_joined: bool


class Work(NamedTuple):
    """What one work group does. The same fields hold the nanoseconds that a unit of each takes."""

    launches: float = 0
    """Steps of a joint kernel. A launch of its own takes as long as three."""
    code: float = 0
    """Instructions to fetch."""
    barriers: float = 0
    memory_waits: float = 0
    """Waits for global memory, one after the other."""
    misses: float = 0
    """Those of them that no prefetch has shortened."""
    chain: float = 0
    """Instructions of one thread."""
    issues: float = 0
    """Instructions of all warps."""
    accesses: float = 0
    """Reads and writes of a warp, in lines of 128 bytes."""
    bytes: float = 0
    """From beyond the compute unit's cache."""
    results: float = 0
    """Bytes of whole tensors: a block's inputs and result, or what an epilogue moves."""

    def scaled(self, groups: int, resident: int, compute_units: int) -> "Work":
        """For the busiest compute unit, which overlaps the waits of `resident` groups."""
        share = ceil_div(groups, compute_units)
        waves = ceil_div(share, max(resident, 1))
        return Work(*map(mul, self, (1, 1, *[waves] * 4, *[share] * 4)))

    def under(self, load: Load) -> "Work":
        work = self.scaled(load.share, load.resident, 1)
        return work if load.is_joined else work._replace(launches=3 * self.launches)

    def microseconds(self, rates: "Work") -> float:
        return sum(map(mul, self, rates)) / 1000

    def plus(self, other: "Work") -> "Work":
        return Work(*map(add, self, other))


H200_RATES = {
    "block": Work(
        launches=1250,
        code=0.2,
        barriers=60,
        memory_waits=40,
        misses=190,
        chain=0.4,
        issues=0.27,
        accesses=0.02,
        bytes=0.018,
        results=0.013,
    ),
    "conv_tiled": Work(
        launches=1100,
        code=1.6,
        barriers=235,
        memory_waits=10,
        misses=0,
        chain=0.12,
        issues=0.09,
        accesses=0.28,
        bytes=0.0035,
        results=0.013,
    ),
    "conv_mma": Work(
        launches=1300,
        code=1.4,
        barriers=140,
        memory_waits=20,
        misses=43,
        chain=0.2,
        issues=0.01,
        accesses=0.33,
        bytes=0.01,
        results=0.021,
    ),
    "conv_wgmma": Work(
        launches=1300,
        code=0.7,
        barriers=50,
        memory_waits=300,
        misses=200,
        chain=0.3,
        issues=0.04,
        accesses=0.3,
        bytes=0.011,
        results=0.012,
    ),
}
"""By kernel, as bench/fit_rates.py fitted them to timings on an NVIDIA H200."""
