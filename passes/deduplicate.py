"""Common subexpression elimination.

xDSL's pass would also merge foreign ops and the members of two groups, so this uses its comparison
of ops and chooses the ops itself.
"""

from collections import ChainMap
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.transforms.common_subexpression_elimination import OperationInfo

from ..dialects import QuantizedConstantOp
from .rewriting import CONTROL_FLOW, is_open
from .session import current_session


class _Key(OperationInfo):
    def __hash__(self) -> int:
        # Hashing packed weights would read all of a mapped file.
        is_packed = isinstance(op := self.op, QuantizedConstantOp)
        return hash(op.scales) if is_packed else super().__hash__()


def _reuse_earlier_ops(parent: Operation, outer: ChainMap[_Key, Operation]) -> bool:
    session = current_session()
    changed = False
    for block in (block for region in parent.regions for block in region.blocks):
        earlier = outer.new_child() if parent.name in CONTROL_FLOW else ChainMap[_Key, Operation]()
        for op in block.ops:
            if op.regions:
                changed |= _reuse_earlier_ops(op, earlier)
            elif is_open(op) and (first := earlier.setdefault(_Key(op), op)) is not op:
                if not session.may_rewrite():
                    break
                session.count_rewrite("reuse_earlier_op", op)
                for result, kept in zip(op.results, first.results, strict=True):
                    result.replace_all_uses_with(kept)
                Rewriter.erase_op(op)
                changed = True
    return changed


def deduplicate(module: ModuleOp) -> bool:
    """Whether anything changed."""
    return current_session().is_enabled(DeduplicatePass()) and _reuse_earlier_ops(
        module, ChainMap()
    )


@dataclass(frozen=True)
class DeduplicatePass(ModulePass):
    """Keep the first of equal ops on the same operands (common subexpression elimination).

    Constants are equal when their types and all their bits are. A loop or a branch reuses the ops
    ahead of it.
    """

    name = "deduplicate"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        deduplicate(op)
