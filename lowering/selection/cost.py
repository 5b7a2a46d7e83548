"""A model of a kernel's run time on a GPU: counted work, times the device's rates."""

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


FACTORS = {
    "block": Work(
        launches=8.875,
        code=0.03,
        barriers=9,
        memory_waits=0.3206,
        misses=0.44,
        chain=0.3905,
        issues=1.387,
        accesses=0.2153,
        bytes=0.7492,
        results=1.272,
    ),
    "product_fma": Work(
        launches=8.062,
        code=0.342,
        barriers=73.5,
        memory_waits=0.6687,
        misses=0.06313,
        chain=0.3125,
        issues=0.4972,
        accesses=0.7617,
        bytes=0.0644,
        results=0.7646,
    ),
    "product_mma": Work(
        launches=6.875,
        code=1.5,
        barriers=22.75,
        memory_waits=1.306,
        misses=0.75,
        chain=0.1,
        issues=0.3188,
        accesses=0.4062,
        bytes=0.81,
        # The fit gave 1.92, which underpriced layers with few inputs and large results.
        results=2.4,
    ),
    "product_wgmma": Work(
        launches=8.688,
        code=0.2145,
        barriers=15.45,
        memory_waits=1.756,
        misses=0.375,
        chain=0.2535,
        issues=0.7594,
        accesses=0.522,
        bytes=0.3467,
        results=1.563,
    ),
}
"""By kernel: how many of a device's `unit_times` each kind of work takes. bench/fit_rates.py fits
them."""

# With no such GPU to fit them on, these borrow the factors of the product that is most like them.
for _name in ("product_wmma11", "product_wmma12", "product_dpas8", "product_dpas16"):
    FACTORS[_name] = FACTORS["product_mma"]
