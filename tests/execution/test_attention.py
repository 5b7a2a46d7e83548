"""Attention, norms and the rotary embedding."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names, require_feature, with_instructions
from support.layers import attention

from tflgpu import dialects as d
from tflgpu.api import CompiledModel
from tflgpu.lowering import CompilePass

LAYOUTS = {"by-token": ("bthd", "bthd"), "export": ("bhtd", "bhdt"), "odd": ("bhdt", "btdh")}
TILED = [("cpu", "attention_cpu"), ("mali", "attention_tiled")]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("target", ["cpu", "adreno"])
def test_one_token_updates_both_caches_and_attends_in_one_launch(layout, target):
    g = attention(1, 45, 20, axes=LAYOUTS[layout], cached_at=27, batch=2, value_depth=12)
    assert [name for name in kernel_names(g.check(target=target)) if name != "map"] == [
        "attention_token_cpu" if target == "cpu" else "attention_split"
    ]


@pytest.mark.slow
def test_a_long_cache_is_split_between_groups():
    g = attention(1, 2500, 16, axes=LAYOUTS["export"], cached_at=1030, mask="bool", softcap=2.0)
    launches = [name for name in kernel_names(g.check(target="mali")) if name != "map"]
    assert launches == ["visible_keys", "attention_split", "attention_split"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("target", "kernel"), TILED)
def test_a_prompt(layout, target, kernel):
    g = attention(37, 300, 20, axes=LAYOUTS[layout], cached_at=70, value_depth=12)
    assert {"visible_keys", "update_caches", kernel} <= set(kernel_names(g.check(target=target)))


def test_blocks_of_queries_skip_other_tiles_of_a_window_on_a_cpu():
    """The fill is high enough to give every hidden key a weight, in a skipped tile or not."""
    g = attention(150, 333, 12, heads=(2, 1), cached_at=170, mask="bool", fill=-3)
    g.inputs[-1] &= np.arange(333) > 130 + np.arange(150)[:, None]
    assert "attention_cpu" in kernel_names(g.check(target="cpu", compute_units=1))


@pytest.mark.parametrize(("target", "kernel"), [*TILED, ("powervr", "attention_split")])
def test_an_encoder(target, kernel):
    g = attention(19, 19, 136, heads=(2, 2), batch=2, mask=None, softcap=3.0)
    limits = {"local_bytes": 4096} if target == "powervr" else {}
    assert kernel in kernel_names(g.check("f16", target, **limits))


@pytest.mark.parametrize("time", [1, 9])
def test_a_row_that_a_finite_mask_hides_entirely_stays_uniform(time):
    g = attention(time, 260, 8)
    g.inputs[-1][:] = np.maximum(g.inputs[-1], np.finfo(np.float32).min)
    g.inputs[-1][0, 0, 0] = np.finfo(np.float32).min
    g.check()


SKIPPING = [
    ("cpu", 9, 300, "attention_cpu"),
    ("cpu", 1, 300, "attention_token_cpu"),
    ("mali", 9, 300, "attention_tiled"),
    ("mali", 1, 300, "attention_split"),
    pytest.param("mali", 1, 2100, "attention_split", marks=pytest.mark.slow),
    pytest.param("nvidia", 40, 300, "attention_mma", marks=pytest.mark.slow_on_pocl),
]


@pytest.mark.parametrize(("target", "time", "keys", "kernel"), SKIPPING)
def test_a_finite_fill_hides_a_nan_and_counts_beside_scores_as_low(target, time, keys, kernel):
    options = with_instructions() if target == "nvidia" else {"target": target}
    g = attention(time, keys, 16, mask="bool", cached_at=20, value_depth=6, fill=-128)
    query, cache, _, new_keys, *_ = g.inputs
    cache[:, 45] = np.nan
    # With these, the first head's scores are far below the fill, and the second's are the fill.
    cache[..., 0], new_keys[..., 0] = -4, 4
    query[:, :, :2] = 0
    query[:, :, 0, 0], query[:, :, 1, 0] = 256, 128
    query[:, :, 2:, 0] = 0
    assert kernel in kernel_names(g.check(**options))


@pytest.mark.slow
@pytest.mark.parametrize(("target", "kernel"), TILED)
def test_a_mask_of_floats_that_selects(target, kernel):
    g = attention(9, 20, 8, selects=True)
    g.inputs[1][:, -1] = np.nan
    (y,) = g.run(target=target)
    assert np.isfinite(y[:, :-1]).all()
    g.assert_right([y])


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("axes", [("bthd", "bthd"), ("bhdt", "bhdt")])
def test_the_matrix_instruction(axes, precision):
    kernel = d.Choice.of("attention_mma", warps=2, keys=16, splits=2)
    g = attention(37, 72, 24, heads=(2, 1), axes=axes, cached_at=11, kernel=kernel)
    g.check(precision, **with_instructions())


@pytest.mark.slow_on_pocl
@pytest.mark.parametrize("depth", [16, 48])
def test_a_token_on_shuffles(depth):
    g = attention(1, 70, depth, cached_at=29)
    assert "attention_split" in kernel_names(g.check("f16", **with_instructions()))


@pytest.mark.parametrize(("layout", "keys"), [("by-token", 72), ("export", 1304)])
def test_hidden_keys_that_are_read_ahead_of_the_query_do_not_count(layout, keys):
    g = attention(1, keys, 16, axes=LAYOUTS[layout], cached_at=29, mask="bool", fill=-np.inf)
    program = g.check("f16", "nvidia")
    assert any("READS_EARLY 1" in kernel.helpers for kernel in program.kernels)
    model = CompiledModel(program, None)
    *_, expected = model(*g.inputs)
    _, stored_keys, _, _, stored_values, *_ = g.inputs
    for cache, axes in zip((stored_keys, stored_values), LAYOUTS[layout], strict=True):
        np.moveaxis(cache, axes.index("t"), 0)[40] = np.nan
    np.testing.assert_array_equal(model(*g.inputs)[-1], expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("time", "keys", "depth"), [(37, 304, 64), (130, 257, 20), (16, 64, 256)])
def test_tensor_cores(layout, time, keys, depth):
    require_feature("ptx")
    g = attention(time, keys, depth, axes=LAYOUTS[layout], cached_at=11, batch=2)
    assert "attention_mma" in kernel_names(g.check("f16"))
    assert ("attention_mma" in kernel_names(g.check())) == (depth <= 128)
    attention(1, keys, depth, axes=LAYOUTS[layout], cached_at=29).check("f16")


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize(
    ("keys", "depth", "at"), [(1280, 64, 700), (4000, 128, 3999), (600, 24, 0)]
)
def test_a_token_in_a_long_cache_on_nvidia(keys, depth, at, precision):
    require_feature("ptx")
    attention(1, keys, depth, cached_at=at).check(precision)


@pytest.mark.parametrize("target", ["cpu", "mali", "nvidia"])
def test_norms(target):
    g = Graph()
    x = g.given(g.random((2, 3, 70)) + 30)
    scale, bias = g.constant(g.random(70)), g.input(70)
    g.returning(g(d.TanhOp, g(d.LayerNormOp, x, scale, bias, 1e-5)), g(d.RmsNormOp, x, scale, 0.5))
    assert kernel_names(g.check(target=target)) == ["norm", "norm"]


@pytest.mark.parametrize(("depth", "entries", "interleaved"), [(16, 16, 0), (12, 6, 0), (8, 4, 1)])
def test_rope(depth, entries, interleaved):
    g = Graph()
    tables = [g.input(1, 3, 1, entries) for _ in range(2)]
    g.returning(g(d.RopeOp, g.input(2, 3, 2, depth), *tables, interleaved)).check()


def test_a_norm_of_long_rows_on_a_device_with_large_groups():
    g = Graph()
    g.returning(g(d.RmsNormOp, g.input(2, 5376), g.input(5376), 1e-5))
    assert kernel_names(g.check(target="generic", max_threads=1024)) == ["norm"]


@pytest.mark.parametrize("time", [1, 9])
@pytest.mark.parametrize(("depth", "is_raised"), [(640, True), (1024, False)])
def test_heads_too_deep_for_local_memory_stay_products(time, depth, is_raised):
    g = Graph()
    keys = g(d.TransposeOp, g.input(1, 3000, depth), (0, 2, 1))
    weights = g(d.SoftmaxOp, g(d.MatMulOp, g.input(1, time, depth), keys))
    g.returning(g(d.MatMulOp, weights, g.input(1, 3000, depth)))
    program = g.compiled(CompilePass(target="mali", local_bytes=16384))
    assert any(name.startswith("attention") for name in kernel_names(program)) == is_raised
