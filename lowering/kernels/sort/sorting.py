"""The launches that find the best keys of each row, in order. See keys.cl for what a key is.

The first turns each chunk of a row into a sorted list, and any others merge those.
"""

from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import dtype_of
from ....dialects.kernel import local_array
from ....dialects.layout import bhwc_of, ceil_div, power_of_two
from ...codegen.ctext import cl_file, clamped_index, register_type
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ...target import Target
from ..base import GROUP_SIZES, Launch, groups_for, largest_of
from ..teams import largest_team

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


class _Stage(NamedTuple):
    """The sorted lists of a row, between two launches."""

    covered: int
    """The elements that each is the best of."""
    lists: int
    kept: int


def threads_for(site: Site, items: int) -> int:
    """The size of a work group that shares this many items."""
    return largest_of(GROUP_SIZES, largest_team(site, max(power_of_two(items), 32)))


def include_keys(code: Prelude, part: str = "int") -> None:
    code.define(KeyPart=part, Key=f"{part}2", NO_KEY=f"((Key)({part.upper()}_MIN))")
    code.include(cl_file("kernels/sort/keys"))


class Sort:
    """Of each row of `values`. If they are indices of `indexed` rows, they fit in 32 bits."""

    def __init__(
        self, target: Target, threads: int, values: SSAValue, kept: int, indexed: int | None = None
    ) -> None:
        self.threads = threads
        self.values = values
        self.bhwc = bhwc_of(values)
        self.indexed = indexed
        is_wide = indexed is None and register_type(dtype_of(values)) == "long"
        self.part = "long" if is_wide else "int"
        self.key_bytes = 16 if is_wide else 8
        length = self.bhwc.channels

        # A work group holds some keys for each thread, and several times those kept.
        wanted = power_of_two(max(4 * kept, 4 * threads, _FEWEST_KEYS))
        fitting = target.device.local_bytes // self.key_bytes - 1  # The tally takes one.
        self.capacity = min(wanted, fitting, _MOST_KEYS, length)
        covered = [self.capacity]
        # Unless half its room is free after a sort, a group gains nothing from a longer chunk.
        if 2 * kept <= self.capacity:
            chunks = ceil_div(_GROUPS_PER_UNIT * target.device.compute_units, self.bhwc.rows)
            shortest = _SHORTEST_ON_A_CPU if target.is_serial else self.capacity
            covered = [min(max(ceil_div(length, chunks), shortest), length)]
        while covered[-1] < length:
            covered.append(min(covered[-1] * _FAN_IN, length))
        self.stages = [_Stage(n, ceil_div(length, n), min(kept, n)) for n in covered]

    def _ranked(self, code: Prelude) -> str:
        """The value at `row, index`, as an ordered integer."""
        place = f"place_of(row, {self.bhwc.height}, {self.bhwc.width})"
        value = f"{code.reader(self.values, 1)}({place}, index)"
        if self.indexed is not None:
            return clamped_index(value, dtype_of(self.values), -1, self.indexed)
        return f"ordered({value})" if dtype_of(self.values).kind == "f" else value

    def sort_first(self, code: Prelude, stages: list[_Stage]) -> str:
        """Launch these stages ahead of `code`. Gives a pointer to the keys that they leave."""
        pitch = stages[-1].lists * stages[-1].kept
        scratch = code.arguments.scratch(np.int32, self.bhwc.rows * pitch * self.key_bytes // 4)

        def emit(code: Prelude) -> Launch:
            keys = f"((global Key *){code.arguments.writes(scratch)})"
            return self.emit(code, stages, f"{keys}[(row) * {pitch} + (rank)] = key")

        code.launch_first(emit)
        return f"((global const Key *){code.arguments.reads(scratch)})"

    def emit(self, code: Prelude, stages: list[_Stage], put: str) -> Launch:
        """The last of the stages, with the others ahead of it. `put` stores a row's `key`."""
        *earlier, new = stages
        rows = self.bhwc.rows
        length = self.bhwc.channels
        include_keys(code, self.part)
        code.define(THREADS=self.threads, KEPT=new.kept, **{"put(row, rank, key)": put})
        if not earlier:
            code.define(LENGTH=length, CHUNK=new.covered, LISTS=new.lists, CAPACITY=self.capacity)
            code.define(**{"ranked(row, index)": self._ranked(code)})
            text = cl_file("kernels/sort/sort_chunks")
            keys = local_array(f"{self.part}2", "keys", self.capacity)
            arrays = [keys, local_array("int", "tally", 1)]
            return Launch(text, (rows * new.lists, 1, 1), self.threads, "sort_chunks", arrays)
        old = earlier[-1]
        last_kept = min(old.kept, length - (old.lists - 1) * old.covered)
        code.define(OLD=self.sort_first(code, earlier), OLD_LISTS=old.lists, OLD_KEPT=old.kept)
        code.define(ROWS=rows, FAN_IN=_FAN_IN, LAST_KEPT=last_kept)
        groups = groups_for(rows * old.lists * old.kept, self.threads)
        return Launch(cl_file("kernels/sort/merge_lists"), groups, self.threads, "merge_lists")
