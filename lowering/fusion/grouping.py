"""The rewrite that both fusion passes end in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint

from ...dialects import FusedOp, GraphOp
from ...passes.rewriting import Counted

Member = GraphOp | FusedOp


def gather(members: Sequence[Member], rewriter: PatternRewriter) -> FusedOp:
    """Move the ops into a group that stands, and is used, where the last one was."""
    last = members[-1]
    following = last.next_op
    uses = [list(result.uses) for result in last.results]
    assert following is not None
    for member in members:
        member.detach()
    group = rewriter.insert(FusedOp(members), InsertPoint.before(following))
    for old, new, own_uses in zip(last.results, group.results, uses, strict=True):
        new.name_hint = old.name_hint
        for use in own_uses:
            use.operation.operands[use.index] = new
    for member in members:
        if "kernel" in member.attributes:
            group.attributes["kernel"] = member.attributes.pop("kernel")
    return group


@dataclass
class FormGroups(RewritePattern):
    groups: Mapping[Operation, Sequence[Member]]
    """By their last member."""
    as_stages: bool

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        members = self.groups.get(op, ())
        if len(members) > 1:
            if self.as_stages:
                members = [m if isinstance(m, FusedOp) else gather([m], rewriter) for m in members]
            gather(members, rewriter)

    def apply_to(self, function: FuncOp) -> None:
        PatternRewriteWalker(Counted([self]), apply_recursively=False).rewrite_region(function.body)
