"""Plans prompts, from the times that a model's calls take on this machine."""

import json
import math
from collections.abc import Callable, Mapping, Sequence

from ...runtime import cache
from .planning import Call, quickest_cover, time_calls
from .steps import Step
from .widening import Widener

Trial = Callable[[Step], float]
"""Makes a call, and gives its seconds."""


class Planner:
    """The times are kept, so that a prompt gives the same bits in every run on this machine."""

    def __init__(self, steps: Mapping[int, Step], widener: Widener | None, key: str) -> None:
        """`steps` are the file's own, by their lengths, the shortest first."""
        self._steps = steps
        self._widener = widener
        self._key = key
        self._times: dict[tuple[int, ...], list[float]] = {}

    def plan(self, count: int, spare: int, trial: Trial) -> list[Step]:
        """The calls that take `count` tokens soonest. The last may be padded by `spare` tokens."""
        times = self._timed(tuple(self._steps), lambda length: trial(self._steps[length]))
        calls = {
            step.length: Call(step.length, seconds, step.padding.is_allowed)
            for step, seconds in zip(self._steps.values(), times, strict=True)
        }
        cover = quickest_cover(count, list(calls.values()), spare)
        # The wide call does all that the longest one does, so it can't shorten a plan as quick.
        may_gain = sum(calls[length].seconds for length in cover) > calls[max(calls)].seconds
        if may_gain and (wider := self._plan_with_wide(count, spare, list(calls.values()), trial)):
            return wider
        return [self._steps[length] for length in cover]

    def _plan_with_wide(
        self, count: int, spare: int, calls: Sequence[Call], trial: Trial
    ) -> list[Step] | None:
        """None if it does not take the wide call, which is compiled only to be timed or made."""
        widener = self._widener
        if not (widener and widener.length):
            return None
        longest = calls[-1]
        wide_length = widener.length

        def run(length: int) -> float:
            if length == longest.length:
                return longest.seconds
            step = widener.step()
            return trial(step) if step else math.inf

        seconds = max(self._timed((longest.length, wide_length), run))
        cover = quickest_cover(count, [*calls, Call(wide_length, seconds, may_pad=True)], spare)
        if wide_length not in cover or not (wide := widener.step()):
            return None
        return [wide if length == wide_length else self._steps[length] for length in cover]

    def _timed(self, lengths: tuple[int, ...], run: Callable[[int], float]) -> list[float]:
        if lengths not in self._times:
            key = cache.key(self._key, lengths)
            stored = cache.load(key)
            times: list[float] = json.loads(stored) if stored else time_calls(lengths, run)
            # A call that could not be compiled may only have lacked the memory.
            if not stored and math.inf not in times:
                cache.store(key, json.dumps(times).encode())
            self._times[lengths] = times
        return self._times[lengths]
