"""All the raising passes, in the order that leaves the fewest ops between their results."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ... import dialects as d
from ..deduplicate import deduplicate
from ..remove_no_ops import RemoveNoOpsPass
from ..rewriting import PatternPass, rewrite
from ..session import current_session
from .attention import RaiseAttentionPass
from .layouts import ActivateBeforeTranspose, CancelTransposes, PutTimeBeforeHeads, UpdateInOwnShape
from .norms import RaiseNormsPass
from .rope import RaiseRopePass


def _patterns(each: PatternPass) -> list[RewritePattern]:
    return each.patterns() if current_session().is_enabled(each) else []


@dataclass(frozen=True)
class RaiseTransformersPass(ModulePass):
    """Raise norms, ropes and attention, and cancel the reshapes and transposes between them.

    Ropes and norms of heads end up as [batch, time, heads, depth], and layers share their mask and
    their tables. Run it before the passes that fold scales or move reshapes.
    """

    name = "raise-transformers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tidy = [
            *_patterns(RemoveNoOpsPass()),
            ActivateBeforeTranspose(),
            CancelTransposes(),
            UpdateInOwnShape(),
        ]
        layers = [*_patterns(RaiseNormsPass()), *_patterns(RaiseRopePass())]
        rewrite(op, [*tidy, *layers], when_stuck=deduplicate)
        # A norm takes in its scale before it moves, and attention finds its query already moved.
        for kinds, patterns in (
            (d.RopeOp | d.NormOp, [PutTimeBeforeHeads()]),
            (d.SoftmaxOp, _patterns(RaiseAttentionPass())),
        ):
            if any(isinstance(inner, kinds) for inner in op.walk()):
                rewrite(op, [*tidy, *patterns], when_stuck=deduplicate)
