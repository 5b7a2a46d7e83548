"""Norms, the rotary embedding and attention, as the plain ops that they were raised from."""

import math

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layers import CachedAttentionOp, VisibleKeysOp
from ....dialects.linear_attention import GatedDeltaOp
from ....dialects.transformer import HIDDEN
from ..writer import Writer, refuses, writes


@writes(d.RmsNormOp, d.LayerNormOp)
def norm(op: d.NormOp, out: Writer) -> SSAValue:
    x = op.input
    last = [len(d.shape_of(op.input)) - 1]
    if isinstance(op, d.LayerNormOp):
        x = out.add(d.SubOp(x, out.add(d.MeanOp(x, last))))
    variance = out.add(d.MeanOp(out.add(d.MulOp(x, x)), last))
    factor = out.add(d.RsqrtOp(out.add(d.AddOp(variance, out.like(op.epsilon.value, x)))))
    y = out.add(d.MulOp(out.add(d.MulOp(x, factor)), op.scale))
    return out.add(d.AddOp(y, op.bias)) if isinstance(op, d.LayerNormOp) else y


@writes(d.RopeOp)
def rope(op: d.RopeOp, out: Writer) -> SSAValue:
    shape = d.shape_of(op.input)
    half = shape[-1] // 2
    is_interleaved = op.interleaved.data

    def pairs(x: SSAValue) -> list[SSAValue]:
        if d.shape_of(x)[-1] == half:
            return [x, x]
        parts = (
            range(i, 2 * half, 2) if is_interleaved else range(i * half, (i + 1) * half)
            for i in range(2)
        )
        return [out.slice_axis(x, len(shape) - 1, part) for part in parts]

    a, b = pairs(op.input)
    cos = pairs(op.cos)
    sin = pairs(op.sin)
    turned = [
        out.add(d.SubOp(out.add(d.MulOp(a, cos[0])), out.add(d.MulOp(b, sin[0])))),
        out.add(d.AddOp(out.add(d.MulOp(b, cos[1])), out.add(d.MulOp(a, sin[1])))),
    ]
    if not is_interleaved:
        return out.concat(turned, len(shape) - 1)
    columns = [out.reshape(x, (math.prod(shape) // 2, 1)) for x in turned]
    return out.reshape(out.concat(columns, 1), shape)


def _permuted(out: Writer, x: SSAValue, axes: str, wanted: str) -> SSAValue:
    order = [axes.index(axis) for axis in wanted]
    shape = d.shape_of(x)
    if (moved := [axis for axis in order if shape[axis] > 1]) == sorted(moved):
        return out.reshape(x, [shape[axis] for axis in order])
    return out.transpose(x, order)


def _matrices(out: Writer, x: SSAValue, axes: str, wanted: str) -> SSAValue:
    """A swap of the last two axes is left to the product, whose kernel does it for nothing."""
    if (stored := "bh" + axes.replace("b", "").replace("h", "")) == wanted:
        return _permuted(out, x, axes, wanted)
    return out.transpose(_permuted(out, x, axes, stored), [0, 1, 3, 2])


@writes(d.AttentionOp, types=("float32", "bool", "int32"))
def attention(op: d.AttentionOp, out: Writer) -> SSAValue:
    batch, time, heads, depth = op.query_shape
    key = op.key_shape
    # The query heads that share a key head become more rows of one product.
    rows = (batch, key.heads, heads // key.heads * time)
    query = out.reshape(_permuted(out, op.query, "bthd", "bhtd"), (*rows, depth))
    if op.scale.value != 1:
        query = out.add(d.MulOp(query, out.like(op.scale.value, query)))
    scores = out.add(d.MatMulOp(query, _matrices(out, op.key, op.key_axes.data, "bhdt")))
    scores = out.reshape(scores, (batch, heads, time, key.time))
    if op.softcap.value:
        cap = out.like(op.softcap.value, scores)
        scores = out.add(d.MulOp(out.add(d.TanhOp(out.add(d.DivOp(scores, cap)))), cap))
    if (mask := op.mask) is not None and d.dtype_of(mask) == np.bool_:
        scores = out.add(d.SelectOp(mask, scores, out.like(op.fill.value, scores)))
    elif mask is not None and op.selects.data:
        is_hidden = out.add(d.LessEqualOp(mask, out.like(HIDDEN, mask)))
        scores = out.add(d.SelectOp(is_hidden, mask, out.add(d.AddOp(scores, mask))))
    elif mask is not None:
        scores = out.add(d.AddOp(scores, mask))
    weights = out.reshape(out.add(d.SoftmaxOp(scores)), (*rows, key.time))
    mixed = out.add(d.MatMulOp(weights, _matrices(out, op.value, op.value_axes.data, "bhtd")))
    mixed = out.reshape(mixed, (batch, heads, time, op.value_shape.depth))
    return _permuted(out, mixed, "bhtd", "bthd")


@writes(CachedAttentionOp, types=None)
def cached_attention(op: CachedAttentionOp, out: Writer) -> list[SSAValue]:
    key, value = (out.add(d.UpdateSliceOp(*update[:3])) for update in op.updates)
    attended = d.AttentionOp.create(
        operands=[op.query, key, value, *op.masking],
        result_types=[op.result.type],
        properties=op.properties,
    )
    return [out.add(attended), key, value]


refuses(VisibleKeysOp, reason="it is only a hint for the kernels of an attention")
refuses(GatedDeltaOp, reason="only LiteRT-LM has a kernel for it, as a custom op")
