"""Sorts the rows of attention's products into batches, heads and time.

Converters fold these into the products' axes in many ways. What tells them apart is which of the
query, the key and the mask changes from one row to the next.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ... import dialects as d
from .matching import NearMiss
from .views import Axis, Run, View, joined, strides_of


class Digit(NamedTuple):
    """A digit of the row's index: it steps by `unit` rows, `size` times."""

    size: int
    unit: int

    def run_in(self, view: View) -> Run:
        """Its elements in a view whose first axis is the rows."""
        unit = self.unit
        for run in reversed(view.axes[0]):
            if unit < run.size:
                return Run(self.size, run.stride * unit)
            unit //= run.size
        raise AssertionError("the digit is outside the rows")


def runs_in(view: View, digits: Sequence[Digit]) -> Axis:
    return joined(digit.run_in(view) for digit in digits)


def _edges(view: View, within_runs: bool) -> set[int]:
    """The numbers of rows at which a run begins, or else an axis of the view's value."""
    edges = {1}
    unit = 1
    for size, stride in reversed(view.axes[0]):
        for step in strides_of(d.shape_of(view.value)) if within_runs and stride else []:
            if step % stride == 0 and size % (step // stride) == 0:
                edges.add(unit * step // stride)
        edges.add(unit := unit * size)
    return edges


def _nests(edges: set[int]) -> bool:
    return all(high % low == 0 for low, high in pairwise(sorted(edges)))


def _digits(views: Sequence[View], matrix_rows: int) -> list[Digit]:
    edges = {matrix_rows}.union(*(_edges(view, within_runs=False) for view in views))
    if not _nests(edges):
        raise NearMiss("its operands divide the rows in ways that do not nest")
    for view in views:
        if _nests(finer := edges | _edges(view, within_runs=True)):
            edges = finer
    return [Digit(high // low, low) for low, high in pairwise(sorted(edges))][::-1]


def _axis_of(view: View, run: Run) -> int:
    """The axis of the view's value in which a run begins."""
    return sum(stride > run.stride for stride in strides_of(d.shape_of(view.value)))


class Rows(NamedTuple):
    every: list[Digit]
    batch: list[Digit]
    key_heads: list[Digit]
    group: list[Digit]
    """The query heads that share a key head."""
    time: list[Digit]

    @property
    def heads(self) -> list[Digit]:
        return self.key_heads + self.group


def sort_rows(query: View, key: View, value: View, masks: Sequence[View], matrix_rows: int) -> Rows:
    """Any choice between batch and head, or group and time, is right; this one moves no data."""
    rows = Rows(_digits([key, query, value, *masks], matrix_rows), [], [], [], [])
    is_cache = len(d.shape_of(key.value)) == 4
    keys_stride = max((run.stride for run in key.axes[1]), default=0)
    shared: list[Digit] = []
    for digit in rows.every:
        run = digit.run_in(key)
        if not run.stride and not digit.run_in(value).stride:
            shared.append(digit)
        elif _axis_of(key, run) == 0 and (is_cache or run.stride > keys_stride):
            rows.batch.append(digit)
        else:
            rows.key_heads.append(digit)
    head_runs = [*(digit.run_in(query) for digit in rows.key_heads), *query.axes[1]]
    head_axes = {_axis_of(query, run) for run in head_runs}
    if rope := query.op(d.RopeOp):
        # Heads share their angles, which change with time.
        head_axes |= {axis for axis, n in enumerate(d.shape_of(rope.cos)) if n == 1}
    for digit in shared:
        is_masked = masks and all(digit.run_in(mask).stride for mask in masks)
        is_folded = not is_masked and _axis_of(query, digit.run_in(query)) in head_axes
        (rows.group if digit.unit >= matrix_rows or is_folded else rows.time).append(digit)
    return rows
