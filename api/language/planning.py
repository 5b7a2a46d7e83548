"""Chooses the calls that read a prompt."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

_CALL_COST = 16
"""In tokens. A call reads every weight, however few tokens it takes, which on a CPU is roughly as
slow as this many tokens' arithmetic."""
_LONGEST_TRIAL = 0.25
"""In seconds. A call that may take longer is not made just to time it."""


class Call(NamedTuple):
    length: int
    seconds: float
    may_pad: bool


def time_calls(lengths: Sequence[int], run: Callable[[int], float]) -> list[float]:
    """The seconds of a call of each length, from 1 upward. `run` makes one, and times it."""
    times: list[float] = []
    for index, length in enumerate(lengths):
        guess = 0.0
        if index:
            guess = times[-1] * (_CALL_COST + length) / (_CALL_COST + lengths[index - 1])
        # The first call also pays for what a driver prepares only then.
        times.append(min(run(length) for _ in range(3)) if guess < _LONGEST_TRIAL else guess)
    return times


@lru_cache(maxsize=16)
def _first_calls(calls: tuple[Call, ...], spare: float, most: int) -> list[int]:
    """For each count of tokens up to `most`, the length of its quickest cover's first call."""
    seconds = [0.0]
    first = [0]
    for left in range(1, most + 1):
        # Of two calls that finish together, the longer comes first.
        time, minus_length = min(
            (call.seconds + seconds[max(left - call.length, 0)], -call.length)
            for call in calls
            if call.length - left <= (spare if call.may_pad else 0)
        )
        seconds.append(time)
        first.append(-minus_length)
    return first


def quickest_cover(count: int, calls: Sequence[Call], spare: float = math.inf) -> list[int]:
    """The lengths of the calls that take `count` tokens soonest.

    The last may be padded, by up to `spare` tokens. A prompt can thus be read as a longer one is,
    and so never takes longer.
    """
    best = min(calls, key=lambda call: call.seconds / call.length)
    bulk = max(count // best.length - 1, 0)
    count -= bulk * best.length
    # No call pads by more than its length. With that cap, most prompts share one cached table.
    spare = min(spare, max(call.length for call in calls))
    first = _first_calls(tuple(calls), spare, 2 * best.length)
    cover = [best.length] * bulk
    while count > 0:
        cover.append(first[count])
        count -= first[count]
    return cover
