"""Reads the flags that kernels raise where a tensor does not fit in halves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialects.opencl import ALARM, NORMAL, RECORD_BYTES
from ...dialects.tensors import Array
from ...errors import PrecisionError
from ..programs.program import Flags


class Alarm(NamedTuple):
    site: int
    """The number of the group that would have to keep floats."""
    tensor: str
    overflows: bool
    """Otherwise every sample of it was too small."""

    def __str__(self) -> str:
        problem = "large" if self.overflows else "small"
        return f"{self.tensor} is too {problem} for half precision"


class AlarmError(PrecisionError):
    """A call has run to its end, but these tensors did not fit. The first is the earliest."""

    def __init__(self, alarms: Sequence[Alarm], outputs: list[Any]) -> None:
        super().__init__(alarms, outputs)
        self.alarms, self.outputs = alarms, outputs

    def __str__(self) -> str:
        return str(self.alarms[0])


def has_alarm(raised: Array) -> bool:
    """Quick, since every call asks. One normal sample outranks the small ones of its record."""
    if ALARM not in raised.tobytes():
        return False
    marks = raised[::RECORD_BYTES].tobytes() + raised.reshape(-1, RECORD_BYTES).max(1).tobytes()
    return ALARM in marks


def alarms_in(raised: Array, flags: Flags, inputs: Sequence[Any]) -> list[Alarm]:
    records = raised.reshape(-1, RECORD_BYTES)
    overflows, samples = records[:, 0] == ALARM, records[:, 1:]
    vanishes = (samples == ALARM).any(1) & ~(samples == NORMAL).any(1)
    sums = [index for index in flags.sums if overflows[index]]
    # A sum can't tell its own overflow from a NaN that it was given.
    if sums and any(np.isnan(x.get() if hasattr(x, "get") else x).any() for x in inputs):
        overflows[sums] = False
    return [
        Alarm(flags.sites[index], flags.tensors[index], bool(overflows[index]))
        for index in map(int, np.flatnonzero(overflows | vanishes))
    ]
