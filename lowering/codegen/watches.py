"""The code that raises a flag where a float does not fit in the half that it becomes."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import count

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import opencl
from ...dialects.control import Loop
from ...dialects.layout import bhwc_of, ceil_div
from ...dialects.target import Allocation
from ..memory.half_range import LARGEST, SMALLEST
from .accessors import masked
from .ctext import FLOAT, float_literal, instantiate, lane, vector

FLAGS = Allocation("outputs", -1, np.dtype(np.uint8), opencl.RECORD_BYTES)
"""Stands for a program's flags, whose size is known only once all its kernels are."""

_FAINT_IF_FLUSHED = 32 * SMALLEST
"""Normal values whose median vector is this small lose half a percent of their norm with their
denormals."""
_AMPLE_IF_FLUSHED = 256 * SMALLEST
"""Beside one such sample, all the others could lose at most 3%."""


@dataclass(frozen=True)
class Watch:
    value: SSAValue
    is_sum: bool
    """A sum of halves has overflowed by the time it is seen, so any infinity or NaN counts."""
    is_winograd: bool = False
    """Its kernel watches the sums of Winograd's tiles, with code of its own."""

    @property
    def is_in_loop(self) -> bool:
        op = self.value.owner.parent_op()
        while op is not None and not isinstance(op, Loop):
            op = op.parent_op()
        return op is not None


def _stride(value: SSAValue, lanes: int) -> int:
    """Vectors from one sample to the next, such that they fall on all channels and columns."""
    bhwc = bhwc_of(value)
    least = ceil_div(bhwc.rows * bhwc.slices(lanes), opencl.RECORD_BYTES - 1)
    return next(n for n in count(least) if math.gcd(n, bhwc.width * bhwc.slices(lanes)) == 1)


def watch_body(watch: Watch, record: str, lanes: int, samples: bool, may_flush: bool) -> str:
    """Statements on `p`, `c` and `value`. With `may_flush`, denormal halves may become zeros."""
    bhwc = bhwc_of(watch.value)
    sizes = [lane("size", index, lanes) for index in range(lanes)]

    def in_any_lane(test: str) -> str:
        if lanes > 4:
            return f"any({test.format('size')})"
        return f"({' | '.join(f'({test.format(size)})' for size in sizes)})"

    largest = float_literal(LARGEST)
    is_large = in_any_lane(f"!({{0}} <= {largest})" if watch.is_sum else f"{{0}} > {largest}")
    is_finite_and_large = in_any_lane(f"({{0}} > {largest}) & ({{0}} < INFINITY)")
    return instantiate(
        "codegen/watch",
        **bhwc._asdict(),
        slices=bhwc.slices(lanes),
        lanes=lanes,
        stride=_stride(watch.value, lanes) if samples else 0,
        floatn=vector("float", lanes),
        value=masked("value", bhwc.channels, FLOAT, lanes),
        record=record,
        is_in_loop=watch.is_in_loop,
        is_large=is_large,
        is_lost=is_large if watch.is_sum else is_finite_and_large,
        peak=reduce("fmax({}, {})".format, sizes),
        ample=float_literal(_AMPLE_IF_FLUSHED if may_flush else SMALLEST),
        faint=float_literal(_FAINT_IF_FLUSHED if may_flush else SMALLEST),
        alarm=opencl.ALARM,
        normal=opencl.NORMAL,
        modest=opencl.MODEST,
    )
