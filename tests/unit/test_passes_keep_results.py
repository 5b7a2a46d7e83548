"""On random graphs, every graph pass keeps the reference's results."""

from functools import cache

import numpy as np
import pytest
from fuzz.programs import random_program
from fuzz.transformers import random_transformer
from support.random_graphs import random_graph, random_inputs
from support.tflite_builder import build

from tflgpu import passes, reference
from tflgpu.dialects import GraphOp, tensor_name
from tflgpu.dialects.verification import verify_module
from tflgpu.frontend import import_tflite
from tflgpu.frontend.mlir.text import make_context

pytestmark = pytest.mark.slow


def plain(seed):
    return (graph := random_graph(seed)), random_inputs(graph, seed)


def transformer(seed):
    return (g := random_transformer(seed)).module, g.inputs


def program(seed):
    graph = random_program(seed)
    return import_tflite(build(graph)), graph.values


def counted_program(seed):
    module, inputs = program(seed)
    return applied(
        passes.CountLoopsPass(), applied(passes.SimplifyControlFlowPass(), module)
    ), inputs


GRAPHS = {
    passes.BatchLoopsPass: counted_program,
    passes.CountLoopsPass: program,
    passes.FlattenControlFlowPass: program,
    passes.SimplifyControlFlowPass: program,
    passes.MergeProjectionsPass: transformer,
    passes.RaiseAttentionPass: transformer,
    passes.RaiseNormsPass: transformer,
    passes.RaiseRopePass: transformer,
    passes.RaiseTransformersPass: transformer,
}
"""For the passes that find nothing in a plain graph."""
REASSOCIATING = (passes.FoldScaleAndBiasPass, passes.ConvToFullyConnectedPass, passes.OptimizePass)
CHANGING_THE_INTERFACE = ("CarryStatePass", "PartitionPass")
"""Their functions have other inputs and outputs afterwards, so they have tests of their own."""


@cache
def cases_of(draw):
    drawn = map(draw, range(100 if draw is plain else 30))
    return [(graph, inputs, reference.run(graph, inputs)) for graph, inputs in drawn]


def applied(graph_pass, module):
    module = module.clone()
    graph_pass.apply(make_context(), module)
    return module


def has_names(module):
    return all(tensor_name(op) for op in module.walk() if isinstance(op, GraphOp))


@pytest.mark.parametrize("name", [n for n in passes.__all__ if n not in CHANGING_THE_INTERFACE])
def test_pass_keeps_results_and_names(name):
    pass_class = getattr(passes, name)
    cases = cases_of(GRAPHS.get(pass_class, plain))
    tolerance = 1e-5 if pass_class in (*REASSOCIATING, *GRAPHS) else 0
    # Every pass erases dead code, which must not count as having fired.
    baseline = None if pass_class is passes.RemoveDeadCodePass else passes.RemoveDeadCodePass()
    fired = 0
    for seed, (graph, inputs, expected) in enumerate(cases):
        module = applied(pass_class(), graph)
        if module.is_structurally_equivalent(applied(baseline, graph) if baseline else graph):
            continue
        fired += 1
        verify_module(module)
        assert has_names(module) or not has_names(graph)
        for found, wanted in zip(reference.run(module, inputs), expected, strict=True):
            slack = tolerance * max(1, np.abs(np.nan_to_num(wanted)).max())
            np.testing.assert_allclose(
                found, wanted, rtol=0, atol=slack, err_msg=f"seed {seed}", strict=True
            )
    assert fired >= len(cases) // 10


def test_optimize_reaches_a_fixed_point():
    for graph, _, _ in cases_of(plain):
        once = applied(passes.OptimizePass(), graph)
        assert applied(passes.OptimizePass(), once).is_structurally_equivalent(once)
