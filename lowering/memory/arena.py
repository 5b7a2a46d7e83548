"""Packs blocks of memory with known lifetimes into one arena."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np


class Lifetime(NamedTuple):
    size: int
    first: int
    last: int
    """Inclusive, as is `first`."""


def peak_live(blocks: Sequence[Lifetime]) -> int:
    """The largest total that is live at once, which no plan can beat."""
    changes = defaultdict[int, int](int)
    for block in blocks:
        changes[block.first] += block.size
        changes[block.last + 1] -= block.size
    return max(accumulate(changes[step] for step in sorted(changes)), default=0)


def extent(blocks: Sequence[Lifetime], offsets: Sequence[int]) -> int:
    return max((at + block.size for block, at in zip(blocks, offsets, strict=True)), default=0)


def _fit(blocks: Sequence[Lifetime], order: Sequence[int], ceiling: int) -> list[int]:
    """Give each block in turn the lowest free place; or the top one, if it is flush with `ceiling`.

    Filling from both ends keeps the free space of a chain of layers in one piece.
    """
    # As arrays, since thousands may be live at once, as in an unrolled recurrent network.
    sizes, firsts, lasts = np.array([blocks[i] for i in order], np.int64).reshape(-1, 3).T.copy()
    starts = np.zeros_like(sizes)
    offsets = [0] * len(blocks)
    for placed, index in enumerate(order):
        size, first, last = blocks[index]
        taken = np.flatnonzero((firsts[:placed] <= last) & (lasts[:placed] >= first))
        if taken.size:
            taken = taken[starts[taken].argsort(kind="stable")]
            free = np.maximum.accumulate(np.concatenate(([0], starts[taken] + sizes[taken])))
            gaps = free[:-1][starts[taken] - free[:-1] >= size]
            at = int(gaps[0] if gaps.size else free[-1])
            is_flush = at and free[-1] <= ceiling - size
            starts[placed] = offsets[index] = ceiling - size if is_flush else at
    return offsets


def plan(blocks: Sequence[Lifetime]) -> list[int]:
    """The offset of each block: the tightest of a few greedy orders."""
    indices = range(len(blocks))
    floor = peak_live(blocks)
    by_size = sorted(indices, key=lambda i: -blocks[i].size)
    by_start = sorted(indices, key=lambda i: blocks[i].first)
    by_end = sorted(indices, key=lambda i: -blocks[i].last)
    by_span = sorted(by_size, key=lambda i: blocks[i].first - blocks[i].last)
    plans: list[list[int]] = []
    for order in (by_size, by_start, by_end, by_span):
        for ceiling in (0, floor):
            plans.append(_fit(blocks, order, ceiling))
            if extent(blocks, plans[-1]) == floor:
                return plans[-1]
    return min(plans, key=lambda offsets: extent(blocks, offsets))
