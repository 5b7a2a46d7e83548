"""Common subexpression elimination."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from .rewriting import is_open


@dataclass
class _ReuseEarlierOp(RewritePattern):
    """Must see the ops once each, in order."""

    earlier: dict[Hashable, Operation] = field(default_factory=dict[Hashable, Operation])

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not is_open(op):
            return
        settings = frozenset(op.properties.items()), frozenset(op.attributes.items())
        key = (op.parent, op.name, tuple(op.operands), tuple(op.result_types), settings)
        if (first := self.earlier.setdefault(key, op)) is not op:
            rewriter.replace_all_uses_with(op.results[0], first.results[0])
            rewriter.erase(op)


def deduplicate(module: ModuleOp) -> bool:
    """Whether anything changed."""
    return PatternRewriteWalker(_ReuseEarlierOp(), apply_recursively=False).rewrite_module(module)


@dataclass(frozen=True)
class DeduplicatePass(ModulePass):
    """Keep the first of equal ops on the same operands (common subexpression elimination).

    Constants are equal when their types and all their bits are.
    """

    name = "deduplicate"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        deduplicate(op)
