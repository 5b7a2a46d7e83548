"""Loops and branches, whose subgraphs become regions."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from ... import dialects as d
from ...dialects.control import condition_of
from ...dialects.tensors import require, spec_of
from ..builder import Builder
from ..importing.scope import Operand, Value
from ..node import Node
from ..tflite.model import Unsupported
from .registry import Kind, translates

Branch = Callable[[], Sequence[Operand | SSAValue]]

_MOST_PEELED = 2
"""Steps that may run ahead of a loop until its shapes settle. A list's placeholder takes one."""


def _stored(item: Operand | SSAValue) -> SSAValue:
    return item.stored() if isinstance(item, Operand) else item


def _flag(graph: Builder, value: SSAValue) -> SSAValue:
    spec = spec_of(value)
    require(spec.size == 1 and spec.dtype == np.bool_, "its condition must be one boolean")
    return graph.reshape(value, ())


def _condition(graph: Builder, flag: SSAValue) -> SSAValue:
    graph.append(op := condition_of(flag))
    return op.result


def _results(node: Node, items: Sequence[Operand | SSAValue]) -> list[Value]:
    count = len(node.outputs)
    require(len(items) == count, f"lists {count} outputs, but its subgraph gives {len(items)}")
    return [
        item.passed(tensor) if isinstance(item, Operand) else item
        for item, tensor in zip(items, node.outputs, strict=True)
    ]


def _choose(
    node: Node, graph: Builder, flag: SSAValue, then: Branch, otherwise: Branch
) -> Sequence[Operand | SSAValue]:
    """A condition that the input shapes decide leaves only its branch."""
    if (known := d.constant_value(flag)) is not None:
        return then() if known else otherwise()
    variables = node.variables
    blocks = (Block(), Block())
    before = variables.assigned
    handed = list[list[SSAValue]]()
    assigned = list[dict[str, SSAValue]]()
    changed: dict[str, None] = {}
    for block, branch in zip(blocks, (then, otherwise), strict=True):
        variables.assigned = dict(before)
        with graph.inside(block):
            handed.append([_stored(item) for item in branch()])
        assigned.append(variables.assigned)
        changed.update(dict.fromkeys(variables.changed_since(before)))
    for block, values, variables.assigned in zip(blocks, handed, assigned, strict=True):
        values += map(variables.read, changed)
        block.add_op(scf.YieldOp(*values))
    first, second = ([value.type for value in values] for values in handed)
    require(len(first) == len(second), "its branches give different numbers of outputs")
    if first != second:
        raise Unsupported("its branches give different shapes or types")
    graph.append(op := scf.IfOp(_condition(graph, flag), first, [blocks[0]], [blocks[1]]))
    count = len(first) - len(changed)
    variables.assigned = before | dict(zip(changed, op.results[count:], strict=True))
    return op.results[:count]


def _branch(node: Node, subgraph: int) -> Branch:
    return lambda: node.subgraphs.call(subgraph, node.operands[1:])


@translates("IF", inputs=None, kind=Kind.PASSES, takes_complex=True, has_effect=True)
def if_(node: Node, graph: Builder) -> list[Value]:
    """Only the chosen branch runs. Both must give the same shapes, unless the choice is known."""
    options = node.options("IfOptions")
    flag = _flag(graph, node.input(0))
    indices = options.then_subgraph_index, options.else_subgraph_index
    return _results(node, _choose(node, graph, flag, *(_branch(node, i) for i in indices)))


@translates("STABLEHLO_CASE", inputs=None, kind=Kind.PASSES, takes_complex=True, has_effect=True)
def case(node: Node, graph: Builder) -> list[Value]:
    """As `IF`. An index out of range means the last branch."""
    branches: list[int] = node.options("StablehloCaseOptions").branch_subgraph_indices.tolist()
    index = node.stored(0)
    require(branches, "has no branches")
    require(spec_of(index).size == 1 and d.dtype_of(index) == np.int32, "takes one int32 first")
    index = graph.reshape(index, ())
    last = graph.constant(len(branches) - 1, np.int32)
    index = graph.add(d.SelectOp(graph.add(d.LessOp(index, graph.like(0, index))), last, index))

    def among(low: int, high: int) -> Branch:
        """Halving keeps the nesting shallow, and the trips to the host few."""
        if high - low == 1:
            return _branch(node, branches[low])
        middle = (low + high) // 2
        return lambda: _choose(
            node,
            graph,
            graph.add(d.LessOp(index, graph.like(middle, index))),
            among(low, middle),
            among(middle, high),
        )

    return _results(node, among(0, len(branches))())


