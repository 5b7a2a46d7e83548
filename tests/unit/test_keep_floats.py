"""Which tensors and layers keep floats in the half precisions, by the graph's structure alone."""

import numpy as np
import pytest
from support.benchmark_models import mobilenet_v2
from support.graphs import Graph
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.api.stages import configure
from tflgpu.dialects.layout import bhwc_of
from tflgpu.dialects.target import computes_floats, stores_floats
from tflgpu.errors import CompileError
from tflgpu.lowering import CompilePass, KeepFloatsPass, SetTargetPass
from tflgpu.lowering.memory.keep_floats import numbered_ops
from tflgpu.lowering.memory.repetition import is_repeatable
from tflgpu.passes import FoldScaleAndBiasPass

NVIDIA = CompilePass(target="nvidia", precision="f16", compute_units=132, ptx=True)


def marks(g, *values, target=None):
    """`-` for halves, `r` for a result in floats, and `a` for arithmetic in floats as well."""
    KeepFloatsPass(target=target, precision="f16").apply(Context(), g.module)
    return "".join("-ra"[stores_floats(v.owner) + computes_floats(v.owner)] for v in values)


def started(rows=256):
    """A graph whose layers are not so small as to cost nothing, and the result of its first."""
    g = Graph()
    return g, g.dense(g.input(rows, 64), 64)


def scaled_layer(g, x, factors):
    return g(d.FullyConnectedOp, x, g.constant(g.random((64, 64)) * factors))


def test_an_unraised_norm_keeps_its_statistics_and_the_residual_stream_but_no_layer():
    g, first = started()
    branch = g.dense(hidden := g(d.ReluOp, g.dense(first, 64)), 64)
    stream = g(d.AddOp, first, branch)
    squares = g(d.MulOp, stream, stream)
    factor = g(d.RsqrtOp, g(d.MeanOp, squares, [1]))
    normed = g(d.MulOp, stream, g(d.MulOp, factor, g.constant(np.ones(64))))
    g.returning(last := g.dense(normed, 64))
    assert marks(g, first, stream, squares, factor, hidden, normed, last) == "rrrr---"


def test_a_stream_starts_anew_at_a_norm_that_a_layer_reads():
    g = Graph()
    ones = g.constant(np.ones(64))
    normed = g(d.RmsNormOp, g.input(8, 64), ones, 1e-6)
    stream = g(d.AddOp, normed, g.dense(normed, 64))
    g.returning(g(d.RmsNormOp, stream, ones, 1e-6))
    assert marks(g, normed, stream) == "-r"


def test_the_stream_into_a_norm_op():
    g, first = started()
    stream = g(d.AddOp, first, g.dense(first, 64))
    g.returning(g.dense(normed := g(d.RmsNormOp, stream, g.constant(np.ones(64)), 1e-6), 64))
    assert marks(g, first, stream, normed) == "rr-"


def test_indices_through_movement_and_arithmetic():
    g, first = started()
    layer = g.dense(before := g.dense(first, 64), 64)
    joined = g(d.ConcatOp, [g(d.AddOp, layer, g.constant(1)), g.input(256, 64)], 0)
    g.returning(g(d.CastOp, joined, np.int32))
    assert marks(g, first, before, layer, joined) == "-rar"


@pytest.mark.parametrize(("factor", "expected"), [(1, "--"), (1e5, "ra"), (1e-5, "ra")])
def test_weights_out_of_range(factor, expected):
    g, first = started()
    g.returning(layer := scaled_layer(g, first, factor))
    assert marks(g, first, layer) == expected


def test_a_vanishing_channel_counts_only_where_it_can_be_seen():
    g, first = started()
    factors = np.float32([[1e-7]] + [[1]] * 63)
    dead = scaled_layer(g, first, factors)
    g.returning(shown := scaled_layer(g, dead, factors))
    assert marks(g, dead, shown) == "-a"


def test_a_layer_with_its_inputs_standardisation_folded_in():
    g = Graph()
    g.returning(g.dense(layer := scaled_layer(g, g.input(256, 64), [1e-7] + [1] * 63), 8))
    assert marks(g, layer) == "a"


def test_inputs_keep_their_digits_until_they_are_centred():
    g = Graph()
    joined = g(d.ConcatOp, [g.input(8, 32), g.input(8, 32)], 1)
    g.returning(g.dense(centred := g(d.SubOp, joined, g.constant(20)), 8))
    assert marks(g, joined, centred) == "r-"


def test_a_mask_keeps_floats_up_to_the_softmax():
    g, scores = started()
    mask = g(d.MulOp, g.input(256, 64), g.constant(-1e30))
    g.returning(last := g.dense(weights := g(d.SoftmaxOp, g(d.AddOp, scores, mask)), 8))
    assert marks(g, scores, mask, weights, last) == "rr--"


def test_a_power_spectrum_goes_through_its_layer_in_floats():
    g, first = started()
    bands = g.dense(power := g(d.SquareOp, first), 64)
    g.returning(last := g.dense(logs := g(d.LogOp, bands), 8))
    assert marks(g, power, bands, logs, last) == "ra--"


def test_a_quantised_layer_and_a_single_row():
    g, first = started()
    g.returning(last := g.dense(steps := g(d.FakeQuantOp, first, 0.1, 0, (-128, 127)), 8))
    assert marks(g, first, steps, last) == "ara"
    g, row = started(rows=1)
    assert marks(g.returning(g.dense(row, 8)), row) == "r"


