"""Shrinks a graph while it still fails, by delta debugging."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ... import dialects as d
from ...dialects.fused import outer_operands
from ...dialects.model_file import ModelFile, model_file, set_model_file
from ...dialects.opencl import find_program
from ...dialects.resources import drop_unused_resources
from ...errors import CompileError

T = TypeVar("T")


def shrink(items: Sequence[T], fails: Callable[[list[T]], object], fewest: int = 1) -> list[T]:
    """Some of the items that still fail, and of which no single one can go.

    It drops halves, then quarters and so on, so a culprit among n items takes about 2 log n tries.
    """
    kept = list(items)
    size = len(kept)
    while True:
        size = max(1, min(size, len(kept)) // 2)
        count = len(kept)
        # From the end, since the start of a graph keeps the inputs that the failure came with.
        for start in reversed(range(0, len(kept), size)):
            rest = kept[:start] + kept[start + size :]
            if len(rest) >= fewest and fails(rest):
                kept = rest
        if size == 1 and len(kept) == count:
            return kept


def _is_source(op: Operation) -> bool:
    """It comes along with whichever op reads it."""
    return isinstance(op, d.Constant | d.ReadStateOp | ExtractOp) or op.name == "arith.constant"


def _own_ops(block: Block) -> list[Operation]:
    return [op for op in block.ops if op is not block.last_op and not _is_source(op)]


@dataclass(frozen=True)
class _Part:
    """Some ops of one block. What they read from other ops becomes an input."""

    ops: Sequence[Operation]
    outputs: Sequence[SSAValue]
    unbound: frozenset[Operation] = frozenset()
    """Constants that become inputs too."""

    @staticmethod
    def of(ops: Sequence[Operation]) -> "_Part":
        """A result that other ops read is an output, since patterns count a value's uses."""
        inside = {inner for op in ops for inner in op.walk()}
        return _Part(
            ops, [result for op in ops for result in op.results if _is_output(result, inside)]
        )

    def sources(self) -> list[Operation]:
        owners = (value.owner for op in self.ops for value in outer_operands(op))
        return list(dict.fromkeys(o for o in owners if isinstance(o, Operation) and _is_source(o)))

    def function(self) -> FuncOp:
        block = Block()
        copies: dict[SSAValue, SSAValue] = {}

        def copy(op: Operation) -> None:
            for value in outer_operands(op):
                owner = value.owner
                if value in copies:
                    continue
                if isinstance(owner, Operation) and _is_source(owner) and owner not in self.unbound:
                    copy(owner)
                else:
                    copies[value] = block.insert_arg(value.type, len(block.args))
                    copies[value].name_hint = value.name_hint
            block.add_op(op.clone(copies))

        for op in self.ops:
            copy(op)
        results = [copies[value] for value in self.outputs]
        block.add_op(ReturnOp(*results))
        return FuncOp("main", (block.arg_types, [value.type for value in results]), Region(block))


def _is_output(result: SSAValue, inside: set[Operation]) -> bool:
    users = [use.operation for use in result.uses]
    # A branch's condition is taken out of its tensor by an op that comes along with the branch.
    users += [u.operation for op in users if isinstance(op, ExtractOp) for u in op.result.uses]
    return any(user not in inside and not isinstance(user, ExtractOp) for user in users)


def _inner_blocks(ops: Sequence[Operation]) -> Iterator[Block]:
    return (block for op in ops for region in op.regions for block in region.blocks)


def _module_of(part: _Part, whole: ModuleOp) -> ModuleOp:
    function = part.function()
    main = d.main_function(whole)
    has_calls = any(op.name == "func.call" for op in function.walk())
    callees = [op.clone() for op in whole.ops if op is not main] if has_calls else []
    module = ModuleOp([function, *callees], dict(whole.attributes))
    # Its signatures and metadata speak of the whole model's inputs and outputs.
    set_model_file(module, ModelFile(uses=model_file(whole).uses))
    drop_unused_resources(module)
    return module


def check_reducible(module: ModuleOp) -> None:
    if find_program(module):
        raise CompileError("a compiled program can't be reduced; reduce its graph instead")


def reduce_module(module: ModuleOp, fails: Callable[[ModuleOp], object]) -> ModuleOp:
    """A small part of a graph on which `fails` is still true, as it must be of the whole.

    It drops ops, steps into loops, branches and groups, and then drops outputs and constants.
    `fails` gets a new module each time, and may change it.
    """
    check_reducible(module)
    best: _Part | None = None

    def is_better(part: _Part) -> bool:
        nonlocal best
        has_effect = part.outputs or any(not op.results for op in part.ops)
        if is_kept := bool(has_effect and fails(_module_of(part, module))):
            best = part
        return is_kept

    ops: list[Operation] = _own_ops(d.main_function(module).body.block)
    while ops:
        ops = shrink(ops, lambda rest: is_better(_Part.of(rest)))
        bodies = (_own_ops(block) for block in _inner_blocks(ops))
        if (body := next((each for each in bodies if is_better(_Part.of(each))), None)) is None:
            break
        ops = body
    part = _Part.of(ops)
    if not (best or is_better(part)):
        return module.clone()
    outputs = shrink(part.outputs, lambda rest: is_better(replace(part, outputs=rest)))
    part = replace(part, outputs=outputs)
    constants = frozenset(op for op in part.sources() if isinstance(op, d.Constant))
    ordered = [op for op in part.sources() if op in constants]
    shrink(ordered, lambda rest: is_better(replace(part, unbound=constants - {*rest})), fewest=0)
    return _module_of(best or part, module)
