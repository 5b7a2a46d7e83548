"""On random graphs, every graph pass keeps the reference's results."""

import numpy as np
import pytest
from support.random_graphs import random_graph, random_inputs

from tflgpu import passes, reference
from tflgpu.dialects import GraphOp, tensor_name
from tflgpu.dialects.verification import verify_module
from tflgpu.frontend.text import make_context

SEEDS = range(100)
REASSOCIATING = (passes.FoldScaleAndBiasPass, passes.ConvToFullyConnectedPass, passes.OptimizePass)


@pytest.fixture(scope="module")
def cases():
    graphs = [random_graph(seed) for seed in SEEDS]
    inputs = [random_inputs(graph, seed) for seed, graph in enumerate(graphs)]
    return [(g, x, reference.run(g, x)) for g, x in zip(graphs, inputs, strict=True)]


def applied(graph_pass, module):
    module = module.clone()
    graph_pass.apply(make_context(), module)
    return module


@pytest.mark.parametrize("name", passes.__all__)
def test_pass_keeps_results_and_names(name, cases):
    pass_class = getattr(passes, name)
    tolerance = 1e-5 if pass_class in REASSOCIATING else 0
    # Every pass erases dead code, which must not count as having fired.
    baseline = None if pass_class is passes.RemoveDeadCodePass else passes.RemoveDeadCodePass()
    fired = 0
    for seed, (graph, inputs, expected) in enumerate(cases):
        module = applied(pass_class(), graph)
        if module.is_structurally_equivalent(applied(baseline, graph) if baseline else graph):
            continue
        fired += 1
        verify_module(module)
        assert all(tensor_name(op) for op in module.walk() if isinstance(op, GraphOp))
        for found, wanted in zip(reference.run(module, inputs), expected, strict=True):
            slack = tolerance * max(1, np.abs(wanted).max())
            np.testing.assert_allclose(
                found, wanted, rtol=0, atol=slack, err_msg=f"seed {seed}", strict=True
            )
    assert fired >= len(SEEDS) // 10


def test_optimize_reaches_a_fixed_point(cases):
    for graph, _, _ in cases:
        once = applied(passes.OptimizePass(), graph)
        assert applied(passes.OptimizePass(), once).is_structurally_equivalent(once)
