"""LiteRT as a second oracle for the passes: it runs each graph before them, and written after them.

python -m fuzz.test_round_trip FIRST_SEED COUNT    # in tests/, for a longer run
"""

import sys

import numpy as np
import pytest
from fuzz.comparison import _ROUNDING, _difference, _tolerances, shrink
from fuzz.generator import random_graph
from support import random_graphs
from support.round_trip import rewritten, written
from support.tflite_builder import build
from support.tflite_runners import resolver_for, run_litert
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import CompileError, load_module
from tflgpu.passes import OptimizePass, fold_scale_and_bias

pytestmark = pytest.mark.slow


def _first_difference(module, inputs, found, expected):
    with np.errstate(all="ignore"):
        # Not from `expected`: where LiteRT rounds, its own error would become the tolerance.
        exact = reference.run(module, inputs)
        tolerances = _tolerances(module, inputs, exact, _ROUNDING["f32"])
    return next(filter(None, map(_difference, found, expected, tolerances)), None)


def find_fault(graph):
    """What is wrong, or None. The reference only sets the tolerance."""
    model, inputs = build(graph), graph.values
    try:
        found = run_litert(rewritten(model), inputs, resolver_for(graph))
    except CompileError as error:
        return None if "not for int64" in str(error) else str(error)
    expected = run_litert(model, inputs, resolver_for(graph))
    module = load_module(model)
    fault = _first_difference(module, inputs, found, expected)
    if fault and any(op.name == "LOCAL_RESPONSE_NORMALIZATION" for op in graph.ops):
        # LiteRT's kernel keeps a running sum, which loses digits. The ops written for it don't.
        return _first_difference(module, inputs, found, reference.run(module, inputs))
    return fault


def check_model(seed, **kinds):
    if not find_fault(graph := random_graph(seed, **kinds)):
        return None
    graph = shrink(graph, find_fault)
    return f"model {seed} ({', '.join(op.name for op in graph.ops)}): {find_fault(graph)}"


def check_packed(seed):
    """LiteRT rounds the inputs of these layers, and must round the same ones afterwards."""
    return check_model(seed, packed=True)


def check_quantized(seed):
    return check_model(seed, quantized=True)


def check_module(seed):
    """These graphs are made of the patterns that the passes look for."""
    module = random_graphs.random_graph(seed)
    inputs, optimized = random_graphs.random_inputs(module, seed), module.clone()
    OptimizePass().apply(Context(), optimized)
    expected, found = (run_litert(written(each), inputs) for each in (module, optimized))
    fault = _first_difference(module, inputs, expected, reference.run(module, inputs))
    fault = fault or _first_difference(module, inputs, found, expected)
    return fault and f"module {seed}: {fault}"


CHECKS = [check_model, check_packed, check_quantized, check_module]


@pytest.mark.parametrize("check", CHECKS)
def test_litert_gives_the_same_after_the_passes(check):
    assert list(filter(None, map(check, range(30)))) == []


def test_a_pass_that_is_off_by_one_percent_is_found(monkeypatch):
    def wrong_bias(_layer, values):
        return d.ConstantOp(values * 1.01, np.float32)

    monkeypatch.setattr(fold_scale_and_bias, "_new_bias", wrong_bias)
    assert any(map(check_module, range(30)))


def test_a_layer_that_rounds_other_values_is_found(monkeypatch):
    monkeypatch.setattr(d.ContractionOp, "is_dynamic_range", False)
    assert any(find_fault(random_graph(seed, packed=True)) for seed in range(30))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seeds = range(first, first + count)
    faults = [fault for seed in seeds for check in CHECKS if (fault := check(seed))]
    sys.exit("\n".join(faults) or None)
