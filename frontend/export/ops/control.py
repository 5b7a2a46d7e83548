"""Groups, loops and branches. A subgraph sees no outer value, so those become its arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from .... import dialects as d
from ....dialects.control import RepeatOp
from ....dialects.fused import outer_operands
from ..writer import Writer, writes

_Values: TypeAlias = Sequence[SSAValue]
_Run: TypeAlias = Callable[[Block, _Values], list[SSAValue]]
"""Copies one of the op's blocks for these arguments, and gives what that hands on."""


@writes(d.FusedOp, types=None)
def group(op: d.FusedOp, out: Writer) -> _Values:
    return out.inline(op.body.block, {})


def _captured(op: Operation) -> list[SSAValue]:
    inner = (each for region in op.regions for each in region.walk())
    read = {value for each in inner for value in each.operands}
    return [value for value in outer_operands(op) if value in read and not d.is_constant(value)]


def _runner(out: Writer, outer: Mapping[SSAValue, SSAValue]) -> _Run:
    return lambda block, given: out.inline(
        block, {**outer, **dict(zip(block.args, given, strict=True))}
    )


def _loop(
    out: Writer,
    initial: _Values,
    test: Callable[[_Run, _Values], SSAValue],
    step: Callable[[_Run, _Values], _Values],
) -> _Values:
    captured = _captured(out.op)
    count = len(initial)
    inputs = [*initial, *captured]

    def within(arguments: _Values) -> tuple[_Run, _Values]:
        outer = dict(zip(captured, arguments[count:], strict=True))
        return _runner(out, outer), arguments[:count]

    subgraphs = {
        "cond_subgraph_index": out.subgraph(inputs, lambda given: [test(*within(given))]),
        "body_subgraph_index": out.subgraph(
            inputs, lambda given: [*step(*within(given)), *given[count:]]
        ),
    }
    loop = out.operator("WHILE", inputs, [x.type for x in inputs], subgraphs=subgraphs)
    return loop.results[:count]


@writes(RepeatOp, types=None)
def repeat(op: RepeatOp, out: Writer) -> _Values:
    zero, one, count = (out.constant(n, np.int32) for n in (0, 1, op.count.data))
    return _loop(
        out,
        [zero, *op.initial],
        lambda _, given: out.add(d.LessOp(given[0], count)),
        lambda run, given: [out.add(d.AddOp(given[0], one)), *run(op.body.block, given)],
    )[1:]


@writes(scf.WhileOp, types=None)
def while_(op: scf.WhileOp, out: Writer) -> _Values:
    """TFLite's test hands nothing on. What MLIR's computes for the body, the body does again."""
    before = op.before_region.block
    after = op.after_region.block
    final = _loop(
        out,
        op.operands,
        lambda run, given: run(before, given)[0],
        lambda run, given: run(after, run(before, given)[1:]),
    )
    return _runner(out, {})(before, final)[1:]


@writes(scf.IfOp, types=None)
def if_(op: scf.IfOp, out: Writer) -> _Values:
    if not op.results:
        return []
    captured = _captured(op)

    def branch(block: Block) -> Block:
        return out.subgraph(
            captured, lambda given: out.inline(block, dict(zip(captured, given, strict=True)))
        )

    subgraphs = {
        "then_subgraph_index": branch(op.true_region.block),
        "else_subgraph_index": branch(op.false_region.block),
    }
    return out.operator("IF", [op.cond, *captured], op.result_types, subgraphs=subgraphs).results
