"""The copies that updates in place, loops, branches and state need.

Each hands a value on to memory that is fixed already. A kernel writes it there directly where
nothing is lost by that.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.control import Control, Loop, block_of, bodies
from ...dialects.fused import members, updated_operands
from ..selection.site import needs_kernel, outermost
from .views import Views, is_renaming, reads_on_host


def copied(value: SSAValue, before: Operation) -> SSAValue:
    copy = d.CopyOp(value)
    copy.location = (value.owner if isinstance(value.owner, Operation) else before).location
    Rewriter.insert_op(copy, InsertPoint.before(before))
    return copy.result


def is_computed(value: SSAValue) -> bool:
    owner = value.owner
    return isinstance(owner, Operation) and (needs_kernel(owner) or isinstance(owner, Control))


def _is_replaced(use: Use) -> bool:
    """Whether this use only names the state that is written."""
    return isinstance(use.operation, d.WriteStateOp) and use.index == 0


def _readers(value: SSAValue) -> Iterator[Operation]:
    """One for each read of the value's memory, under any shape."""
    for use in value.uses:
        if is_renaming(use.operation):
            yield from _readers(use.operation.results[0])
        elif not _is_replaced(use):
            yield outermost(use.operation)


def _readers_in(block: Block, value: SSAValue) -> list[Operation]:
    """A loop or a branch reads all that its ops do."""
    return [op for reader in _readers(value) if (op := block.find_ancestor_op_in_block(reader))]


def _renamed(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, Operation) and is_renaming(value.owner):
        value = value.owner.operands[0]
    return value


def _steps(block: Block) -> dict[Operation, float]:
    """When each op runs. The host reads last, and so does whatever has no step yet."""
    steps = defaultdict[Operation, float](lambda: math.inf)
    steps.update((op, i) for i, op in enumerate(block.ops) if not reads_on_host(op))
    return steps


def _overwritten(op: Operation) -> list[tuple[Operation, int]]:
    """The operands that become its results in place, each as its user and its index there."""
    if isinstance(op, Loop):
        return [(op, index) for index in range(len(op.operands))]
    update = members(op)[-1] if updated_operands(op) else None
    return (
        [(update, i) for i in update.updated().values()]
        if isinstance(update, d.UpdatesInPlace)
        else []
    )


def copy_before_updates(block: Block) -> None:
    """An update goes into a copy, unless the old value is the block's own and is dead.

    A loop updates all that it carries.
    """
    steps = _steps(block)
    parent = block.parent_op()
    carried = {arg for body in bodies(parent) for arg in body.carried} if parent else ()
    for op in list(block.ops):
        for user, index in _overwritten(op):
            whole = _renamed(value := user.operands[index])
            readers = _readers_in(block, whole)
            is_dead = readers.count(op) == 1 and all(steps[r] <= steps[op] for r in readers)
            is_own = is_computed(whole) or whole in carried or any(map(_is_replaced, whole.uses))
            if not (is_dead and is_own and block_of(whole) is block):
                user.operands[index] = copied(value, op)
                steps[op.prev_op or op] = steps[op] - 0.5


def copy_flag(condition: ExtractOp) -> None:
    """The host reads a condition from memory that serves nothing else."""
    whole = _renamed(condition.tensor)
    op = whole.owner
    is_fresh = isinstance(op, Operation) and needs_kernel(op) and not updated_operands(op)
    if not (is_fresh and all(isinstance(reader, ExtractOp) for reader in _readers(whole))):
        condition.operands[0] = copied(condition.tensor, condition)


class Handover(NamedTuple):
    """An operand of `user` must end up in the memory of `place`."""

    user: Operation
    operand: int
    place: SSAValue

    @property
    def value(self) -> SSAValue:
        return self.user.operands[self.operand]


def handovers(op: Control) -> Iterator[list[Handover]]:
    """For each of its blocks."""
    for body in bodies(op):
        places = op.results if isinstance(op, scf.IfOp) else body.carried
        yield [Handover(body.end, i, place) for i, place in enumerate(places, body.first_handed)]


def copy_handed_over(wanted: Sequence[Handover], views: Views) -> None:
    """A kernel writes the place directly if nothing reads its old value from then on.

    The handovers end one block, and come in its order.
    """
    if not wanted or (block := (end := wanted[0].user).parent) is None:
        return
    steps = _steps(block)
    places = {views.original(each.place) for each in wanted}
    last_read = defaultdict[SSAValue, float](lambda: -1)
    for value in (*block.args, *(result for op in block.ops for result in op.results)):
        if (whole := views.original(value)) in places:
            last_read[whole] = max(
                [last_read[whole], *(steps[r] for r in _readers_in(block, value))]
            )
    taken = set(views.leaving)
    late: list[Handover] = []
    for each in wanted:
        whole = views.original(each.value)
        place = views.original(each.place)
        is_own = is_computed(whole) and block_of(whole) is block and whole not in taken
        if is_own and isinstance(whole.owner, Operation) and last_read[place] < steps[whole.owner]:
            taken.add(whole)
        elif whole is not place:
            late.append(each)
    # Places may trade values, so those are all saved before the first is overwritten.
    overwritten = {views.original(each.place) for each in late}
    for each in [each for each in late if views.original(each.value) in overwritten] + late:
        each.user.operands[each.operand] = copied(each.value, end)
