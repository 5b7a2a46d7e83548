"""A model of a kernel's run time on a GPU: counted work, times measured rates.

The rates of each kernel were fitted to its timings on an NVIDIA H100 by bench/fit_rates.py.
"""

from operator import add, mul
from typing import NamedTuple

from ..layout import ceil_div

WARP = 32


class Work(NamedTuple):
    """What one work group does. The same fields hold the nanoseconds that a unit of each takes."""

    launches: float = 0
    code: float = 0
    """Instructions to fetch."""
    barriers: float = 0
    trips: float = 0
    """Waits for global memory, one after the other."""
    chain: float = 0
    """Instructions of one thread."""
    issues: float = 0
    """Instructions of all warps."""
    accesses: float = 0
    """Reads and writes of a warp, in lines of 128 bytes."""
    bytes: float = 0
    """From beyond the compute unit's cache."""

    def scaled(self, groups: int, resident: int, compute_units: int) -> "Work":
        """For the busiest compute unit, which overlaps the waits of `resident` groups."""
        share = ceil_div(groups, compute_units)
        waves = ceil_div(share, max(resident, 1))
        return Work(*map(mul, self, (1, 1, waves, waves, waves, share, share, share)))

    def microseconds(self, rates: "Work") -> float:
        return sum(map(mul, self, rates)) / 1000

    def plus(self, other: "Work") -> "Work":
        return Work(*map(add, self, other))
