"""Every spelling of a layer is raised, to ops that keep its results and move no cache."""

from collections import Counter

import numpy as np
import pytest
from support.transformer_graphs import GROUPINGS, MASKS, NORMS, ROPES, Layers, decoder, encoder
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.passes.raising import RaiseTransformersPass
from tflgpu.passes.remarks import collect_remarks


def raised(graph):
    """The ops after raising, whose results must be the graph's."""
    module = graph.module.clone()
    RaiseTransformersPass().apply(Context(), module)
    module.verify()
    graph.assert_right(reference.run(module, graph.inputs))
    return [op for op in module.walk() if isinstance(op, d.GraphOp)]


def counts(ops):
    return Counter(
        op.name.removeprefix("tflgpu.") for op in ops if not isinstance(op, d.ConstantOp)
    )


def attentions(ops):
    return [op for op in ops if isinstance(op, d.AttentionOp)]


@pytest.mark.parametrize("shape", [(1, 3, 8), (2, 1, 8), (8, 8), (2, 3, 4, 6)])
@pytest.mark.parametrize("spelling", NORMS)
def test_norms(spelling, shape):
    g = Layers()
    found = counts(raised(g.returning(g.norm(g.input(*shape), spelling))))
    kind = "rms_norm" if spelling in NORMS[:3] else "layer_norm"
    assert found == {kind: 1} | ({"add": 1} if spelling == "gemma" else {})


def test_the_residual_of_one_token_does_not_become_a_bias():
    g = Layers()
    y = g.add(g.norm(g.input(1, 1, 8), "torch"), g.input(1, 1, 8))
    *_, last = raised(g.returning(y))
    assert isinstance(last, d.AddOp) and isinstance(last.lhs.owner, d.LayerNormOp)


@pytest.mark.parametrize("rotated", [8, 4, 2])
@pytest.mark.parametrize("spelling", ROPES)
def test_ropes_of_all_or_part_of_a_head(spelling, rotated):
    g = Layers()
    x = g.last(g.input(2, 3, 5, 8), 0, rotated)
    found = counts(raised(g.returning(g.rope(x, *g.rope_tables(5, rotated, spelling), spelling))))
    assert found["rope"] == 1 and set(found) <= {"rope", "reshape", "slice"}


@pytest.mark.parametrize(
    ("batch", "time", "heads"), [(1, 1, (4, 2)), (1, 1, (3, 1)), (1, 3, (3, 1)), (2, 3, (4, 2))]
)
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_layers_read_their_caches_where_they_lie_and_share_a_mask(grouping, heads, batch, time):
    axes = ("bhtd", "bhdt") if grouping == "folded" else ("bthd", "bthd")
    ops = raised(decoder(time, heads, batch=batch, layers=2, axes=axes, grouping=grouping))
    first, second = attentions(ops)
    assert first.mask is second.mask and d.shape_of(first.mask) == (batch, 1, time, 10)
    for op in (first, second):
        assert op.query_shape == (batch, time, heads[0], 8) and isinstance(op.query.owner, d.RopeOp)
        assert isinstance(op.key.owner, d.UpdateSliceOp)
        assert isinstance(op.value.owner, d.UpdateSliceOp)
    assert counts(ops)["transpose"] <= (4 if grouping == "folded" else 0)


@pytest.mark.parametrize("grouping", ["broadcast", "folded"])
@pytest.mark.parametrize("masking", MASKS)
def test_masks_caps_and_norms_of_heads(masking, grouping):
    graph = decoder(masking=masking, grouping=grouping, cap=2, norms_heads=True, rope="halves")
    ops = raised(graph)
    (op,) = attentions(ops)
    assert (op.softcap.value, op.query_shape) == (2, (1, 3, 4, 8))
    assert (counts(ops)["rms_norm"], counts(ops)["transpose"]) == (4, 0)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("masking", ["none", "added", "select"])
def test_an_encoder_with_a_safe_softmax(masking, batch):
    graph = encoder(batch=batch, masking=masking, safe=True)
    if masking != "none":
        graph.inputs[1][0, 0, 1] = -np.inf if masking == "added" else False
    ops = raised(graph)
    (op,) = attentions(ops)
    assert op.query_shape == (batch, 5, 2, 8) and counts(ops)["layer_norm"] == 2
    assert not {"transpose", "softmax"} & set(counts(ops))


@pytest.mark.parametrize("batch", [(), (3,), (2, 3, 2)])
@pytest.mark.parametrize("swaps_scores", [False, True])
@pytest.mark.parametrize("swaps_values", [False, True])
def test_any_rank_and_products_either_way_round(batch, swaps_scores, swaps_values):
    g, rank = Layers(), len(batch)

    def flip(x):
        return g(d.TransposeOp, x, [*range(rank), rank + 1, rank])

    def product(a, b, swapped):
        return flip(g(d.MatMulOp, flip(b), flip(a))) if swapped else g(d.MatMulOp, a, b)

    q, k, v = g.input(*batch, 4, 6), g.input(*batch, 5, 6), g.input(*batch, 5, 7)
    scores = g.mul(g.add(product(q, flip(k), swaps_scores), g.input(4, 5)), 0.5)
    found = counts(raised(g.returning(product(g.softmax(scores), v, swaps_values))))
    assert found["attention"] == 1 and not found["matmul"]


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([-np.inf], "b"),
        ([-1e4], "b"),
        ([-1e9, -1e9], "b"),
        (["bias", -np.inf], "f"),
        ([-3e38, "add"], "f"),
        ([-3e38, -np.inf], "f"),
        (["bias", -1e4], None),
    ],
    ids=str,
)
def test_a_select_hides_infinities_and_its_fill_keeps_its_weight(steps, kind):
    g, shown = Layers(), np.tri(5, 6, dtype=bool)
    q, k = g.random((5, 4)), g.random((4, 6))
    q[0, 0], k[0], k[1, 5] = -100, 110, np.nan
    scores = g(d.MatMulOp, g.given(q), g.given(k))
    for step in steps:
        if step == "bias":
            scores = g.add(scores, g.given(np.where(shown, 1, np.inf).astype(np.float32)))
        elif step == "add":
            scores = g.add(scores, g.input(5, 6))
        else:
            scores = g(d.SelectOp, g.given(shown), scores, g.constant(step))
    ops = raised(g.returning(g(d.MatMulOp, g.softmax(scores), g.input(6, 3))))
    assert np.isfinite(reference.run(g.module, g.inputs)[0]).all()
    assert [d.dtype_of(op.mask).kind for op in attentions(ops)] == ([kind] if kind else [])