@pytest.mark.parametrize("periodic", [d.SinOp, d.CosOp, d.FloorOp])
def test_a_phase_keeps_floats_back_through_layers_to_a_bounded_op(periodic):
    g, first = started()
    near = g.dense(far := g.dense(bounded := g(d.TanhOp, first), 64), 64)
    g.returning(last := g.dense(g(periodic, near), 8))
    assert marks(g, first, bounded, far, near, last) == "-raa-"


@pytest.mark.parametrize(("feeds_layer", "expected"), [(True, "ara"), (False, "rra")])
def test_floats_stay_in_front_of_a_layer_of_integers(feeds_layer, expected):
    g, spectrum = started()
    bands = g.dense(logs := g(d.LogOp, spectrum), 64)
    steps = g(d.QuantizeOp, bands, "int8", 0.1, 0)
    if feeds_layer:
        weights = g.constant(np.ones((8, 64)), np.int8)
        steps = g(d.FullyConnectedOp, steps, weights)
    assert marks(g.returning(steps), spectrum, logs, bands) == expected


@pytest.mark.parametrize(("target", "expected"), [("adreno", "a"), ("nvidia", "-")])
def test_weights_that_a_device_without_denormals_would_lose(target, expected):
    g, first = started()
    g.returning(g.dense(layer := scaled_layer(g, first, 4e-4), 8))
    assert marks(g, layer, target=target) == expected


def test_a_computed_mask_of_attention_keeps_floats_and_a_chosen_one_does_not():
    g = Graph()
    x = g.input(1, 4, 2, 8)
    slopes = g(d.MulOp, g.input(1, 2, 4, 4), g.constant(0.3))
    chosen = g(d.SelectOp, g.input(1, 1, 4, 4, dtype=bool), g.constant(0), g.constant(-np.inf))
    g.returning(*(g(d.AttentionOp, x, x, x, mask, scale=1) for mask in (slopes, chosen)))
    assert marks(g, slopes, chosen) == "r-"


@pytest.mark.parametrize("attends", [False, True])
def test_only_the_cache_of_biased_keys_holds_floats_in_every_signature(attends):
    """The last layer of a prefill fills the caches and attends to nothing."""
    g, shape = Graph(), (1, 32, 1, 8)
    x, starts = g(d.TanhOp, g.input(1, 4, 1, 8)), g.input(4, dtype=np.int32)
    spec = d.tensors.Spec(shape, np.dtype(np.float32))
    caches = [g(d.ReadStateOp, name, spec, narrow=True) for name in ("keys", "values")]
    updated = []
    for cache, bias in zip(caches, (400, 1), strict=True):
        new = g(d.FullyConnectedOp, x, g.constant(g.random((8, 8))), g.constant(np.full(8, bias)))
        updated.append(g(d.UpdateSliceOp, cache, new, starts))
        g.block.add_op(d.WriteStateOp(cache, updated[-1]))
    g.returning(g(d.AttentionOp, x, *updated, scale=1) if attends else g(d.NegOp, x))
    configure(g.module, NVIDIA)
    assert [cache.owner.narrow.data for cache in caches] == [0, 1]
    assert any(map(computes_floats, numbered_ops(d.main_function(g.module)))) == attends


def test_tensor_cores_decline_a_layer_in_floats():
    g = Graph()
    weights = g.constant(np.full((64, 64), 1e5))
    g.returning(g(d.FullyConnectedOp, g.input(64, 64), weights, kernel=d.Choice.of("product_mma")))
    with pytest.raises(CompileError, match="can't multiply this layer's floats"):
        g.compiled(NVIDIA)


def test_an_ordinary_model_keeps_its_halves():
    configure(module := load_module(mobilenet_v2(1)), NVIDIA)
    ops = numbered_ops(d.main_function(module))
    assert not any(map(computes_floats, ops))
    assert all(bhwc_of(op.results[0]).rows == 1 for op in ops if stores_floats(op))


@pytest.mark.parametrize(
    ("reads", "place", "expected"),
    [
        ("new", "given", True),
        ("old", "given", False),
        ("new", "computed", False),
        ("new", "converted", True),
    ],
)
def test_whether_a_call_that_updates_a_cache_can_be_repeated(reads, place, expected):
    g = Graph()
    old = g(d.ReadStateOp, "cache", d.tensors.Spec((8, 4), np.dtype(np.float32)))
    starts = g(d.NegOp, g.input(2)) if place == "computed" else g.input(2)
    if place == "converted":
        starts = g(d.PadOp, g(d.CastOp, g.input(1, dtype=np.int32), np.float32), [0], [1])
    starts = g(d.CastOp, starts, np.int32)
    new = g(d.UpdateSliceOp, old, g.input(1, 4), starts)
    g.returning(g(d.NegOp, new if reads == "new" else old))
    g.block.add_op(d.WriteStateOp(old, new))
    assert is_repeatable(d.main_function(g.module)) == expected


@pytest.mark.parametrize(
    ("precision", "shift", "gain", "after_norm", "folds"),
    [
        ("f32", 37.77, 1, False, True),
        ("f32", 37.77, 1e4, False, False),
        ("f16", 0.5, 1, False, False),
        ("f16", 0.5, 1, True, True),
    ],
)
def test_a_shift_folds_only_where_it_costs_no_digits(precision, shift, gain, after_norm, folds):
    g = Graph()
    x = g.input(4, 64)
    x = g(d.RmsNormOp, x, g.constant(np.ones(64)), 1e-6) if after_norm else x
    g.returning(scaled_layer(g, g(d.SubOp, x, g.constant(shift)), gain / 8))
    for each in (SetTargetPass(precision=precision), FoldScaleAndBiasPass()):
        each.apply(Context(), g.module)
    assert any(isinstance(op, d.SubOp) for op in g.module.walk()) != folds
