"""What the graph passes share: the driver, and helpers that keep locations and clean up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint

from ..dialects import ConstantOp, FusedOp, GraphOp, SuppressOp, dtype_of, tensor_type
from ..dialects.fused import outer_operands
from ..dialects.tensors import Shape
from .remarks import collect_remarks, remarks_wanted

OpT = TypeVar("OpT", bound=Operation)


def is_open(op: Operation) -> bool:
    """Whether a pass may rewrite the op. Groups and chosen kernels stand as they are."""
    return (
        isinstance(op, GraphOp)
        and "kernel" not in op.attributes
        and not isinstance(op.parent_op(), FusedOp)
    )


def producer(value: SSAValue, kind: type[OpT]) -> OpT | None:
    """The op that defines the value, if it is of this kind and open to rewriting."""
    owner = value.owner
    return owner if isinstance(owner, kind) and is_open(owner) else None


def is_dead(op: Operation) -> bool:
    return (
        isinstance(op, GraphOp | FusedOp | SuppressOp)
        and all(result.first_use is None for result in op.results)
        and op.parent is not None
        and not isinstance(op.parent_op(), FusedOp)
    )


def erase(rewriter: PatternRewriter, op: Operation) -> None:
    """Erase an unused op and all that only it used, so that use counts stay true."""
    candidates = [op]
    while candidates:
        if is_dead(candidate := candidates.pop()):
            owners = (value.owner for value in outer_operands(candidate))
            candidates += [owner for owner in owners if isinstance(owner, Operation)]
            rewriter.erase(candidate)


def forward(rewriter: PatternRewriter, op: Operation, *values: SSAValue) -> None:
    """Replace the op's results by values that exist already."""
    for result, value in zip(op.results, values, strict=True):
        rewriter.replace_all_uses_with(result, value)
    erase(rewriter, op)


def replace(rewriter: PatternRewriter, op: GraphOp, *new_ops: GraphOp) -> None:
    """Replace the op being matched, or a later one, by new ops. The last gives the result."""
    for new_op in new_ops:
        if isinstance(new_op.location, UnknownLoc):
            new_op.location = op.location
    new_ops[-1].result.name_hint = op.result.name_hint
    rewriter.insert(new_ops, InsertPoint.before(op))
    forward(rewriter, op, new_ops[-1].result)


def named_after(new_op: OpT, value: SSAValue | None) -> OpT:
    """Give a new op the name and location of the value that it stands in for."""
    if value is not None and isinstance(value.owner, Operation):
        new_op.location = value.owner.location
        new_op.results[0].name_hint = value.name_hint
    return new_op


def with_operands(op: OpT, operands: Sequence[SSAValue], shape: Shape | None = None) -> OpT:
    """The same op on other operands, and with another result shape if one is given."""
    (result,) = op.results
    return op.create(
        operands=operands,
        result_types=[result.type if shape is None else tensor_type(shape, dtype_of(result))],
        properties=op.properties,
    )


def reshaped_constant(constant: ConstantOp, shape: Shape) -> ConstantOp:
    """The constant in another shape, sharing its data."""
    return with_operands(constant, [], shape)


@dataclass
class _FirstMatch(RewritePattern):
    """Erases a dead op, and tries the patterns in order on an open one."""

    patterns: Sequence[RewritePattern]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_dead(op):
            erase(rewriter, op)
        elif not isinstance(op, ConstantOp) and is_open(op):
            for pattern in self.patterns:
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    return


def rewrite(
    module: ModuleOp,
    patterns: Sequence[RewritePattern],
    when_stuck: Callable[[ModuleOp], bool] = lambda _: False,
) -> None:
    """Apply the patterns until neither they nor `when_stuck` change the module."""
    walker = PatternRewriteWalker(_FirstMatch(patterns))
    # A pattern may decline an op and take it later, so only a last walk's remarks are true.
    with collect_remarks() if remarks_wanted() else nullcontext():
        walker.rewrite_module(module)
        while when_stuck(module):
            walker.rewrite_module(module)
    if remarks_wanted():
        walker.rewrite_module(module)


@dataclass(frozen=True)
class PatternPass(ModulePass, ABC):
    """A pass that applies its patterns to a fixed point, erasing the ops that nothing uses."""

    @abstractmethod
    def patterns(self) -> list[RewritePattern]: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite(op, self.patterns())
