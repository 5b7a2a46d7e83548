"""Each TFLite op against LiteRT's CPU kernels."""

from pathlib import Path

import pytest
from support.tflite_builder import Graph, build
from support.tflite_cases import CASES
from support.tflite_runners import (
    OpResolverType,
    assert_same,
    resolver_for,
    run_device,
    run_litert,
    run_reference,
)

from tflgpu.frontend.ops import TRANSLATORS

WITHIN_ONE_STEP = {"L2_NORMALIZATION", "LOG_SOFTMAX", "REDUCE_PROD"}
EVERY_CASE = [(name, i) for name, cases in CASES.items() for i in range(len(cases))]


def check(name, outputs, run):
    graph, is_custom = Graph(outputs), (name, True) in TRANSLATORS
    model = build(graph)
    # Only XNNPACK, the default delegate, has MediaPipe's ops.
    resolver = OpResolverType.AUTO if is_custom else resolver_for(graph)
    expected = run_litert(model, graph.values, resolver)
    rounds = graph.outputs[0].grid and name in WITHIN_ONE_STEP
    assert_same(run(model, graph.values), expected, steps=1 if rounds else 0)


def test_every_op_has_a_case():
    """Here, or in another test that builds a model of it."""
    others = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("*.py"))
    assert [
        name for name, _ in TRANSLATORS if name not in CASES and f'"{name}"' not in others
    ] == []


@pytest.mark.parametrize(("name", "number"), EVERY_CASE)
def test_reference_matches_litert(name, number):
    check(name, CASES[name][number], run_reference)


@pytest.mark.parametrize(("name", "number"), [case for case in EVERY_CASE if case[1] % 4 == 0])
def test_device_matches_litert(name, number):
    """Every fourth case, since each costs a kernel's build."""
    check(name, CASES[name][number], run_device)
