"""Gathers the ops that need no launch of their own around those that do."""

import math
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from ... import dialects as d
from ...dialects.control import blocks_of
from ...dialects.signatures import entry_functions
from ...dialects.tensors import spec_of
from ...passes.expand_quantized import ensure_expanded
from ..memory.views import has_view_shape
from ..selection.site import aligned_operands, needs_kernel
from .grouping import FormGroups

MAX_GROUP_OPS = 48
"""Compilers take more than linear time over one kernel, and a longer group saves little more."""
MAX_GROUP_OPERANDS = 80
"""Kernel arguments may take only 1024 bytes."""
_MAX_COPIES = 8
"""Of one op's code in a kernel."""
_CHEAP_REPEATS = 4
"""How often arithmetic may be redone before storing its result and reading it back is quicker."""
_QUANTIZED_REPEATS = 2
"""The same for a rescale or a lookup, which take longer, and leave only bytes to store."""


@dataclass(eq=False)
class _Group:
    members: list[d.GraphOp] = field(default_factory=list[d.GraphOp])
    """The last one first."""
    anchors: list[d.GraphOp] = field(default_factory=list[d.GraphOp])
    operands: int = 0


@dataclass(frozen=True)
class _Membership:
    """An op's place in a group."""

    group: _Group
    in_store: bool
    """Whether it is computed once, at the place that the kernel stores."""
    evaluations: float
    copies: int


def is_view(op: Operation) -> bool:
    if isinstance(op, d.ConcatOp):
        owners = [value.owner for value in op.inputs]
        return has_view_shape(op) and all(
            isinstance(o, Operation) and needs_kernel(o) for o in owners
        )
    return False


def _takes_epilogue(op: object) -> bool:
    """Whether ops can run in its store, which must then write the whole of its only result."""
    return isinstance(op, d.Anchor) and not isinstance(op, d.MultiResultOp | d.UpdatesInPlace)


def _has_aligned_users(value: SSAValue) -> bool:
    return all(value in aligned_operands(use.operation) for use in value.uses)


def _is_side_branch(op: d.GraphOp) -> bool:
    """A unary op on a value that others use too, whose result goes to more than elementwise ops.

    The value must be stored for the others, so this op can't be part of its producer's epilogue.
    """
    is_shared = len(op.operands) == 1 and not op.operands[0].has_one_use()
    return is_shared and not _has_aligned_users(op.result)


def _finishers(ops: list[d.GraphOp]) -> dict[object, d.GraphOp]:
    """The elementwise ops that can run in the store of an anchor before them, and that anchor."""
    found: dict[object, d.GraphOp] = {}
    for op in ops:
        for value in aligned_operands(op):
            owner = value.owner
            anchor = owner if isinstance(owner, d.GraphOp) and _takes_epilogue(owner) else None
            anchor = anchor or found.get(owner)
            if anchor and _has_aligned_users(value) and not _is_side_branch(op):
                found[op] = anchor
    return found


def _has_room_for(group: _Group, anchor: d.GraphOp) -> bool:
    if len(group.anchors) != 1:
        return not group.anchors
    is_pinned = any("kernel" in op.attributes for op in (anchor, *group.anchors))
    return group.anchors[0].shares_loops_with(anchor) and not is_pinned


def _most_repeats(op: d.GraphOp) -> float:
    if isinstance(op, d.MovesData):
        return math.inf
    if isinstance(op, d.ScalingOp | d.LookupOp):
        return _QUANTIZED_REPEATS
    return 1 if isinstance(op, d.Windowed) else _CHEAP_REPEATS


def _beside_users(
    op: d.GraphOp, members: dict[Operation, _Membership], finishes: d.GraphOp | None
) -> _Membership | None:
    users = {use.operation: members.get(use.operation) for use in op.result.uses}
    joined = {user: at for user, at in users.items() if at and isinstance(user, d.GraphOp)}
    groups = {at.group for at in joined.values()}
    if len(joined) != len(users) or len(groups) != 1 or is_view(op):
        return None
    group = groups.pop()
    size = spec_of(op.result).size
    if (
        len(group.members) >= MAX_GROUP_OPS
        or group.operands + len(op.operands) > MAX_GROUP_OPERANDS
    ):
        return None
    aligned = [at for user, at in joined.items() if op.result in user.aligned_operands()]
    in_store = len(aligned) == len(joined) and all(at.in_store for at in aligned)
    if "kernel" not in op.attributes and all(user.absorbs(op) for user in joined):
        return _Membership(group, False, size, 1)
    if isinstance(op, d.Anchor) or finishes:
        anchor = finishes or op
        fits = in_store and _takes_epilogue(anchor) and _has_room_for(group, anchor)
        return _Membership(group, True, size, 1) if fits else None
    if "kernel" in op.attributes:
        return None
    # Aligned users share one straight line of code, and so one evaluation.
    evaluations = max((at.evaluations for at in aligned), default=0)
    copies = max((at.copies for at in aligned), default=0)
    for user, at in joined.items():
        if op.result not in user.aligned_operands():
            if (reads := user.reads(op.result)) is None:
                return None
            evaluations += reads.elements * at.evaluations / spec_of(user.result).size
            copies += reads.places * at.copies * list(user.operands).count(op.result)
    if evaluations > _most_repeats(op) * size or copies > _MAX_COPIES:
        return None
    return _Membership(group, in_store, evaluations, copies)


def _groups(block: Block) -> dict[Operation, list[d.GraphOp]]:
    """By their last member."""
    ops = [op for op in block.ops if isinstance(op, d.GraphOp) and needs_kernel(op)]
    finishers = _finishers(ops)
    members: dict[Operation, _Membership] = {}
    groups: dict[Operation, _Group] = {}
    for op in reversed(ops):
        at = _beside_users(op, members, finishers.get(op))
        if at is None:
            pinned = "kernel" in op.attributes and not isinstance(op, d.Anchor)
            if pinned or isinstance(op, d.ReshapeOp) or is_view(op):
                continue
            groups[op] = _Group()
            at = _Membership(groups[op], True, spec_of(op.result).size, 1)
        members[op] = at
        at.group.members.append(op)
        if isinstance(op, d.Anchor):
            at.group.anchors.append(op)
        at.group.operands += len(op.operands)
    return {last: group.members[::-1] for last, group in groups.items()}


@dataclass(frozen=True)
class FuseElementwisePass(ModulePass):
    """Fuse elementwise ops into their producer's store, and data movement into its reader."""

    name = "fuse-elementwise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ensure_expanded(ctx, op)
        for function in entry_functions(op):
            groups = {k: v for block in blocks_of(function) for k, v in _groups(block).items()}
            FormGroups(groups, as_stages=False).apply_to(function)
