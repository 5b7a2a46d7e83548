"""Whether a call can be made again, although the first attempt has changed the state."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ... import dialects as d
from ...dialects.fused import members, outer_operands, updated_operands
from .views import is_renaming


def _only_converts(op: Operation) -> bool:
    """Converters pass positions through floats. `keep-floats` sees that these stay whole."""
    ops = members(op)
    return bool(ops) and all(isinstance(each, d.CastOp | d.MovesData) for each in ops)


def _is_exact(value: SSAValue) -> bool:
    """Whether it comes from inputs and constants by way of no float that half could spoil."""
    waiting = [value]
    seen = {value}
    while waiting:
        owner = (value := waiting.pop()).owner
        if isinstance(owner, Operation) and not d.is_constant(value):
            may_round = d.dtype_of(value).kind == "f" and not _only_converts(owner)
            if may_round or isinstance(owner, d.ReadStateOp):
                return False
            waiting += (fresh := set(outer_operands(owner)) - seen)
            seen |= fresh
    return True


def _readers(value: SSAValue) -> int:
    names_state = (
        isinstance(use.operation, d.WriteStateOp) and not use.index for use in value.uses
    )
    return sum(not named for named in names_state)


def _is_overwritten_unread(write: d.WriteStateOp) -> bool:
    """Whether nothing reads the state until updates, at places that won't move, are all done."""
    value = write.value
    is_final = True
    while value is not write.old:
        op = value.owner
        if not is_final and _readers(value) > 1:
            return False
        if isinstance(op, Operation) and is_renaming(op):
            value = op.operands[0]
        elif isinstance(op, Operation) and (earlier := updated_operands(op).get(value)):
            update = members(op)[-1]
            assert isinstance(update, d.UpdatesInPlace)
            if update.places is None or not all(map(_is_exact, update.places)):
                return False
            value = earlier
            is_final = False
        else:
            return not _readers(write.old)
    return is_final or _readers(value) == 1


def is_repeatable(function: FuncOp) -> bool:
    writes = (op for op in function.body.ops if isinstance(op, d.WriteStateOp))
    return all(map(_is_overwritten_unread, writes))