@pytest.mark.parametrize(("spread", "rows"), [("broadcast", 1), ("and", 1), ("causal", 5)])
def test_a_mask_that_repeats_one_row_becomes_that_row(spread, rows):
    g = Layers()
    row = g.given(np.arange(6) < np.reshape([4, 2], (2, 1, 1, 1)))
    if spread == "broadcast":
        shown = g(d.BroadcastOp, row, (2, 1, 5, 6))
    else:
        queries = np.ones((1, 1, 5, 1)) if spread == "and" else np.tri(5, 6)
        shown = g(d.LogicalAndOp, g.constant(queries, bool), row)
    mask = g(d.SelectOp, shown, g.constant(0), g.constant(-np.inf))
    scores = g.add(g(d.MatMulOp, g.input(2, 3, 5, 4), g.input(2, 3, 4, 6)), mask)
    (op,) = attentions(raised(g.returning(g(d.MatMulOp, g.softmax(scores), g.input(2, 3, 6, 4)))))
    assert d.shape_of(op.mask) == (2, 1, rows, 6)


def test_query_heads_that_take_turns_at_the_key_heads():
    g = Layers()
    k, v = (g(d.TileOp, g.input(1, 2, 5, 4), (1, 3, 1, 1)) for _ in range(2))
    (op,) = attentions(raised(g.returning(g.attend(g.input(1, 6, 3, 4), k, v))))
    assert op.key_shape.heads == 2


def test_a_cache_is_updated_in_its_own_shape():
    g = Layers()
    cache, starts = g.reshape(g.input(1, 6, 1, 4), 6, 4, 1), g.given(np.array([5, 1, 9], np.int32))
    updated = g(d.UpdateSliceOp, cache, g.input(2, 2, 1), starts)
    *_, last = raised(g.returning(g.reshape(updated, 1, 6, 1, 4)))
    assert isinstance(last, d.UpdateSliceOp) and last.input.owner is last.parent


def shared_weights(g, q, k, v):
    weights = g.softmax(g(d.MatMulOp, q, k))
    return g(d.MatMulOp, weights, v), weights


def softmax_over_queries(g, q, k, v):
    return (g(d.MatMulOp, g(d.TransposeOp, g.softmax(g(d.MatMulOp, q, k)), (1, 0)), v),)


def mild_fill(g, q, k, v):
    scores = g(d.SelectOp, g.input(4, 4, dtype=bool), g(d.MatMulOp, q, k), g.constant(-3))
    return (g(d.MatMulOp, g.softmax(scores), v),)


def mask_under_the_cap(g, q, k, v):
    scores = g(d.TanhOp, g.add(g(d.MatMulOp, q, k), g.input(4, 4)))
    return (g(d.MatMulOp, g.softmax(scores), v),)


def shared_statistic(g, x, _k, _v):
    squares = g(d.MeanOp, g.mul(x, x), [1])
    return g.mul(x, g(d.RsqrtOp, squares)), squares


def other_sines(g, x, _k, _v):
    a, b, cos = g.last(x, 0, 2), g.last(x, 2, 2), g.input(2)
    first = g(d.SubOp, g.mul(a, cos), g.mul(b, g.input(2)))
    return (g(d.ConcatOp, [first, g.add(g.mul(b, cos), g.mul(a, g.input(2)))], 1),)


def norm_of_columns(g, x, _k, _v):
    return (g.mul(x, g(d.RsqrtOp, g.reshape(g(d.MeanOp, g.mul(x, x), [1]), 4))),)


def norm_by_another(g, x, y, _v):
    return (g.mul(x, g(d.RsqrtOp, g(d.MeanOp, g.mul(y, y), [1]))),)


def uncentred(g, x, _k, _v):
    variance = g(d.MeanOp, g(d.SquaredDiffOp, x, g(d.MeanOp, x, [1])), [1])
    return (g.mul(x, g(d.RsqrtOp, variance)),)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (shared_weights, "uses one of its intermediate results"),
        (softmax_over_queries, "does not run along the keys"),
        (mild_fill, "fill, -3, is too high"),
        (mask_under_the_cap, "only scaled, capped and masked"),
        (shared_statistic, "uses one of its intermediate results"),
        (other_sines, "the same cosines and sines"),
        (norm_of_columns, None),
        (norm_by_another, None),
        (uncentred, None),
    ],
)
def test_lookalikes_stay(build, reason):
    g = Layers()
    g.returning(*build(g, g.input(4, 4), g.input(4, 4), g.input(4, 4)))
    with collect_remarks() as remarks:
        found = counts(raised(g))
    assert not {"attention", "rope", "rms_norm", "layer_norm"} & set(found)
    assert any(reason in remark for remark in remarks) if reason else not remarks
