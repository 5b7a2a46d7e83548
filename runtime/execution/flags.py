"""Reads the flags that kernels raise where a tensor outgrows halves or Winograd's form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialects.opencl import ALARM, MODEST, NORMAL, RECORD_BYTES, WINOGRAD_SITE
from ...dialects.tensors import Array
from ...errors import PrecisionError
from ..programs.program import Flags


class Alarm(NamedTuple):
    site: int
    """The number of the group that would have to keep floats, or `WINOGRAD_SITE`."""
    tensor: str
    overflows: bool
    """Whether values were lost. Otherwise they have lost digits."""

    def __str__(self) -> str:
        if self.site == WINOGRAD_SITE:
            return f"{self.tensor} has values too far apart for Winograd's form"
        problem = "large" if self.overflows else "small"
        return f"{self.tensor} is too {problem} for half precision"


class AlarmError(PrecisionError):
    """A call has run to its end, but these tensors did not fit. The first is the earliest."""

    def __init__(self, alarms: Sequence[Alarm], outputs: list[Any]) -> None:
        super().__init__(alarms, outputs)
        self.alarms = alarms
        self.outputs = outputs

    def __str__(self) -> str:
        return str(self.alarms[0])


def has_suspect(raised: Array) -> bool:
    """Quick, since every call asks. If not, there is no alarm, and no flag to clear."""
    if ALARM not in raised.tobytes():
        return False
    seen = np.bitwise_or.reduce(raised.reshape(-1, RECORD_BYTES), axis=1) & (ALARM | NORMAL)
    return ALARM in raised[::RECORD_BYTES].tobytes() + seen.tobytes()


def alarms_in(raised: Array, flags: Flags, inputs: Sequence[Any]) -> list[Alarm]:
    records = raised.reshape(-1, RECORD_BYTES)
    overflows = records[:, 0] == ALARM
    samples = records[:, 1:]
    is_mostly_faint = (samples == ALARM).sum(1) > (samples == MODEST).sum(1)
    vanishes = is_mostly_faint & ~(samples == NORMAL).any(1)
    sums = [index for index in flags.sums if overflows[index]]
    # A sum can't tell its own overflow from a NaN that it was given.
    if sums and any(np.isnan(x.get() if hasattr(x, "get") else x).any() for x in inputs):
        overflows[sums] = False
    return [
        Alarm(flags.sites[index], flags.tensors[index], bool(overflows[index]))
        for index in map(int, np.flatnonzero(overflows | vanishes))
    ]
