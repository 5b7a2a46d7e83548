"""The recurrent ops against LiteRT, over several calls, since they keep their states."""

import numpy as np
import pytest
from support.control_cases import calls_for
from support.recurrent_cases import (
    Weights,
    basic_lstm,
    bidirectional_lstm,
    bidirectional_rnn,
    lstm,
    rnn,
    svdf,
)
from support.tflite_builder import RELU, RELU6, Graph, build
from support.tflite_control import calls_in_litert, calls_in_reference, calls_on_device
from support.tflite_runners import assert_same

STEP, SEQUENCE = (2, 3), (2, 4, 3)
EVERYTHING = {"peepholes": True, "projection": 6, "norms": True, "cell_clip": 0.8, "proj_clip": 0.7}

WITH_INTEGERS = {
    "lstm step": (lstm, STEP, {}),
    "lstm step with everything": (lstm, STEP, EVERYTHING),
    "lstm": (lstm, SEQUENCE, {}),
    "lstm, time first": (lstm, SEQUENCE, {"time_major": True, "cell_clip": 0.5}),
    "lstm, coupled": (lstm, SEQUENCE, {"coupled": True, "peepholes": True}),
    "lstm, projected": (lstm, SEQUENCE, {"projection": 4}),
    "lstm with everything": (lstm, SEQUENCE, EVERYTHING),
    "lstm, coupled and normalised": (lstm, (1, 5, 3), {"coupled": True, "norms": True}),
    "svdf": (svdf, STEP, {}),
    "svdf of rank 1": (svdf, STEP, {"rank": 1, "memory": 1, "has_bias": False}),
}
WITH_QUANTISED_WEIGHTS = {
    **WITH_INTEGERS,
    "lstm, relu": (lstm, SEQUENCE, {"activation": RELU}),
    "lstm both ways": (bidirectional_lstm, SEQUENCE, {}),
    "lstm both ways, merged": (
        bidirectional_lstm,
        SEQUENCE,
        {"merged": True, "peepholes": True, "projection": 3},
    ),
    # With merged outputs too, LiteRT would look for the second state in the wrong place.
    "lstm both ways, batch first": (bidirectional_lstm, SEQUENCE, {"time_major": False}),
    "lstm both ways, two inputs": (bidirectional_lstm, SEQUENCE, {"extra": SEQUENCE}),
    "lstm both ways, an input each": (
        bidirectional_lstm,
        SEQUENCE,
        {"extra": SEQUENCE, "weighs_extra": False, "coupled": True},
    ),
    "rnn step": (rnn, STEP, {"activation": RELU6}),
    "rnn": (rnn, SEQUENCE, {}),
    "rnn, time first": (rnn, SEQUENCE, {"time_major": True, "activation": 0}),
    "rnn both ways": (bidirectional_rnn, SEQUENCE, {}),
    "rnn both ways, merged": (bidirectional_rnn, SEQUENCE, {"merged": True, "time_major": False}),
    "rnn both ways, two inputs": (bidirectional_rnn, SEQUENCE, {"extra": SEQUENCE}),
    "rnn both ways, an input each": (
        bidirectional_rnn,
        SEQUENCE,
        {"extra": SEQUENCE, "weighs_extra": False},
    ),
}
CASES = {
    **WITH_QUANTISED_WEIGHTS,
    "lstm, diagonal": (lstm, SEQUENCE, {"diagonal": True}),
    "basic lstm": (basic_lstm, STEP, {}),
}


def model_and_calls(name, kind):
    (make, shape, options), weights = CASES[name], Weights(np.random.default_rng(1), kind)
    if "extra" in options:
        options = options | {"extra": weights.input(*options["extra"])}
    graph = Graph(make(weights, weights.input(*shape), **options))
    return build(graph), calls_for(graph)


@pytest.mark.parametrize("name", CASES)
def test_floats(name):
    model, calls = model_and_calls(name, "float")
    assert_same(calls_in_reference(model, calls), calls_in_litert(model, calls))


@pytest.mark.parametrize("name", WITH_QUANTISED_WEIGHTS)
def test_quantised_weights_mean_their_floats(name):
    """LiteRT would round the activations too."""
    (model, calls), (exact, _) = (model_and_calls(name, k) for k in ("hybrid", "dequantized"))
    assert_same(calls_in_reference(model, calls), calls_in_litert(exact, calls))


@pytest.mark.parametrize("name", [*WITH_INTEGERS, "basic lstm"])
def test_integers(name):
    model, calls = model_and_calls(name, "integer")
    # LiteRT has no reference kernel for the basic one, and its product rounds as the CPU suits.
    steps = int(name == "basic lstm")
    assert_same(calls_in_reference(model, calls), calls_in_litert(model, calls), steps)


@pytest.mark.parametrize(
    ("name", "kind", "target"),
    [
        ("lstm with everything", "float", "nvidia"),
        ("lstm, time first", "integer", None),
        ("rnn both ways, merged", "float", "mali"),
        ("svdf", "float", None),
    ],
)
def test_on_the_device(name, kind, target):
    model, calls = model_and_calls(name, kind)
    found = calls_on_device(model, calls, target=target)
    assert_same(found, calls_in_litert(model, calls))
