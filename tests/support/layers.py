"""Graphs of one transformer layer's parts, for the tests of their kernels."""

import numpy as np
from support.graphs import Graph
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.dialects.attributes import Bytes
from tflgpu.dialects.fused import members
from tflgpu.dialects.layers import ProjectOp, with_time
from tflgpu.dialects.linear_attention import GatedDeltaOp
from tflgpu.lowering import FormLayersPass, FuseElementwisePass
from tflgpu.lowering.fusion.recompute_inputs import recompute_inputs
from tflgpu.lowering.vendors import TARGETS


def packed(g, shape, bits=4, block=None, zero_points=False):
    """Random weights, with a scale a row, or a half one for each `block`."""
    size = shape[0] * shape[1]
    scales = g.rng.uniform(0.5, 1, size // (block or shape[1])) / (2**bits * shape[1] ** 0.5 / 4)
    offsets = g.rng.integers(-2, 2, scales.shape) if zero_points else None
    data = Bytes(g.rng.bytes(size * bits // 8))
    scales = scales.astype(np.float16 if block else np.float32)
    return g(d.QuantizedConstantOp, data, shape, bits, scales, offsets)


def projection(rows, depth, outputs, *, gated=False, normed=False, kernel=None, **format):
    """With a bias and a residual. `bits=32` gives float weights."""
    g = Graph()
    x = g.stored(g.input(1, rows, depth))
    if normed:
        x = g(d.RmsNormOp, x, g.constant(g.random(depth)), 1e-5)

    def layer():
        shape, is_float = (outputs, depth), format.get("bits") == 32
        weights = (
            g.constant(g.random(shape) / depth**0.5) if is_float else packed(g, shape, **format)
        )
        return g(ProjectOp, x, weights, g.constant(g.random(outputs)))

    y = layer()
    y = g(d.MulOp, g(d.MulOp, y, g(d.SigmoidOp, y)), layer()) if gated else y
    y = g(d.AddOp, y, g.input(1, rows, outputs))
    return fused(g.returning(y), kernel)


def gated_delta(time, key_size, value_size):
    """Two batches, in which three heads share one of keys."""
    g = Graph()
    query, key = (g.given(g.random((2, 1, time, key_size)) / key_size**0.5) for _ in range(2))
    beta, gate = (g.given(sign * g.rng.random((2, 3, time, 1), np.float32)) for sign in (1, -1))
    value, state = (g.stored(g.input(2, 3, rows, value_size)) for rows in (time, key_size))
    return g.returning(*g(GatedDeltaOp, g.stored(query), key, value, beta, gate, state).op.results)


def attention(time, keys, depth, *, heads=(4, 2), axes=("bthd", "bthd"), cached_at=None, **options):
    """`mask` is `causal`, `bool` or None. With `cached_at`, the queries' keys go in there."""
    g, batch, kernel = Graph(), options.pop("batch", 1), options.pop("kernel", None)
    mask, depths = options.pop("mask", "causal"), (depth, options.pop("value_depth", depth))
    query, caches = g.stored(g.input(batch, time, heads[0], depth)), []
    for order, size in zip(axes, depths, strict=True):
        shape = tuple({"b": batch, "t": keys, "h": heads[1], "d": size}[axis] for axis in order)
        cache = g.stored(g.input(*shape))
        if cached_at is not None:
            starts = g.given(np.int32([cached_at * (axis == "t") for axis in order]))
            cache = g(d.UpdateSliceOp, cache, g.input(*with_time(shape, order, time)), starts)
        caches.append(cache)
    first = keys - time if cached_at is None else cached_at
    shown = np.arange(keys) <= np.maximum(first + np.arange(time), 0)[None, None, :, None]
    masks = {"causal": np.where(shown, 0, -np.inf).astype(np.float32), "bool": shown}
    operands = [query, *caches, *([g.given(masks[mask])] if mask else [])]
    layout = {"key_axes": axes[0], "value_axes": axes[1]}
    y = g(d.AttentionOp, *operands, scale=depth**-0.5, **layout, **options)
    if cached_at is not None:
        g.returning(*(g(d.NegOp, cache) for cache in caches))
    return fused(g.returning(y), kernel)


def normed_heads(keys=21, batch=2, depth=24):
    """One token's attention, with a norm on each head of its query, its key and its value."""
    g = Graph()
    projected = g.stored(g.input(batch, 1, 8, depth))
    turns = g.input(1, 1, 1, depth // 2), g.input(1, 1, 1, depth // 2)

    def heads(first, count):
        x = g(d.SliceOp, projected, [0, 0, first, 0], [batch, 1, count, depth])
        return g(d.RmsNormOp, x, g.constant(g.random(depth) / 2), 1e-5)

    def cached(new, shape, axis):
        starts = g.given(np.int32([13 * (each == axis) for each in range(4)]))
        return g(d.UpdateSliceOp, g.stored(g.input(*shape)), new, starts)

    query, key = (g(d.RopeOp, heads(*part), *turns, 0) for part in ((0, 4), (4, 2)))
    key = cached(g(d.ReshapeOp, key, (batch, 2, 1, depth)), (batch, 2, keys, depth), 2)
    value = cached(g(d.ReshapeOp, heads(6, 2), (batch, 2, depth, 1)), (batch, 2, depth, keys), 3)
    mask = g.given(np.arange(keys)[None, None, None] <= 13)
    y = g(d.AttentionOp, query, key, value, mask, scale=0.2, key_axes="bhtd", value_axes="bhdt")
    return recomputed(g.returning(y, g(d.NegOp, key), g(d.NegOp, value)))


def normed_residual():
    """As in Gemma: a norm, the residual, another norm, and a product that the sum is added to."""
    g = Graph()

    def normed(x):
        return g(d.RmsNormOp, x, g.constant(g.random(96)), 1e-5)

    total = g(d.AddOp, g.input(1, 1, 96), normed(g.stored(g.input(1, 1, 96))))
    y = g(ProjectOp, g(d.ReluOp, normed(total)), packed(g, (96, 96)))
    return recomputed(g.returning(g(d.SubOp, g(ProjectOp, y, packed(g, (96, 96))), total)))


def recomputed(g):
    """As where launches are joined."""
    function = d.main_function(fused(g, None).module)
    recompute_inputs(function, TARGETS["nvidia"])
    return g


def fused(g, kernel):
    """Pin the kernel on the last group with an anchor, once the layers have their forms."""
    FormLayersPass().apply(Context(), g.module)
    FuseElementwisePass().apply(Context(), g.module)
    if kernel:
        ops = d.main_function(g.module).body.ops
        g.pin([op for op in ops if any(isinstance(m, d.Anchor) for m in members(op))][-1], kernel)
    return g
