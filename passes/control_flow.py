"""What the passes on loops and branches share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ..dialects import GraphOp
from ..dialects.control import Control, Loop, block_of, bodies, check_carried
from .remarks import remarks_wanted
from .rewriting import is_dead, rewrite
from .session import current_session

Rule = Callable[[Control], bool]
"""Rewrites a loop or a branch, and says whether it did."""


def _is_open(op: Control) -> bool:
    """Those on other types than ours, or that are one kernel already, stand as they are."""
    try:
        check_carried(op)
    except VerifyException:
        return False
    return "kernel" not in op.attributes


def apply_rules(module: ModuleOp, rules: Sequence[Rule]) -> bool:
    """Try the rules on each op, inner ones first, until one changes it. Whether any did."""
    ops = [op for op in module.walk(region_first=True) if op.regions and isinstance(op, Control)]
    session = current_session()
    changed = False
    for op in filter(_is_open, ops):
        if session.may_rewrite() and (rule := next((rule for rule in rules if rule(op)), None)):
            session.count_rewrite(rule.__name__, op)
            changed = True
    return changed


def is_inside(value: SSAValue, op: Operation) -> bool:
    block = block_of(value)
    return block is not None and op.is_ancestor(block)


def insert(new: GraphOp, before: Operation) -> SSAValue:
    new.location = before.location
    Rewriter.insert_op(new, InsertPoint.before(before))
    return new.result


def inline(op: Operation, block: Block, arguments: Sequence[SSAValue]) -> None:
    """Put one run of a block in the op's place. Its last op hands on the results."""
    end = block.last_op
    assert end is not None
    Rewriter.inline_block(block, InsertPoint.before(op), arguments)
    Rewriter.replace_op(op, [], end.operands)
    Rewriter.erase_op(end)


def drop_carried(op: Control, dropped: Collection[int]) -> None:
    """Stop carrying the tensors at these positions, on which only they themselves depend."""

    def kept(values: Sequence[SSAValue]) -> list[SSAValue]:
        """They come last."""
        first = len(values) - len(op.results)
        return [value for i, value in enumerate(values) if i - first not in dropped]

    for body in bodies(op):
        body.end.operands = kept(body.end.operands)
        for inner in reversed(list(body.block.ops)):
            if is_dead(inner):
                Rewriter.erase_op(inner)
        for position, argument in enumerate(body.carried):
            if position in dropped:
                body.block.erase_arg(argument)
    results = kept(op.results)
    new = op.create(
        operands=kept(op.operands) if isinstance(op, Loop) else op.operands,
        result_types=[result.type for result in results],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    replace_control(op, new, results)


def replace_control(op: Operation, new: Operation, results: Sequence[SSAValue]) -> None:
    """`results` are those of `op` that `new` gives. Nothing uses the others."""
    new.location = op.location
    Rewriter.insert_op(new, InsertPoint.before(op))
    for old, result in zip(results, new.results, strict=True):
        result.name_hint = old.name_hint
        old.replace_all_uses_with(result)
    Rewriter.erase_op(op)


@dataclass(frozen=True)
class RulesPass(ModulePass, ABC):
    """A pass that applies its rules to a fixed point, erasing the ops that nothing uses."""

    @abstractmethod
    def rules(self) -> list[Rule]: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = self.rules()
        rewrite(op, [], when_stuck=lambda module: apply_rules(module, rules))
        if remarks_wanted():
            # Only a last try's remarks are true, so the others were dropped.
            apply_rules(op, rules)