class _Loop:
    def __init__(self, node: Node, graph: Builder, test: int, body: int) -> None:
        self.node = node
        self.graph = graph
        self.test = test
        self.body = body
        self.values: list[Operand | SSAValue] = list(node.operands)
        subgraph = node.subgraphs.subgraph(body)
        require(
            len(subgraph.inputs) == len(subgraph.outputs) == len(self.values),
            f"its inputs don't match those of subgraph {body}, or that subgraph's outputs",
        )
        # The others stay outside the loop, where a constant is still known to be one.
        pairs = enumerate(zip(subgraph.inputs, subgraph.outputs, strict=True))
        self.changing = [position for position, (old, new) in pairs if old != new]
        self.variables: list[str] = []

    def flag(self, values: Sequence[Operand | SSAValue]) -> SSAValue:
        outputs = self.node.subgraphs.call(self.test, values)
        require(len(outputs) == 1, "its condition must be one boolean")
        return _flag(self.graph, outputs[0].stored())

    def carried(self, values: Sequence[Operand | SSAValue]) -> list[SSAValue]:
        tensors = [_stored(values[position]) for position in self.changing]
        return [*tensors, *map(self.node.variables.read, self.variables)]

    def take(self, carried: Sequence[SSAValue]) -> list[Operand | SSAValue]:
        """The reverse of `carried`."""
        count = len(self.changing)
        variables = self.node.variables
        variables.assigned = variables.assigned | dict(
            zip(self.variables, carried[count:], strict=True)
        )
        given = dict(zip(self.changing, carried, strict=False))
        return [given.get(position, value) for position, value in enumerate(self.values)]

    def attempt(self) -> tuple[scf.WhileOp, list[str]]:
        """The loop, which is right only if it assigns no variables but those that it carries."""
        graph = self.graph
        variables = self.node.variables
        initial = self.carried(self.values)
        types = [value.type for value in initial]
        before = variables.assigned
        test = Block(arg_types=types)
        body = Block(arg_types=types)
        with graph.inside(test):
            flag = self.flag(values := self.take(test.args))
            handed = [*test.args[: len(self.changing)], *self.carried(values)[len(self.changing) :]]
            graph.append(scf.ConditionOp(_condition(graph, flag), *handed))
        with graph.inside(body):
            outputs = self.node.subgraphs.call(self.body, self.take(body.args))
            graph.append(scf.YieldOp(*self.carried(outputs)))
        missed = [id for id in variables.changed_since(before) if id not in self.variables]
        variables.assigned = before
        return scf.WhileOp(initial, types, [test], [body]), missed

    def translate(self) -> Sequence[Operand | SSAValue]:
        for _ in range(_MOST_PEELED + 1):
            op, missed = self.attempt()
            while missed:
                op.drop_all_references()
                self.variables += missed
                op, missed = self.attempt()
            end = op.after_region.block.last_op
            if end and end.operand_types == op.result_types:
                self.graph.append(op)
                return self.take(op.results)
            op.drop_all_references()
            if (goes_on := d.constant_value(self.flag(self.values))) is None:
                break
            if not goes_on:
                return self.values
            self.values = list(self.node.subgraphs.call(self.body, self.values))
        raise Unsupported("a tensor changes its shape from step to step")


@translates("WHILE", inputs=None, kind=Kind.PASSES, takes_complex=True, has_effect=True)
def while_(node: Node, graph: Builder) -> list[Value]:
    """Tensors must keep their shapes. Setting one item of a list, as Keras does, is in place."""
    options = node.options("WhileOptions")
    loop = _Loop(node, graph, options.cond_subgraph_index, options.body_subgraph_index)
    return _results(node, loop.translate())
