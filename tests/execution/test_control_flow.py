"""Loops, branches and variables against LiteRT, over several calls."""

import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from support.control_cases import CASES, calls_for, floats, graph_of, is_negative, total
from support.recurrent_cases import Weights, lstm
from support.tflite_builder import Graph, build, given, op
from support.tflite_control import (
    assign,
    calls_in_litert,
    calls_in_reference,
    calls_on_device,
    handle,
    if_,
    less,
    read,
    repeat,
    starting_as,
    while_,
)
from support.tflite_runners import assert_same
from xdsl.context import Context

from tflgpu import api
from tflgpu import dialects as d
from tflgpu.api.stages import lower
from tflgpu.lowering import CompilePass
from tflgpu.reference.registry import MEANINGS
from tflgpu.tools import gpu_run

ROWS = given(floats(2, 2))


def model_and_calls(name):
    graph = graph_of(name)
    return build(graph), calls_for(graph)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_reference_matches_litert(name, optimize):
    model, calls = model_and_calls(name)
    assert_same(calls_in_reference(model, calls, optimize), calls_in_litert(model, calls))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("keras_recurrence", "mali"),
        ("tensors_trade_places", None),
        ("carries_its_condition", None),
        ("loops_and_branches_nest", None),
        ("variable_changes_in_a_branch_in_a_loop", None),
    ],
)
def test_device_matches_litert(name, target):
    model, calls = model_and_calls(name)
    assert_same(calls_on_device(model, calls, target=target), calls_in_litert(model, calls))


def program_of(outputs, target="nvidia"):
    (compiler := CompilePass(target=target)).apply(
        Context(), module := api.load_module(build(outputs))
    )
    return lower(module, compiler)


@pytest.mark.parametrize("target", ["nvidia", "mali", "cpu"])
def test_two_layers_of_a_hundred_steps_take_a_dozen_launches_at_most(target):
    weights = Weights(np.random.default_rng(0))
    program = program_of(lstm(weights, lstm(weights, weights.input(1, 100, 40), 128), 128), target)
    assert program.steps == tuple(range(len(program.dispatches)))
    assert len(program.dispatches) <= 12


def test_quantised_weights_in_a_small_loop_leave_it_one_kernel():
    def model(kind):
        matrix = Weights(np.random.default_rng(0), kind).matrix(8, 8)
        return repeat(4, lambda _, h: [op("FULLY_CONNECTED", h, matrix, None)], given(floats(1, 8)))

    assert program_of(model("hybrid")).dispatches[-1].choice.startswith("loop")
    calls = [[floats(1, 8)]]
    expected = calls_in_litert(build(model("dequantized")), calls)
    assert_same(calls_on_device(build(model("hybrid")), calls), expected)


def test_a_long_loop_takes_several_launches_for_a_phones_watchdog():
    def step(_, x):
        return [op("ADD", x, 1.0)]

    model = build(repeat(40_000, step, ROWS))
    launches = [each.choice for each in program_of(repeat(40_000, step, ROWS), "mali").dispatches]
    assert 2 < sum(name.startswith("loop") for name in launches) < 16
    (y,) = api.compile_model(model, target="mali")(np.zeros((2, 2), np.float32))
    assert y.tolist() == [[40_000] * 2] * 2


@pytest.mark.parametrize(("tensors", "is_one_kernel"), [(20, True), (150, False)])
def test_a_loop_takes_no_more_arguments_than_a_phone_allows(tensors, is_one_kernel):
    inputs = [given(floats(2, 2)) for _ in range(tensors)]
    program = program_of(repeat(9, lambda _, *xs: [op("SIN", x) for x in xs], *inputs), "adreno")
    assert max(len(each.arguments) for each in program.dispatches) <= 128
    assert any(each.choice.startswith("loop") for each in program.dispatches) == is_one_kernel


def test_a_large_layer_is_neither_unrolled_nor_tested_on_the_host():
    weights = Weights(np.random.default_rng(0))
    program = program_of(lstm(weights, weights.input(1, 300, 8), 512))
    loops = [(s.kind, s.count) for s in program.steps if not isinstance(s, int)]
    assert loops == [("repeat", 300)] and len(program.dispatches) <= 12


