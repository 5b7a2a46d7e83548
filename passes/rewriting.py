"""What the graph passes share: the driver, and helpers that keep locations and clean up."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint
from xdsl.traits import Pure
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ..dialects import (
    ContractionOp,
    FusedOp,
    GraphOp,
    PoolOp,
    constant_value,
    dtype_of,
    element_of,
    is_quantized,
    quantized_constant,
    tensor_type,
)
from ..dialects.base import LocatedOp
from ..dialects.tensors import Array, Shape, spec_of
from ..dialects.traits import Constant
from ..errors import TflgpuError
from .remarks import collect_remarks, remarks_wanted
from .session import PatternError, Session, current_session, describe, op_text

OpT = TypeVar("OpT", bound=Operation)

CONTROL_FLOW = ("tflgpu.repeat", "scf.while", "scf.if", "tensor.extract")
"""The ops that make a graph's loops, its branches and their conditions."""
SMALL_CONSTANT = 2**16
"""Elements that a pass may copy or unpack freely: 256 KB of floats is little beside any model."""
_FREE_REWRITES = 1000
_REWRITES_AN_OP = 20
"""Beyond the free ones. Real passes take fewer than one."""


def is_open(op: Operation) -> bool:
    """Whether a pass may rewrite the op. Groups and chosen kernels stand as they are."""
    return (
        isinstance(op, GraphOp)
        and op.has_trait(Pure)
        and "kernel" not in op.attributes
        and not isinstance(op.parent_op(), FusedOp)
    )


def producer(value: SSAValue, kind: type[OpT]) -> OpT | None:
    """The op that defines the value, if it is of this kind and open to rewriting."""
    owner = value.owner
    return owner if isinstance(owner, kind) and is_open(owner) else None


def is_dead(op: Operation) -> bool:
    """Whether it is ours, unused and without effects. Foreign ops stay, used or not."""
    if op.results and op.results[0].first_use:
        return False  # By far the most common case, and every pass asks it of every op.
    return (
        (isinstance(op, LocatedOp) or op.name in CONTROL_FLOW)
        and is_trivially_dead(op)
        and op.parent is not None
        and not isinstance(op.parent_op(), FusedOp)
    )


def erase(rewriter: PatternRewriter, op: Operation) -> None:
    """Erase an unused op and all that only it used, so that use counts stay true."""
    candidates = [op]
    while candidates:
        if is_dead(candidate := candidates.pop()):
            owners = (value.owner for inner in candidate.walk() for value in inner.operands)
            used = (owner for owner in owners if isinstance(owner, Operation))
            candidates += [owner for owner in used if not candidate.is_ancestor(owner)]
            rewriter.erase(candidate)


def forward(rewriter: PatternRewriter, op: Operation, *values: SSAValue) -> None:
    """Replace the op's results by values that exist already."""
    for result, value in zip(op.results, values, strict=True):
        rewriter.replace_all_uses_with(result, value)
    erase(rewriter, op)


def replace(rewriter: PatternRewriter, op: GraphOp, *new_ops: GraphOp) -> None:
    """Replace the op being matched, or a later one, by new ops. The last gives the results."""
    for new_op in new_ops:
        if isinstance(new_op.location, UnknownLoc):
            new_op.location = op.location
    for new, old in zip(new_ops[-1].results, op.results, strict=True):
        new.name_hint = old.name_hint
    rewriter.insert(new_ops, InsertPoint.before(op))
    forward(rewriter, op, *new_ops[-1].results)


def named_after(new_op: OpT, value: SSAValue | None) -> OpT:
    """Give a new op the name and location of the value that it stands in for."""
    if value is not None and isinstance(value.owner, Operation):
        new_op.location = value.owner.location
        new_op.results[0].name_hint = value.name_hint
    return new_op


def with_operands(op: OpT, operands: Sequence[SSAValue], shape: Shape | None = None) -> OpT:
    """The same op on other operands, and with another result shape if one is given."""
    return op.create(
        operands=operands,
        result_types=[
            r.type if shape is None else tensor_type(shape, element_of(r)) for r in op.results
        ],
        properties=op.properties,
    )


