"""Turns a loop whose counter runs between constants into a `tflgpu.repeat`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from .. import dialects as d
from ..dialects.control import MOST_STEPS, STEP_TYPE, Control, NextOp, RepeatOp, bodies, flag_of
from ..dialects.tensors import Array, spec_of
from ..reference import evaluate
from .control_flow import Rule, RulesPass, drop_carried, insert, replace_control
from .remarks import remark
from .rewriting import is_open


class _Counter(NamedTuple):
    start: Array
    stride: int

    def at(self, step: int) -> Array | None:
        """None if it has wrapped around by then."""
        value = self.start.item() + step * self.stride
        limits = np.iinfo(self.start.dtype)
        return np.full_like(self.start, value) if limits.min <= value <= limits.max else None


def _integer(value: SSAValue) -> Array | None:
    spec = spec_of(value)
    return d.constant_value(value) if spec.size == 1 and spec.dtype.kind == "i" else None


def _counter(initial: SSAValue, old: SSAValue, new: SSAValue) -> _Counter | None:
    op = new.owner
    start = _integer(initial)
    if start is None or not isinstance(op, d.AddOp | d.SubOp):
        return None
    other = op.rhs if op.lhs is old else op.lhs if isinstance(op, d.AddOp) else None
    if other is None or old not in op.operands or (stride := _integer(other)) is None:
        return None
    return _Counter(start, stride.item() * (1 if isinstance(op, d.AddOp) else -1))


def _counters(op: Control) -> dict[int, _Counter]:
    body = bodies(op)[-1]
    found = map(_counter, op.operands, body.carried, body.handed)
    return {position: counter for position, counter in enumerate(found) if counter}


def _steps_while(flag: SSAValue | None, counters: dict[SSAValue, _Counter]) -> float | None:
    """The first step at which the flag is false: infinity if there is none, None if unknown."""
    op = flag and flag.owner
    if (known := d.constant_value(flag)) is not None:
        return math.inf if known.item() else 0
    if isinstance(op, d.ReshapeOp | d.LogicalAndOp):
        steps = [_steps_while(operand, counters) for operand in op.operands]
        return None if None in steps else min(n for n in steps if n is not None)
    if not isinstance(op, d.ComparisonOp):
        return None
    counted, other = (op.lhs, op.rhs) if op.lhs in counters else (op.rhs, op.lhs)
    if counted not in counters or (limit := _integer(other)) is None:
        return None
    counter = counters[counted]
    meets = max((limit.item() - counter.start.item()) // (counter.stride or 1), 0)
    # A comparison can only change where the counter meets or passes its limit.
    for step in (0, meets, meets + 1):
        if (value := counter.at(step)) is None:
            return None
        if not evaluate(op, [value, limit] if counted is op.lhs else [limit, value])[0].item():
            return step
    return None


def count_steps(op: Control) -> bool:
    if not isinstance(op, scf.WhileOp):
        return False
    test, body = bodies(op)
    only_tests = all(is_open(x) or isinstance(x, ExtractOp) for x in list(test.block.ops)[:-1])
    if test.handed != test.carried or not only_tests:
        return False
    counters: dict[SSAValue, _Counter] = {
        test.carried[position]: counter for position, counter in _counters(op).items()
    }
    steps = _steps_while(flag_of(test.end.operands[0]), counters)
    if steps is None or steps > MOST_STEPS:
        remark(op, "is tested on the host: its condition is not a counter against a constant")
        return False
    if not steps:
        Rewriter.replace_op(op, [], op.operands)
        return True
    Rewriter.replace_op(body.end, NextOp(*body.handed))
    body.block.insert_arg(STEP_TYPE, 0).name_hint = "step"
    loop = RepeatOp(int(steps), op.operands, op.after_region.detach_block(0))
    replace_control(op, loop, op.results)
    return True


def derive_counters(op: Control) -> bool:
    """A counter is computed from the step, so that no step waits for the one before."""
    if not isinstance(op, RepeatOp):
        return False
    (body,) = bodies(op)
    derived = list[int]()
    for position, counter in _counters(op).items():
        first = body.block.first_op
        shape, dtype = spec_of(op.results[position])
        travel = op.count.data * counter.stride
        if (last := counter.at(op.count.data)) is None or abs(travel) > np.iinfo(dtype).max:
            continue
        assert first is not None
        value = op.step if dtype == np.int32 else insert(d.CastOp(op.step, dtype), first)
        if counter.stride != 1:
            value = insert(d.MulOp(value, insert(d.ConstantOp(counter.stride, dtype), op)), first)
        if counter.start.item() or shape:
            value = insert(d.AddOp(value, op.initial[position]), first)
        body.carried[position].replace_all_uses_with(value)
        op.results[position].replace_all_uses_with(insert(d.ConstantOp(last), op))
        derived.append(position)
    if derived:
        drop_carried(op, derived)
    return bool(derived)


@dataclass(frozen=True)
class CountLoopsPass(RulesPass):
    """Turn an `scf.while` with a known number of steps into a `tflgpu.repeat`.

    Its condition must compare counters with constants. A counter is one integer that starts as a
    constant, and that each step adds a constant to.
    """

    name = "count-loops"

    def rules(self) -> list[Rule]:
        return [count_steps, derive_counters]