def test_a_counter_in_floats_goes_past_the_digits_of_a_half():
    model = build(while_(lambda x: less(total(x), 8400.0), lambda x: op("ADD", x, 1.0), ROWS))
    (y,) = api.compile_model(model, precision="f16")(np.full((2, 2), 2040, np.float32))
    assert y.tolist() == [[2100, 2100]] * 2


@pytest.mark.usefixtures("hears_ctrl_c")
@pytest.mark.parametrize("is_counted", [False, True])
def test_ctrl_c_stops_a_loop_and_leaves_the_model_usable(is_counted):
    def spin(x):
        if is_counted:
            return repeat(2**31 - 1, lambda _, y: [op("NEG", y)], x)
        return while_(lambda y: less(total(op("ABS", y)), 99.0), lambda y: op("NEG", y), x)

    model = api.compile_model(build(if_(is_negative(ROWS), spin, lambda x: op("NEG", x), ROWS)))
    ones = np.ones((2, 2), np.float32)
    (timer := threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])).start()
    with pytest.raises(KeyboardInterrupt):
        model(-ones)
    timer.join()
    assert_same(model(ones), [-ones])


def test_a_program_with_loops_can_be_stored_pickled_and_cached():
    model, calls = model_and_calls("loops_and_branches_nest")
    CompilePass(target="cpu").apply(Context(), module := api.load_module(model))
    first, cached = (api.compile_model(model) for _ in range(2))
    for copy in (
        api.compile_model(str(module).encode()),
        cached,
        pickle.loads(pickle.dumps(first)),
    ):
        assert_same(copy(*calls[0]), calls_in_litert(model, calls[:1]))


def test_gpu_run_checks_profiles_and_reports_loops_with_state(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(model_and_calls("variable_changes_in_a_branch_in_a_loop")[0])
    assert gpu_run.main(["m.tflite", "--check", "--profile", "--report", "r.html"]) == 0
    printed = capsys.readouterr().out
    assert "check passed" in printed and "(4 launches)" in printed


def test_the_check_finds_a_wrong_kernel_inside_a_loop(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(model_and_calls("runs_until_the_data_says")[0])
    monkeypatch.setitem(MEANINGS, d.MulOp, lambda _op, a, b: a * b * np.float32(1.01))
    assert gpu_run.main(["m.tflite", "--check"]) != 0
    assert "first that diverges\n  ops: mul" in capsys.readouterr().out


def growing():
    return repeat(9, lambda _, x: [op("TILE", x, [2, 1])], ROWS)


def uneven_branches():
    return if_(is_negative(ROWS), lambda x: op("TILE", x, [2, 1]), lambda x: op("NEG", x), ROWS)


def reshaped_variable():
    return Graph(ROWS, effects=[starting_as(v=floats(3)), assign(handle("v"), ROWS)])


def slice_of_varying_size():
    return op("STRIDED_SLICE", ROWS, [0], given(np.int32([1])), [1], begin_mask=0)


def chosen_variable():
    (chosen,) = if_(is_negative(ROWS), lambda a, _: a, lambda _, b: b, handle("a"), handle("b"))
    return read(chosen)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (growing, "a tensor changes its shape from step to step"),
        (uneven_branches, "its branches give different shapes"),
        (reshaped_variable, r"changes the variable 'v' from float32 \[3\] to float32 \[2, 2\]"),
        (slice_of_varying_size, "shape depends on bounds that are only known at run time"),
        (chosen_variable, "is a variable that is chosen at run time"),
    ],
)
def test_what_has_no_fixed_shape_or_place_is_refused(make, reason):
    with pytest.raises(api.UnsupportedModelError, match=reason):
        api.load_module(build(make()))


def test_a_loop_that_calls_itself_is_an_error():
    y = op("WHILE", given(np.array(True)), cond_subgraph_index=0, body_subgraph_index=0)
    with pytest.raises(api.ModelError, match="form a cycle"):
        api.load_module(build(y))
