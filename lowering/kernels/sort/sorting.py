"""The launches that find the best keys of each row, in order. See keys.cl for what a key is.

The first turns each chunk of a row into a sorted list, and any others merge those.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, power_of_two
from ....dialects.target import Allocation
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...target import Target
from ..base import GROUP_SIZES, Launch, groups_for

_FAN_IN = 8
"""Lists that one launch merges. A key takes a binary search in each, and a launch about as long."""
_MOST_KEYS = 2048
"""In local memory. With more, too few work groups fit on a compute unit."""
_FEWEST_KEYS = 64
"""With less room, a group stops to count its keys too often."""
_GROUPS_PER_UNIT = 2
"""More chunks would keep the device busier, but each adds a list to merge."""
_SHORTEST_ON_A_CPU = 2**15
"""A core scans this many elements in the time that it takes to sort one more list."""

Defines = Callable[[Prelude], Mapping[str, str]]
"""Gives a launch's prelude the functions that it needs, and returns macros that call them."""


class _Stage(NamedTuple):
    """The sorted lists of a row, between two launches."""

    covered: int
    """The elements that each is the best of."""
    lists: int
    kept: int


def threads_for(target: Target, items: int) -> int:
    """The size of a work group that shares this many items."""
    most = 1 if target.is_serial else min(target.largest_group, max(power_of_two(items), 32))
    return max(n for n in GROUP_SIZES if n <= most)


def include_keys(code: Prelude, wide: bool = False) -> None:
    code.define(WIDE_KEYS=wide)
    code.include(cl_file("kernels/sort/keys"))


@dataclass(frozen=True)
class Sort:
    target: Target
    threads: int
    rows: int
    length: int
    kept: int
    wide: bool = False
    """Whether the values take 64 bits."""

    @property
    def _key_bytes(self) -> int:
        return 16 if self.wide else 8

    @property
    def capacity(self) -> int:
        """The keys that a work group holds: some for each thread, and several times those kept."""
        wanted = power_of_two(max(4 * self.kept, 4 * self.threads, _FEWEST_KEYS))
        fitting = (self.target.device.local_bytes - self._key_bytes) // self._key_bytes
        return min(wanted, fitting, _MOST_KEYS, self.length)

    @property
    def local_arrays(self) -> list[LocalArray]:
        key = "long2" if self.wide else "int2"
        return [local_array(key, "keys", self.capacity), local_array("int", "tally", 1)]

    def _stage(self, covered: int) -> _Stage:
        covered = min(covered, self.length)
        return _Stage(covered, ceil_div(self.length, covered), min(self.kept, covered))

    def _stages(self) -> list[_Stage]:
        chunks = ceil_div(_GROUPS_PER_UNIT * self.target.device.compute_units, self.rows)
        longer = max(ceil_div(self.length, chunks), _SHORTEST_ON_A_CPU * self.target.is_serial)
        # Unless half its room is free after a sort, a group gains nothing from a longer chunk.
        has_room = 2 * self.kept <= self.capacity
        stages = [self._stage(max(self.capacity, longer) if has_room else self.capacity)]
        while stages[-1].lists > 1:
            stages.append(self._stage(stages[-1].covered * _FAN_IN))
        return stages

    def scratch(self, code: Prelude) -> Allocation:
        """Memory for the final order."""
        return self._scratch(code, self._stage(self.length))

    def _scratch(self, code: Prelude, new: _Stage) -> Allocation:
        keys = self.rows * new.lists * new.kept
        return code.arguments.scratch(np.int32, keys * self._key_bytes // 4)

    def into(self, scratch: Allocation, code: Prelude) -> dict[str, str]:
        """The `put` that stores keys as they are."""
        pitch = scratch.nbytes // self._key_bytes // self.rows
        keys = f"((global Key *){code.arguments.writes(scratch)})"
        return {"put(row, rank, key)": f"{keys}[(row) * {pitch} + (rank)] = key"}

    def emit(self, code: Prelude, ranked: Defines, put: Defines) -> Launch:
        """The last launch, with the others ahead of it.

        `ranked(row, index)` is a value as an ordered integer. `put(row, rank, key)` gets the best.
        """
        return self._emit(self._stages(), ranked, put, code)

    def _emit(self, stages: list[_Stage], ranked: Defines, put: Defines, code: Prelude) -> Launch:
        *earlier, new = stages
        include_keys(code, self.wide)
        code.define(THREADS=self.threads, KEPT=new.kept, **put(code))
        if not earlier:
            code.define(LENGTH=self.length, CHUNK=new.covered, LISTS=new.lists)
            code.define(CAPACITY=self.capacity, **ranked(code))
            groups = (self.rows * new.lists, 1, 1)
            text = cl_file("kernels/sort/sort_chunks")
            return Launch(text, groups, self.threads, "sort_chunks", self.local_arrays)
        old, scratch = earlier[-1], self._scratch(code, earlier[-1])
        code.launch_first(partial(self._emit, earlier, ranked, partial(self.into, scratch)))
        last_kept = min(old.kept, self.length - (old.lists - 1) * old.covered)
        code.define(OLD=code.arguments.reads(scratch), OLD_LISTS=old.lists, OLD_KEPT=old.kept)
        code.define(ROWS=self.rows, FAN_IN=_FAN_IN, LAST_KEPT=last_kept)
        groups = groups_for(self.rows * old.lists * old.kept, self.threads)
        return Launch(cl_file("kernels/sort/merge_lists"), groups, self.threads, "merge_lists")
