"""A model of a kernel's run time on a GPU: counted work, times the target's rates."""

from functools import cache
from operator import add, mul
from typing import NamedTuple

from ...dialects.layout import ceil_div

MOST_JOINED_FLOPS = 400_000_000
"""With more, a step loses more by the joint kernel's few registers than its launch would cost."""
MOST_JOINED_WAVES = 4
"""A launch with more rounds of groups is long anyway, and alone it gets more of them at once."""
_STEPS_A_LAUNCH = 3
"""A launch of its own takes as long as so many steps of a joint kernel."""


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
    """Steps of a joint kernel."""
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
    """Instructions of all sub-groups."""
    accesses: float = 0
    """Reads and writes of a sub-group, in lines of 128 bytes."""
    bytes: float = 0
    """From beyond the compute unit's cache."""
    results: float = 0
    """Bytes of whole tensors: a block's inputs and result, or what an epilogue moves."""

    def under(self, load: Load) -> "Work":
        """For the busiest compute unit, which overlaps the waits of its resident groups."""
        return Work._make(map(mul, self, _repeats(load)))

    def microseconds(self, rates: "Work") -> float:
        return sum(map(mul, self, rates)) / 1000

    def plus(self, other: "Work") -> "Work":
        return Work._make(map(add, self, other))


@cache
def _repeats(load: Load) -> Work:
    """How often each kind of work counts: waits once a wave, and throughput once a group."""
    waves = ceil_div(load.share, max(load.resident, 1))
    return Work(
        launches=1 if load.is_joined else _STEPS_A_LAUNCH,
        code=1,
        barriers=waves,
        memory_waits=waves,
        misses=waves,
        chain=waves,
        issues=load.share,
        accesses=load.share,
        bytes=load.share,
        results=load.share,
    )


H100_RATES = {
    "block": Work(
        launches=1420,
        code=0.06,
        barriers=18,
        memory_waits=51.3,
        misses=70.4,
        chain=0.781,
        issues=0.174,
        accesses=0.106,
        bytes=0.00925,
        results=0.0157,
    ),
    "product_fma": Work(
        launches=1270,
        code=1.15,
        barriers=188,
        memory_waits=3,
        misses=0,
        chain=0.307,
        issues=0.0696,
        accesses=0.281,
        bytes=0.00265,
        results=0.013,
    ),
    "product_mma": Work(
        launches=1070,
        code=1.91,
        barriers=110,
        memory_waits=6,
        misses=48.8,
        chain=0.186,
        issues=0.003,
        accesses=0.476,
        bytes=0.0043,
        results=0.024,
    ),
    "product_wgmma": Work(
        launches=1390,
        code=0.429,
        barriers=30.9,
        memory_waits=281,
        misses=60,
        chain=0.507,
        issues=0.0953,
        accesses=0.257,
        bytes=0.00428,
        results=0.0193,
    ),
}
"""By kernel, as bench/fit_rates.py fitted them on an H100."""
