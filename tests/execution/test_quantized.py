"""Quantised ops give the bits of LiteRT's reference: in NumPy, written back, and compiled."""

import numpy as np
import pytest
from support.quantized_cases import CASES, draw_case, every_case
from support.round_trip import rewritten
from support.tflite_builder import Graph, build, given, op, result
from support.tflite_runners import OpResolverType, run_device, run_litert, run_reference
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.frontend import import_tflite
from tflgpu.passes import ExpandQuantizedPass, OptimizePass


def run_exact(model, inputs):
    return run_litert(model, inputs, OpResolverType.BUILTIN_REF)


def check(outputs, run, **options):
    graph = Graph(outputs)
    model = build(graph)
    found = run(model, graph.values, **options)
    for y, expected in zip(found, run_exact(model, graph.values), strict=True):
        np.testing.assert_array_equal(y, expected, strict=True)


def run_written(model, inputs):
    return run_exact(rewritten(model), inputs)


def run_expanded(model, inputs):
    module = import_tflite(model)
    for each in (OptimizePass(), ExpandQuantizedPass(), OptimizePass()):
        each.apply(Context(), module)
    module.verify()
    assert not any(map(d.is_quantized, module.walk()))
    return reference.run(module, inputs)


@pytest.mark.parametrize(("name", "dtype"), every_case())
def test_on_the_host(name, dtype):
    for seed, run in enumerate((run_reference, run_written, run_expanded)):
        check(draw_case(name, dtype, seed), run)


@pytest.mark.parametrize(("scale", "is_short"), [(0.0473, True), (0.0625, False)])
def test_every_pair_of_a_sum(scale, is_short):
    """At the second scale half of the sums are ties, which go away from zero."""
    values = np.arange(-128, 128).astype(np.int8)
    operands = [given(each, (0.03125, 3)) for each in (values[:, None], values[None, :])]
    total = op("ADD", *operands, out=result(np.dtype(np.int8), (scale, -7)))
    check(total, run_expanded)
    module = import_tflite(build(Graph(total)))
    ExpandQuantizedPass().apply(Context(), module)
    assert any(isinstance(each, d.RescaleOp) for each in module.walk()) != is_short


TARGETS = [(None, "f32"), ("mali", "f16-fast"), ("generic", "f16")]


def on_devices():
    """The types and the targets take turns."""
    for index, (name, (_, dtypes)) in enumerate(CASES.items()):
        dtype = dtypes[index % len(dtypes)].name
        yield name, dtype, *TARGETS[index // 2 % len(TARGETS)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype", "target", "precision"), list(on_devices()))
def test_compiled(name, dtype, target, precision):
    check(draw_case(name, dtype), run_device, target=target, precision=precision)
