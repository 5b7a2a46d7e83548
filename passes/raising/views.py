"""Follows a tensor's axes up through the ops that only move or repeat its elements.

A pattern names the axes that it cares about once, at its last op. Whatever reshapes, transposes
and broadcasts lie above, a view then says where those axes are in each value that it reaches.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypeVar

from xdsl.ir import Operation, SSAValue

from ... import dialects as d
from ...dialects.tensors import Shape
from ..rewriting import is_open, producer

OpT = TypeVar("OpT", bound=Operation)


class Run(NamedTuple):
    """Evenly spaced elements of a value, in row-major order. A stride of 0 repeats one."""

    size: int
    stride: int


Axis: TypeAlias = tuple[Run, ...]
"""The digits of an index, the slowest first. An axis of size 1 has none."""


def strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def size_of(axis: Iterable[Run]) -> int:
    return math.prod(run.size for run in axis)


def joined(runs: Iterable[Run]) -> Axis:
    """The same elements in the fewest runs."""
    result: list[Run] = []
    for size, stride in runs:
        if result and result[-1].stride == size * stride:
            result[-1] = Run(result[-1].size * size, stride)
        elif size > 1:
            result.append(Run(size, stride))
    return tuple(result)


def broadcast_runs(shape: Shape, full: Shape) -> list[Run]:
    """For each axis of `full`, the elements along it of a tensor that broadcasts to it."""
    shape = (1,) * (len(full) - len(shape)) + shape
    return [
        Run(m, s if n > 1 else 0) for n, s, m in zip(shape, strides_of(shape), full, strict=True)
    ]


@lru_cache(maxsize=1024)
def _moved(axis: Axis, places: Axis) -> Axis | None:
    """`places` has, for each axis of the present value, where it lies in another."""
    result: list[Run] = []
    units = strides_of([place.size for place in places])
    for run in axis:
        if not run.stride:
            result.append(run)
        for place, unit in zip(places, units, strict=True):
            low = max(run.stride, unit)
            high = min(run.stride * run.size, unit * place.size)
            if low < high:
                if high % low or low % unit or low % run.stride:
                    return None
                result.append(Run(high // low, place.stride * (low // unit)))
    return joined(result)


def _repeats(shape: Shape, multiples: Sequence[int]) -> list[Run]:
    axes = zip(multiples, shape, strides_of(shape), strict=True)
    return [run for count, n, stride in axes for run in (Run(count, 0), Run(n, stride))]


def source_places(op: object) -> list[Run] | None:
    """Where the result's axes lie in the first operand, if the op only moves or repeats that."""
    if not isinstance(op, d.GraphOp) or not op.operands or not is_open(op):
        return None
    match op:
        case d.ReshapeOp() | d.CopyOp():
            return [Run(math.prod(d.shape_of(op.input)), 1)]
        case d.TransposeOp():
            runs = broadcast_runs(d.shape_of(op.input), d.shape_of(op.input))
            return [runs[axis] for axis in op.permutation.data]
        case d.BroadcastOp():
            return broadcast_runs(d.shape_of(op.input), d.shape_of(op.result))
        case d.TileOp():
            return _repeats(d.shape_of(op.input), op.multiples.data)
        case d.ConcatOp() if len(set(op.inputs)) == 1:
            shape = d.shape_of(op.inputs[0])
            counts = [len(op.inputs) if axis == op.axis.data else 1 for axis in range(len(shape))]
            return _repeats(shape, counts)
        case _:
            return None


class View(NamedTuple):
    """All the elements of `value`, arranged along a pattern's own axes."""

    value: SSAValue
    axes: tuple[Axis, ...]

    @staticmethod
    def of(value: SSAValue, shape: Shape | None = None) -> View:
        """The value as it is, or reshaped."""
        shape = d.shape_of(value) if shape is None else shape
        return View(value, tuple(joined([run]) for run in broadcast_runs(shape, shape)))

    @property
    def shape(self) -> Shape:
        return tuple(map(size_of, self.axes))

    @property
    def is_in_order(self) -> bool:
        """Whether a reshape of the value gives the view."""
        return self == View.of(self.value, self.shape)

    def varies(self, axis: int) -> bool:
        return any(run.stride for run in self.axes[axis])

    def op(self, kind: type[OpT]) -> OpT | None:
        return producer(self.value, kind)

    def moved(self, source: SSAValue, places: Sequence[Run]) -> View | None:
        """None if an axis would have to be cut where its size does not divide."""
        places = joined(places)
        axes = [_moved(axis, places) for axis in self.axes]
        return None if None in axes else View(source, tuple(axis or () for axis in axes))

    def above(self) -> View | None:
        """The same elements one op further up, if that op only moves or repeats them."""
        owner = self.value.owner
        if isinstance(owner, Operation) and (places := source_places(owner)) is not None:
            return self.moved(owner.operands[0], places)
        return None

    def traced(self) -> View:
        """The same elements in the value that computes them."""
        view = self
        while above := view.above():
            view = above
        return view

    def operand(self, value: SSAValue) -> View | None:
        """The elements that this value's elementwise op reads from one of its operands."""
        return self.moved(value, broadcast_runs(d.shape_of(value), d.shape_of(self.value)))

    def operands(self, kind: type[d.ElementwiseOp]) -> list[View]:
        """The traced operands of the op that makes this value, or none if it is of another kind."""
        op = self.op(kind)
        views = [self.operand(value) for value in op.operands] if op else []
        return [] if None in views else [view.traced() for view in views if view]

    def shrunk(self, axes: Iterable[int]) -> View:
        """With size 1 on those of the axes along which it only repeats."""
        flat = {axis for axis in axes if not self.varies(axis)}
        return View(self.value, tuple(() if i in flat else a for i, a in enumerate(self.axes)))
