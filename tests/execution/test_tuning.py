"""The tuner, with a clock that the tests control."""

from dataclasses import replace

import pytest
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import CompileError, compile_model, tuning
from tflgpu.api.model import executable_of
from tflgpu.lowering.kernels import KERNELS
from tflgpu.runtime.profiling import trials

pytestmark = pytest.mark.usefixtures("empty_cache")

CANDIDATES = [d.Choice.of("conv_direct", rows=n, slices=1, constant=0, threads=16) for n in (4, 8)]


@pytest.fixture
def layer(monkeypatch):
    """A convolution with two candidates, on a device where more rows are always quicker."""
    real_time = trials._time

    def time(queue, kernel, dispatch):
        real_time(queue, kernel, dispatch)
        return {str(CANDIDATES[0]): 5.0, str(CANDIDATES[1]): 2.0}.get(dispatch.choice, 10.0)

    monkeypatch.setattr(trials, "_time", time)
    monkeypatch.setattr(tuning, "candidates", lambda site: CANDIDATES)
    g = Graph()
    return g.returning(g(d.ReluOp, g.conv(g.input(1, 6, 7, 5), 40, (3, 3))))


def choice_of(g, **options):
    model = compile_model(g.module, target="generic", **options)
    g.assert_right(model(*g.inputs))
    (dispatch,) = executable_of(model).program.dispatches
    return dispatch.choice


def test_the_quickest_wins_and_is_remembered(layer, monkeypatch):
    assert choice_of(layer) not in map(str, CANDIDATES)
    assert choice_of(layer, tune=True) == str(CANDIDATES[1])
    monkeypatch.setattr(trials, "_time", None)
    assert choice_of(layer) == choice_of(layer, tune=True) == str(CANDIDATES[1])


@pytest.mark.parametrize("fault", ["wrong values", "unwritten values"])
def test_a_candidate_with_another_result_is_rejected(layer, monkeypatch, fault):
    kernel = KERNELS["conv_direct"]
    real_emit = kernel.emit

    def emit(site, sizes, code):
        launch = real_emit(site, sizes, code)
        if sizes["rows"] != 8:
            return launch
        if fault == "wrong values":
            code.define(PAD_X=-1)
            return launch
        return replace(launch, groups=(launch.groups[0] - 1, *launch.groups[1:]))

    monkeypatch.setattr(kernel, "emit", emit)
    assert choice_of(layer, tune=True) == str(CANDIDATES[0])


def test_a_pinned_kernel_stands(layer):
    pinned = d.Choice.of("conv_direct", rows=1, slices=1, constant=0, threads=16)
    layer.pin(next(op for op in layer.module.walk() if isinstance(op, d.Conv2DOp)), pinned)
    assert choice_of(layer, tune=True) == str(pinned)


def test_the_budget_ends_the_search(layer):
    assert choice_of(layer, tune=1e-9) not in map(str, CANDIDATES)


def test_a_negative_budget_is_refused(layer):
    with pytest.raises(CompileError, match="number of seconds"):
        compile_model(layer.module, tune=-1)


def test_real_candidates_on_the_real_clock(monkeypatch):
    monkeypatch.setattr(tuning, "_MOST_CANDIDATES", 2)
    measured, real_measure = [], tuning.Trials.measure

    def measure(self, choices):
        measured.append(real_measure(self, choices))
        return measured[-1]

    monkeypatch.setattr(tuning.Trials, "measure", measure)
    g = Graph()
    g.returning(g(d.TanhOp, g.depthwise(g.input(1, 9, 9, 12))))
    g.assert_right(compile_model(g.module, tune=600)(*g.inputs))
    assert [len(times) for times in measured] == [1, 1]
