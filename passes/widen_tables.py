"""Takes the arithmetic around a table into it, where all of it depends on the same byte.

A quantised swish, `x * sigmoid(x)`, is then one lookup, with no product or rescale after it.
"""

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from .. import dialects as d
from ..dialects.tensors import Array, spec_of
from ..reference.registry import MEANINGS, apply_meaning
from .rewriting import is_open, replace

_MOST_OPS = 32
"""In one table. A search starts at every op, so with no limit a long chain takes quadratic time."""


def _is_byte(value: SSAValue) -> bool:
    return d.dtype_of(value).name in ("int8", "uint8")


def _scalar(value: SSAValue) -> Array | None:
    array = d.constant_value(value) if spec_of(value).size == 1 else None
    return None if array is None else array.reshape(())


def _can_tabulate(op: Operation) -> bool:
    """Only on integers does every device agree with the reference."""
    if not (isinstance(op, d.ElementwiseOp) and is_open(op) and type(op) in MEANINGS):
        return False
    return all(d.dtype_of(value).kind != "f" for value in (*op.operands, op.result))


def _function_of_a_byte(last: d.GraphOp) -> tuple[SSAValue, list[Operation]] | None:
    """The byte, and the ops that lead from it through a table to `last` and nowhere else."""
    ops: list[Operation] = []
    inputs: list[SSAValue] = [last.result]
    op: Operation | None = last
    while op is not None and len(ops) < _MOST_OPS:
        ops.append(op)
        inputs.remove(op.results[0])
        inputs += [x for x in dict.fromkeys(op.operands) if x not in inputs and _scalar(x) is None]
        has_table = any(isinstance(each, d.LookupOp) for each in ops)
        if has_table and len(ops) > 1 and len(inputs) == 1 and _is_byte(inputs[0]):
            return inputs[0], ops[::-1]
        # A producer joins only once all its users have, so `ops` stays in reverse order.
        producers = (x.owner for x in inputs if all(use.operation in ops for use in x.uses))
        op = next((o for o in producers if isinstance(o, Operation) and _can_tabulate(o)), None)
    return None


def _table(byte: SSAValue, ops: list[Operation]) -> Array:
    limits = np.iinfo(d.dtype_of(byte))
    arrays = {x: array for op in ops for x in op.operands if (array := _scalar(x)) is not None}
    arrays[byte] = np.arange(limits.min, limits.max + 1, dtype=limits.dtype)
    for op in ops:
        (arrays[op.results[0]],) = apply_meaning(op, [arrays[x] for x in op.operands])
    return arrays[ops[-1].results[0]]


class WidenTable(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not (isinstance(op, d.GraphOp) and _can_tabulate(op) and _is_byte(op.result)):
            return
        if (found := _function_of_a_byte(op)) is None:
            return
        byte, ops = found
        # A constant of one element may still raise the rank.
        if d.shape_of(byte) == d.shape_of(op.result):
            replace(rewriter, op, d.LookupOp(byte, _table(byte, ops)))
