"""Takes the products that depend on a loop's step, but on no step before, out of the loop."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from .. import dialects as d
from ..dialects.control import Control, RepeatOp
from ..dialects.tensors import MAX_RANK, Array, spec_of
from ..reference import evaluate
from .control_flow import Rule, RulesPass, insert, is_inside
from .rewriting import is_open, with_operands

_LARGEST_TABLE = 2**24
"""Elements of one tensor for all steps. 64 MB is as much as saving launches is worth."""
_MOST_EVALUATIONS = 20_000
"""Of ops in NumPy, to learn an index at every step. They take about half a second."""


class _Tables:
    """A value's table holds it for each step, along a new first axis."""

    def __init__(self, loop: RepeatOp) -> None:
        self.loop = loop
        self.count = loop.count.data
        self._indices: dict[SSAValue, None] = {loop.step: None}
        """The short tensors of integers that only the step decides, in order."""
        self.possible: set[SSAValue] = set()
        self._made: dict[SSAValue, SSAValue] = {}
        for op in loop.body.ops:
            if isinstance(op, d.GraphOp) and is_open(op) and len(op.results) == 1:
                if self._is_index(op):
                    self._indices[op.result] = None
                elif self._can_batch(op):
                    self.possible.add(op.result)

    def _is_outer(self, value: SSAValue) -> bool:
        return not is_inside(value, self.loop)

    def _is_index(self, op: d.GraphOp) -> bool:
        spec = spec_of(op.result)
        return (
            isinstance(op, d.ElementwiseOp | d.MovesData)
            and spec.dtype.kind != "f"
            and self.count * max(spec.size, len(self._indices)) <= _MOST_EVALUATIONS
            and all(v in self._indices or isinstance(v.owner, d.ConstantOp) for v in op.operands)
        )

    def _can_batch(self, op: d.GraphOp) -> bool:
        spec = spec_of(op.result)
        varying = [v for v in op.operands if not self._is_outer(v)]
        if self.count * spec.size > _LARGEST_TABLE or len(spec.shape) >= MAX_RANK or not varying:
            return False
        if isinstance(op, d.GatherOp):
            is_listed = op.indices in self._indices or op.indices in self.possible
            fits = len(d.shape_of(op.indices)) < MAX_RANK and not op.batch_dims.data
            return varying == [op.indices] and is_listed and fits
        if isinstance(op, d.FullyConnectedOp):
            return varying == [op.input] and op.input in self.possible
        return isinstance(op, d.ElementwiseOp | d.ReshapeOp) and self.possible.issuperset(varying)

    def _evaluated(self, index: SSAValue) -> Array:
        steps = np.arange(self.count, dtype=np.int32)
        values: dict[SSAValue, list[Array]] = {self.loop.step: list(map(np.asarray, steps))}
        for value in self._indices:
            if index not in values and isinstance(op := value.owner, Operation):
                constants = ((v, d.constant_value(v)) for v in op.operands)
                columns = [values[v] if c is None else [c] * self.count for v, c in constants]
                values[value] = [evaluate(op, row)[0] for row in zip(*columns, strict=True)]
        return np.stack(values[index])

    def _add(self, op: d.GraphOp) -> SSAValue:
        return insert(op, self.loop)

    def _gathered(self, op: d.GatherOp) -> SSAValue:
        shape = d.shape_of(op.input)
        axis = op.axis.data
        indices = self.of(op.indices)
        listed = d.constant_value(indices)
        if listed is not None and np.array_equal(listed.reshape(-1), np.arange(shape[axis])):
            table = self._shaped(op.input, (*shape[:axis], *listed.shape, *shape[axis + 1 :]))
        else:
            table = self._add(d.GatherOp(op.input, indices, axis))
        others = [i for i in range(len(d.shape_of(table))) if i != axis]
        return self._add(d.TransposeOp(table, [axis, *others])) if axis else table

    def _shaped(self, table: SSAValue, shape: tuple[int, ...]) -> SSAValue:
        return table if d.shape_of(table) == shape else self._add(d.ReshapeOp(table, shape))

    def _batched(self, op: d.GraphOp) -> SSAValue:
        shape = d.shape_of(op.result)
        if isinstance(op, d.GatherOp):
            return self._gathered(op)
        if isinstance(op, d.ReshapeOp):
            return self._shaped(self.of(op.input), (self.count, *shape))

        def operand(value: SSAValue) -> SSAValue:
            own = d.shape_of(value)
            wide = (self.count, *[1] * (len(shape) - len(own)), *own)
            return value if self._is_outer(value) else self._shaped(self.of(value), wide)

        return self._add(with_operands(op, list(map(operand, op.operands)), (self.count, *shape)))

    def of(self, value: SSAValue) -> SSAValue:
        if value not in self._made:
            if value in self._indices:
                self._made[value] = self._add(d.ConstantOp(self._evaluated(value)))
            else:
                assert isinstance(value.owner, d.GraphOp)
                self._made[value] = self._batched(value.owner)
        return self._made[value]


def batch_products(op: Control) -> bool:
    if not isinstance(op, RepeatOp):
        return False
    tables = _Tables(op)
    products = [
        inner
        for inner in op.body.ops
        if isinstance(inner, d.FullyConnectedOp) and inner.result in tables.possible
    ]
    for product, table in [(product, tables.of(product.result)) for product in products]:
        Rewriter.replace_op(product, [], [insert(d.GatherOp(table, op.step, 0), product)])
    return bool(products)


@dataclass(frozen=True)
class BatchLoopsPass(RulesPass):
    """Compute a `fully_connected` for all steps of a `tflgpu.repeat` at once, ahead of it.

    Its input must come from rows that the step picks, through elementwise ops and reshapes, as a
    recurrent layer's does. The loop then reads one row of the product.
    """

    name = "batch-loops"

    def rules(self) -> list[Rule]:
        return [batch_products]
