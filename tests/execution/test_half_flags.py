"""Tensors that turn out, in a call, not to fit in halves."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from support.graphs import Graph, require_feature
from support.tflite_builder import build, given, op, result
from support.tflite_control import repeat

from tflgpu import dialects as d
from tflgpu.api import CompiledModel, PrecisionError, PrecisionWarning, compile_model
from tflgpu.api.model import executable_of
from tflgpu.dialects.tensors import Spec
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.state import RestoreAndRepeat

T = "tensor<1x2x3x6xf32>"
LAYERS = f"""func.func @main(%x: {T}) -> {T} {{
  %w = tflgpu.constant dense<{np.eye(6).tolist()}> : tensor<6x6xf32>
  %a = tflgpu.neg %x {{kernel = #tflgpu.kernel<map, lanes = 4>}} : ({T}) -> {T} loc("inner")
  %b = tflgpu.fully_connected %a, %w : ({T}, tensor<6x6xf32>) -> {T}
  func.return %b : {T}
}}"""
ONES = np.ones((1, 2, 3, 6), np.float32)


def target_with_halves():
    """The cpu target keeps its tensors in floats."""
    return "generic" if select_device().is_cpu else None


@pytest.fixture(autouse=True)
def no_other_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", PrecisionWarning)
        yield


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "m.mlir").write_text(f"// {tmp_path}\n{LAYERS}")
    return path


def with_last(value):
    x = ONES.copy()
    x.flat[-1] = value
    return x


@pytest.mark.parametrize("target", [None, "mali"])
@pytest.mark.parametrize(("x", "problem"), [(with_last(7e4), "large"), (ONES * 1e-8, "small")])
def test_the_model_repairs_itself_once_and_for_all(path, target, x, problem):
    target = target or target_with_halves()
    model = compile_model(path, "f16", target)
    np.testing.assert_array_equal(model(with_last(65504))[0], -with_last(65504))
    with pytest.warns(PrecisionWarning, match=f"tensor 'inner' is too {problem}") as warned:
        np.testing.assert_array_equal(model(x)[0], -x)
    assert len(warned) == 1 and warned[0].filename == __file__
    for later in (model, compile_model(path, "f16", target), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(later(x)[0], -x)


def test_what_is_no_fault_of_halves_raises_no_flag(path):
    model = compile_model(path, "f16", target_with_halves())
    for x in (0 * ONES, with_last(np.inf), with_last(np.nan), with_last(1e-9)):
        model(x)


def test_outputs_on_the_device_and_a_pickled_copy(path):
    model = pickle.loads(pickle.dumps(compile_model(path, "f16", target_with_halves())))
    with pytest.warns(PrecisionWarning):
        np.testing.assert_array_equal(model(1e5 * ONES, on_device=True)[0].get(), -1e5 * ONES)


def test_a_model_and_its_copy_repair_themselves_without_the_file(path):
    model = compile_model(path, "f16", target_with_halves())
    path.write_text("// Another model.")
    for each in (pickle.loads(pickle.dumps(model)), model):
        with pytest.warns(PrecisionWarning):
            np.testing.assert_array_equal(each(with_last(7e4))[0], -with_last(7e4))


def test_a_program_without_its_graph_names_the_tensor(path):
    model = compile_model(path, "f16", target_with_halves())
    stored = CompiledModel(executable_of(model).program, None)
    with pytest.raises(PrecisionError, match=r"tensor 'inner' is too large .* f32"):
        stored(with_last(7e4))
    np.testing.assert_array_equal(stored(ONES)[0], -ONES)
    with pytest.warns(PrecisionWarning, match="too small"):
        stored(1e-8 * ONES)
    stored(1e-8 * ONES)


def test_positions_that_pass_through_layers_into_a_sine():
    g = Graph()
    angles = g.given(np.arange(6000, 6012, dtype=np.float32)[:, None])
    for depth in (1, 4):
        angles = g(d.FullyConnectedOp, angles, g.constant(g.random((4, depth)) / 4))
    g.returning(g(d.SinOp, angles)).check("f16", "adreno")


@pytest.mark.slow
@pytest.mark.parametrize("is_raised", [False, True])
def test_keys_with_a_large_bias(is_raised):
    g = Graph()
    x = g(d.TanhOp, g.input(1, 12, 1, 8))
    queries, keys = (
        g(d.FullyConnectedOp, x, g.constant(g.random((8, 8)) / 3), g.constant(np.full(8, bias)))
        for bias in (1, 900)
    )
    if is_raised:
        g.returning(g(d.AttentionOp, queries, keys, x, scale=0.25))
    else:
        scores = g(d.MatMulOp, g(d.ReshapeOp, queries, (12, 8)), g(d.ReshapeOp, keys, (8, 12)))
        g.returning(g(d.SoftmaxOp, g(d.MulOp, scores, g.constant(0.25))))
    g.check("f16", "adreno")


@pytest.mark.parametrize(("size", "is_repaired"), [(2e-4, True), (1e-3, True), (0.02, False)])
def test_a_tensor_that_a_phone_would_partly_flush(size, is_repaired):
    g = Graph()
    x = g.stored(g.given(size * g.random((1, 8, 8, 4))))
    g.returning(g(d.FullyConnectedOp, x, g.constant(np.eye(4))))
    model = compile_model(g.module, "f16", "adreno")
    with pytest.warns(PrecisionWarning, match="too small") if is_repaired else nullcontext():
        g.assert_right(model(*g.inputs), "f32" if is_repaired else "f16")


@pytest.mark.slow
@pytest.mark.parametrize("recovers", [False, True])
@pytest.mark.usefixtures("without_blocks")
def test_a_tensor_that_fades_in_some_steps_of_a_loop(recovers):
    gains = np.float32([1, 1e-3, 1e-3, 1e-3] + ([1e3] * 3 if recovers else [1e-3] * 3))
    eye = np.eye(64, dtype=np.float32)

    def step(i, x):
        x = op("MUL", x, op("GATHER", gains, i, out=result()))
        for _ in range(2):
            x = op("FULLY_CONNECTED", x, eye, None, fused_activation_function=1)
        return [x]

    x = np.random.default_rng(0).uniform(0.5, 1, (256, 64)).astype(np.float32)
    model = compile_model(build(repeat(len(gains), step, given(x))), "f16", "generic")
    with pytest.warns(PrecisionWarning, match="too small"):
        np.testing.assert_allclose(model(x)[0], x * gains.prod(), rtol=5e-3)


def stateful(update):
    """With no outputs."""
    g = Graph()
    old = g(d.ReadStateOp, "state", Spec((4, 4), np.dtype(np.float32)))
    x = g(d.FullyConnectedOp, g.stored(g.input(2, 4)), g.constant(np.eye(4)))
    g.block.add_op(d.WriteStateOp(old, update(g, old, x)))
    model = compile_model(g.module, "f16", target_with_halves())
    return model, lambda: np.frombuffer(executable_of(model).state.saved()["state"], np.float32)


def test_a_call_that_only_fills_a_cache_runs_again():
    model, state = stateful(lambda g, old, x: g(d.UpdateSliceOp, old, x, g.constant([1, 0], "i4")))
    with pytest.warns(PrecisionWarning):
        assert model(np.full((2, 4), 1e5, np.float32)) == []
    assert state().tolist() == [0] * 4 + [-1e5] * 8 + [0] * 4


def test_a_call_that_has_changed_a_total_does_not():
    model, state = stateful(lambda g, old, x: g(d.AddOp, old, g(d.TileOp, x, [2, 1])))
    with pytest.raises(PrecisionError, match="already changed the model's state"):
        model(x := np.full((2, 4), 1e5, np.float32))
    model.reset()
    model(x)
    assert state().tolist() == [-1e5] * 16


def test_a_caller_that_can_undo_such_a_call_is_told_to_repeat_it():
    model, _ = stateful(lambda g, old, x: g(d.AddOp, old, g(d.TileOp, x, [2, 1])))
    executable_of(model).state.is_guarded = False
    with pytest.warns(PrecisionWarning), pytest.raises(RestoreAndRepeat):
        model(np.full((2, 4), 1e5, np.float32))


@pytest.mark.usefixtures("without_blocks")
def test_a_chain_of_overflows_ends_right_and_equal_layers_share_a_kernel():
    g = Graph()
    x = g.given(np.full((2, 4), 1e6, np.float32))
    for _ in range(9):
        x = g(d.FullyConnectedOp, x, g.constant(np.eye(4)))
    model = compile_model(g.returning(x).module, "f16", "generic")
    assert len(executable_of(model).program.kernels) == 3
    with pytest.warns(PrecisionWarning) as warned:
        g.assert_right(model(*g.inputs))
    assert len(warned) == 1


@pytest.mark.parametrize(
    ("feature", "precision", "kernel", "size", "weight"),
    [
        (None, "f16", "conv_direct", 1, 1e5),
        ("ptx", "f16", "product_mma", 1e5, 1),
        ("half", "f16-fast", "conv_direct", 100, 100),
    ],
    ids=["runtime weights", "tensor cores' inputs", "sums of halves"],
)
def test_the_other_floats_that_become_halves(feature, precision, kernel, size, weight):
    if feature:
        require_feature(feature)
    g = Graph()
    x, weights = (g.given(np.full((16, 16), n, np.float32)) for n in (size, weight))
    x = g.stored(x) if feature == "half" else x
    g.returning(g(d.FullyConnectedOp, x, weights, kernel=d.Choice.of(kernel)))
    with pytest.warns(PrecisionWarning, match="too large"):
        g.assert_right(compile_model(g.module, precision, target_with_halves())(*g.inputs))
