"""Tells a wrong result from one that was only rounded differently.

No fixed tolerance does that: one last bit can flip a quantised step or a comparison, and sums may
cancel. So the reference runs again with noise of the size of rounding on every op, and a result
may be a few times as far from the exact one as those runs are.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Block, Operation, SSAValue

from .. import dialects as d
from ..dialects.control import Control
from ..dialects.tensors import Array
from .interpreter import evaluate, run_control

NOISE = {"f32": 2**-15, "f16": 2**-10, "f16-fast": 2**-7}
"""Relative, for one op. A long sum is further off than a single rounding."""
_UNDERFLOW = {"f32": 2**-126, "f16": 2**-24, "f16-fast": 2**-14}
_MARGIN = 2
_MOST_SEEDS = 8

Values = dict[SSAValue, Array]
Disturb = Callable[[Array], Array]


def _unchanged(array: Array) -> Array:
    return array


def _noise(size: float, seed: int) -> Disturb:
    rng = np.random.default_rng(seed)

    def disturb(array: Array) -> Array:
        if array.dtype.kind != "f":
            return array
        scale = math.copysign(max(abs(size), float(np.finfo(array.dtype).eps)), size)
        with np.errstate(all="ignore"):
            return np.asarray(array * (1 + scale * rng.standard_normal(array.shape, np.float32)))

    return disturb


def follow(op: Control, values: Values, run: Callable[[Operation], None]) -> None:
    """Give a loop or a branch its results. `run` does that for each op in it, in its turn."""

    def run_block(block: Block, arguments: Sequence[Array]) -> list[Array]:
        values.update(zip(block.args, arguments, strict=True))
        *ops, end = block.ops
        for inner in ops:
            run(inner)
        return [values[value] for value in end.operands]

    results = run_control(op, [values[value] for value in op.operands], run_block)
    values.update(zip(op.results, results, strict=True))


def _run_op(op: Operation, values: Values, disturb: Disturb) -> None:
    if isinstance(op, Control):
        return follow(op, values, lambda inner: _run_op(inner, values, disturb))
    if isinstance(op, ExtractOp):
        values[op.result] = values[op.tensor]
        return
    if isinstance(op, d.FusedOp):
        for member in op.stages or op.ops:
            _run_op(member, values, disturb)
        values.update(zip(op.results, [values[v] for v in op.ops[-1].results], strict=True))
        return
    if isinstance(op, d.ReadStateOp):
        values.setdefault(op.result, op.initial_array)
    if isinstance(op, d.ReadStateOp | d.WriteStateOp):
        return
    operands = [values[operand] for operand in op.operands]
    # Noise on a sum's terms shows how much they cancel.
    if isinstance(op, d.Anchor | d.AveragePool2DOp | d.ResizeOp):
        operands = [disturb(operand) for operand in operands]
    results = evaluate(op, operands)
    if not isinstance(op, d.GivesWholeNumbers):
        results = [disturb(result) for result in results]
    values.update(zip(op.results, results, strict=True))


def run_ops(
    ops: Iterable[Operation], given: Mapping[SSAValue, Array], disturb: Disturb = _unchanged
) -> Values:
    """`given`, and the results of the ops and of those inside groups."""
    values = dict(given)
    for op in ops:
        _run_op(op, values, disturb)
    return values


def distances(found: Array, expected: Array) -> Array:
    """For each element. NaN equals NaN, and is infinitely far from all else."""
    with np.errstate(all="ignore"):
        gaps = np.abs(found.astype(np.float64) - expected.astype(np.float64))
    # Large integers that differ may be the same float.
    gaps = np.where(np.isnan(gaps), np.inf, np.maximum(gaps, expected.dtype.kind != "f"))
    return np.where((found == expected) | (np.isnan(found) & np.isnan(expected)), 0, gaps)


def finite_norm(array: Array) -> float:
    return float(np.linalg.norm(array[np.isfinite(array)].astype(np.float64)))


def relative_error(found: Array, expected: Array, zero_point: int = 0) -> float:
    """The norm of the difference, over the norm of what was expected."""
    gap = float(np.linalg.norm(distances(found, expected).reshape(-1)))
    return gap / max(finite_norm(expected.astype(np.float64) - zero_point), 1e-30)


@dataclass(frozen=True)
class Mismatch:
    error: float
    """As `relative_error` gives it."""
    count: int
    """Of the elements that are further off than rounding puts them."""
    size: int
    worst: tuple[int, ...]
    found: float
    expected: float

    def __str__(self) -> str:
        return (
            f"relative error {self.error:.2g}, with {self.count:,} of {self.size:,} values off; "
            f"at {list(self.worst)} it is {self.found:.7g} and should be {self.expected:.7g}"
        )


def _is_within(gaps: Array, spread: Array) -> bool:
    """Both the largest gap, which finds one bad element, and the norm, which finds a bias."""
    is_stable = np.isfinite(spread)
    gaps = gaps[is_stable]
    allowed = _MARGIN * spread[is_stable]
    return bool(
        gaps.max(initial=0) <= allowed.max(initial=0)
        and np.linalg.norm(gaps) <= np.linalg.norm(allowed)
    )


def mismatch(
    found: Array,
    expected: Array,
    rerun: Callable[[Disturb], Array],
    precision: str,
    may_underflow: bool = True,
) -> Mismatch | None:
    """Nothing if rounding explains the difference. `rerun` computes `expected` with noise.

    One kernel's result `may_underflow` in halves; a model's output has no such excuse.
    """
    gaps = distances(found, expected)
    spread = np.zeros(expected.shape)
    if expected.dtype.kind == "f":
        typical = finite_norm(expected) / np.sqrt(expected.size)
        spread += (
            NOISE[precision] * typical / _MARGIN + _UNDERFLOW[precision if may_underflow else "f32"]
        )
    for seed in range(_MOST_SEEDS):
        # In both directions, since a step flips in only one.
        for sign in (1, -1):
            if _is_within(gaps, spread):
                return None
            noisy = rerun(_noise(sign * NOISE[precision], seed))
            spread = np.asarray(np.maximum(spread, distances(noisy, expected)))
    if _is_within(gaps, spread):
        return None
    excess = np.where(gaps > _MARGIN * spread, gaps, 0)
    worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
    error = relative_error(found, expected)
    count = int(np.count_nonzero(excess))
    return Mismatch(error, count, gaps.size, worst, found[worst].item(), expected[worst].item())