def reshaped_constant(constant: SSAValue, shape: Shape) -> GraphOp:
    """The constant in another shape, sharing its data, packed or not."""
    assert isinstance(constant.owner, GraphOp) and isinstance(constant.owner, Constant)
    return with_operands(constant.owner, [], shape)


def must_stay_packed(value: SSAValue) -> bool:
    """Whether it is a quantised constant that is too large to unpack."""
    return quantized_constant(value) is not None and spec_of(value).size > SMALL_CONSTANT


def cheap_constant(value: SSAValue) -> Array | None:
    """The data behind a constant, unless it must stay packed."""
    return None if must_stay_packed(value) else constant_value(value)


@dataclass
class Counted(RewritePattern):
    """Tries patterns in order until one rewrites the op, within what the session allows."""

    patterns: Sequence[RewritePattern]
    session: Session = field(default_factory=current_session)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not self.session.may_rewrite():
            return
        for pattern in self.patterns_for(op):
            try:
                pattern.match_and_rewrite(op, rewriter)
            except (TflgpuError, MemoryError):
                raise
            except Exception as error:  # A pattern's code may raise anything.
                place = f"{type(pattern).__name__}, on {op_text(op)}"
                raise PatternError(f"failed in {place}: {describe(error)}") from error
            if rewriter.has_done_action:
                self.count(type(pattern).__name__, op)
                return

    def patterns_for(self, op: Operation) -> Sequence[RewritePattern]:
        return self.patterns

    def count(self, pattern: str, op: Operation) -> None:
        self.session.count_rewrite(pattern, op)


class KeepsBits(RewritePattern, ABC):
    """A pattern that knows how the ops that `is_exact` finds round. No other pattern gets those."""


def is_exact(op: Operation) -> bool:
    """Whether it is quantised, or a layer or a pool of integers. No bit of those may change."""
    is_layer = isinstance(op, ContractionOp | PoolOp)
    return is_quantized(op) or (is_layer and dtype_of(op.operands[0]).kind != "f")


class _FirstMatch(Counted):
    """Erases a dead op, and tries the patterns on an open one, until it is clear that they loop."""

    def __init__(self, patterns: Sequence[RewritePattern], module: ModuleOp) -> None:
        super().__init__(patterns)
        self._module = module
        self._exact = [pattern for pattern in patterns if isinstance(pattern, KeepsBits)]
        self._latest = deque[str](maxlen=_FREE_REWRITES // 2)
        self._count = 0
        self._most = _FREE_REWRITES

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_dead(op):
            erase(rewriter, op)
        elif not isinstance(op, Constant) and is_open(op):
            super().match_and_rewrite(op, rewriter)

    def patterns_for(self, op: Operation) -> Sequence[RewritePattern]:
        return self._exact if is_exact(op) else self.patterns

    def count(self, pattern: str, op: Operation) -> None:
        super().count(pattern, op)
        self._latest.append(pattern)
        self._count += 1
        if self._count == _FREE_REWRITES:
            self._most += _REWRITES_AN_OP * sum(1 for _ in self._module.walk())
        if self._count > self._most:
            raise PatternError(
                f"never settles: after {self._most:,} rewrites it goes on with "
                f"{' and '.join(sorted(set(self._latest)))}, last on {op_text(op)}"
            )


class _Walker(PatternRewriteWalker):
    def _populate_worklist(self, op: Operation | Region | Block) -> None:
        # Half of a model's ops are constants, which no pattern gets. The worklist is a stack.
        for inner in op.walk(reverse=True, region_first=True):
            if not isinstance(inner, Constant) or is_dead(inner):
                self._worklist.push(inner)


def rewrite(
    module: ModuleOp,
    patterns: Sequence[RewritePattern],
    when_stuck: Callable[[ModuleOp], bool] = lambda _: False,
) -> None:
    """Apply the patterns until neither they nor `when_stuck` change the module."""
    walker = _Walker(_FirstMatch(patterns, module))
    # A pattern may decline an op and take it later, so only a last walk's remarks are true.
    with collect_remarks(False):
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
