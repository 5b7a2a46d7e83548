"""What each op does that halves may not survive. `keep_floats.py` follows it through the graph."""

from collections.abc import Iterable

from xdsl.ir import OpResult, SSAValue

from ... import dialects as d
from ...dialects.layers import CachedAttentionOp
from ...dialects.transformer import AttendingOp
from . import half_range

_LARGEST_SCORED_OFFSET = 16
"""Of queries and keys. The rounding of one is multiplied by the other, and then exponentiated."""


def _inner(value: SSAValue) -> SSAValue:
    """For a group's result, that of the op inside which computes it."""
    if isinstance(value, OpResult) and isinstance(value.op, d.FusedOp):
        return value.op.ops[-1].results[value.index]
    return value


def floats(values: Iterable[SSAValue]) -> set[SSAValue]:
    """Those that could be stored in halves, as the ops inside the groups know them."""
    return {_inner(v) for v in values if d.dtype_of(v).kind == "f" and not d.is_constant(v)}


def is_layer(op: d.GraphOp) -> bool:
    """Whether it is a product, whose kernel may multiply in halves."""
    return isinstance(op, d.WeightedOp | d.MatMulOp | AttendingOp)


def factors(layer: d.GraphOp) -> set[SSAValue]:
    """The tensors that a layer's kernel may multiply as halves."""
    if isinstance(layer, AttendingOp):
        return floats([layer.query, layer.key, layer.value])
    return floats(layer.operands[:2])


def is_bounded(op: d.GraphOp) -> bool:
    """Whether its result has a modest size of its own, whatever that of its operands."""
    if isinstance(op, d.ClampOp):
        return max(abs(op.min.value), abs(op.max.value)) <= half_range.LARGEST
    return isinstance(op, d.Bounded)


def spreads(op: d.GraphOp) -> bool:
    """Whether it can take ordinary numbers out of half's range, or needs more than its digits."""
    if isinstance(op, d.MulOp) and op.lhs is op.rhs:
        return True
    if isinstance(op, d.DivOp) and d.is_constant(op.lhs):
        return True
    if isinstance(op, d.FakeQuantOp | d.QuantizeOp):
        return True  # One flipped step flips more, until the model is ten times as far off.
    types = [d.dtype_of(value) for value in op.operands]
    if all(dtype.kind != "f" for dtype in types):
        return any(dtype.itemsize > 1 for dtype in types)
    is_total = isinstance(op, d.Accumulates) and not isinstance(op, d.MeanOp)
    return is_total or isinstance(op, d.Spreads) or half_range.leaves_range(op)


def adds_offset(op: d.GraphOp) -> bool:
    """Whether it adds a constant that would take the leading digits of a query or a key."""
    return half_range.shift(op) > _LARGEST_SCORED_OFFSET


def drops_offset(op: d.GraphOp) -> bool:
    """Whether it takes only such channels of a layer as have a small bias.

    Some signatures merge the layers for keys and values and some don't, but they share the caches.
    """
    if not isinstance(op, d.SliceOp):
        return False
    layer = _inner(op.input).owner
    if not isinstance(layer, d.WeightedOp) or layer.bias is None:
        return False
    if (bias := d.constant_value(layer.bias)) is None:
        return False
    channels = bias[op.starts.data[-1] :: op.steps.data[-1]][: op.sizes.data[-1]]
    return bool(abs(channels).max() <= _LARGEST_SCORED_OFFSET)


def scored_operands(op: d.GraphOp) -> set[SSAValue]:
    """The queries, keys and values of an attention, whether it was raised or not."""
    if isinstance(op, CachedAttentionOp):
        return factors(op) | floats([op.new_key, op.new_value])
    is_of_tensors = isinstance(op, d.MatMulOp) and not any(map(d.is_constant, op.operands))
    return factors(op) if is_of_tensors or isinstance(op, AttendingOp) else set()


def updates_in(cache: SSAValue) -> set[SSAValue]:
    """The tensors that hold what this call has written into a cache."""
    cache = _inner(cache)
    op = cache.owner
    if isinstance(op, d.ReshapeOp):
        return updates_in(op.input)
    if isinstance(op, CachedAttentionOp):
        return floats([op.new_key if cache is op.results[1] else op.new_value])
    return floats([cache])


def decisive_operands(op: d.GraphOp) -> set[SSAValue]:
    """Those that become an index, a position or a step of a grid, where near is not enough."""
    if isinstance(op, d.ResampleOp):
        return floats([op.warp])
    dtype = d.dtype_of(op.result)
    is_index = isinstance(op, d.CastOp) and dtype.kind != "f" and dtype.itemsize > 1
    is_step = isinstance(op, d.FakeQuantOp | d.QuantizeOp)
    return floats(op.operands) if is_index or is_step else set()


def phase_operands(op: d.GraphOp) -> set[SSAValue]:
    """Those of which only a remainder counts, such as an angle, however large they are."""
    return floats(op.operands) if isinstance(op, d.Periodic) else set()


def _picks_exact_constants(value: SSAValue) -> bool:
    """As a mask of zeros and infinities does."""
    op = value.owner
    return isinstance(op, d.SelectOp) and all(map(half_range.holds_exactly, op.operands[1:]))


def sensitive_operands(op: d.GraphOp) -> set[SSAValue]:
    """Those whose rounding it magnifies."""
    if isinstance(op, AttendingOp):
        return {mask for mask in floats(op.masking) if not _picks_exact_constants(mask)}
    # A pool's argmax only ever mistakes a pixel for an equal neighbour.
    ranks = any(d.dtype_of(v).kind != "f" for v in op.results) and not isinstance(op, d.Windowed)
    rounds = isinstance(op, d.GivesWholeNumbers) and not isinstance(op, d.CastOp | d.Windowed)
    if ranks or rounds or isinstance(op, d.Sensitive) or half_range.magnifies_rounding(op):
        return floats(op.operands)
    return floats([op.rhs]) if isinstance(op, d.DivOp) else set()
