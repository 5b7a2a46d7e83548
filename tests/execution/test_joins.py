"""Many dispatches from one launch, and the plain launches that stand behind it."""

import copy
import multiprocessing
import warnings
from dataclasses import replace

import numpy as np
import pyopencl.array
import pytest
from support.bundles import bundle
from support.graphs import Graph, kernel_names, require_feature
from support.language_models import TinyModel
from support.layers import attention, normed_heads
from support.recurrent_cases import Weights, lstm
from support.tflite_builder import build, op
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import CompiledModel, LanguageModel, load_module, stages
from tflgpu.api.model import executable_of
from tflgpu.api.pipeline import compiler_for
from tflgpu.dialects.opencl import find_program
from tflgpu.lowering import CompilePass, JoinLaunchesPass
from tflgpu.lowering.codegen import emission
from tflgpu.lowering.fusion import join_launches
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.programs.program import from_ir


def network():
    """Two branches of one step each, and a softmax and a norm that use local memory."""
    g = Graph()
    x = g.conv(g.input(1, 6, 7, 5), 8, (3, 3), pads=(1, 1, 1, 1))
    ones = g.constant(np.ones(8))
    return g.returning(g(d.SoftmaxOp, x), g(d.RmsNormOp, g.depthwise(x), ones, 1e-5))


def joined(g, groups, target="amd", precision="f32", threads=64):
    module = g.module.clone()
    compiler = compiler_for(select_device(), target, precision)
    # On some CPUs, kernels of sixteen lanes stay alone.
    lanes = compiler.lanes and min(compiler.lanes, 8)
    replace(compiler, constant_bytes=0, lanes=lanes, max_threads=threads).apply(Context(), module)
    JoinLaunchesPass(groups, threads).apply(Context(), module)
    return from_ir(find_program(load_module(str(module).encode())))


@pytest.mark.parametrize(
    ("target", "threads", "precision"), [("amd", 64, "f16"), ("cpu", 1, "f32")]
)
def test_one_group_runs_a_whole_model(target, threads, precision):
    g = network()
    program = joined(g, 1, target, precision, threads)
    assert [(join.first, join.count) for join in program.joins] == [(0, len(program.dispatches))]
    model = CompiledModel(program, None)
    g.assert_right(model(*g.inputs), precision)
    on_device = [pyopencl.array.to_device(model.queue, x) for x in g.inputs]
    g.assert_right([y.get() for y in model(*on_device, on_device=True)], precision)


def test_runs_that_differ_only_in_scalars_share_a_joint_kernel(monkeypatch):
    """Each layer writes into a concatenation, at a place that is a scalar."""
    g = Graph()
    parts = [g(kind, g.input(1, 3, 5, 8)) for kind in 4 * (d.SoftmaxOp, d.NegOp)]
    g.returning(g(d.ConcatOp, parts, 3))

    def in_pairs(*arguments):
        (whole,) = runs(*arguments)
        bodies = list(whole.bodies.items())
        for first in range(0, len(bodies), 2):
            run = join_launches._Run()
            for dispatch, body in bodies[first : first + 2]:
                run.add(dispatch, body, 0)
            yield run

    runs = join_launches._runs
    monkeypatch.setattr(join_launches, "_runs", in_pairs)
    monkeypatch.setattr(emission, "_MOST_VARIANTS", 1)
    program = joined(g, 1)
    assert len({join.scalars for join in program.joins}) == 4
    assert len({join.kernel for join in program.joins}) == 1
    model = CompiledModel(program, None)
    g.assert_right(model(*g.inputs))
    assert executable_of(model).launcher.is_joined


def test_one_group_attends():
    g = attention(1, 45, 16, cached_at=27)
    program = joined(g, 1)
    assert program.joins[0].count == len(program.dispatches)
    g.assert_right(CompiledModel(program, None)(*g.inputs))


@pytest.mark.slow
def test_one_group_runs_a_kernel_with_norms_in_its_reads():
    g = normed_heads(45, batch=1)
    program = joined(g, 1)
    assert program.joins[0].count == len(program.dispatches)
    g.assert_right(CompiledModel(program, None)(*g.inputs))


@pytest.mark.slow
def test_a_wait_that_runs_out_falls_back_to_plain_launches(monkeypatch):
    g, features = network(), select_device().features
    too_many = 64 * features["compute_units"]
    program = joined(g, too_many)
    monkeypatch.setitem(features, "compute_units", too_many)
    model = CompiledModel(program, None)
    with pytest.warns(RuntimeWarning, match="side by side"):
        g.assert_right(model(*g.inputs))
    with warnings.catch_warnings(action="error"):
        g.assert_right(model(*g.inputs))


def test_a_wait_that_runs_out_inside_a_step_falls_back_too(monkeypatch):
    require_feature("ptx")
    g, features = network(), select_device().features
    too_many = 8 * features["compute_units"]
    program = g.program(compute_units=too_many)
    assert any("if (!step" in join.kernel.body for join in program.joins)
    monkeypatch.setitem(features, "compute_units", too_many)
    model = CompiledModel(program, None)
    with pytest.warns(RuntimeWarning, match="side by side"):
        g.assert_right(model(*g.inputs))


@pytest.mark.slow_on_pocl
def test_a_language_model_undoes_a_call_whose_wait_ran_out(monkeypatch):
    features = select_device().features
    too_many = 64 * features["compute_units"]
    monkeypatch.setitem(features, "compute_units", too_many)
    monkeypatch.setattr(stages, "JoinLaunchesPass", lambda: JoinLaunchesPass(too_many, 64))
    tiny = TinyModel(
        "hf_bool", window=5, ring=8, recurrence="tokens", layers=1, prefills=(), vocabulary=320
    )
    model = LanguageModel(bundle(tiny), target="amd,max-threads=64")
    decode = model._runner._steps[1].model
    executable = executable_of(decode)
    assert not executable.program.repeatable
    assert executable.launcher.is_joined
    assert not executable_of(copy.copy(decode)).launcher.is_joined  # Nobody undoes a copy's calls.

    # The first tokens take plain launches, so that there is a state to lose.
    tokens, launcher = list(range(3, 15)), executable.launcher
    unjoined = replace(executable.program, joins=())
    executable.launcher = plain = type(launcher)(unjoined, executable.device, executable.memories)
    model.feed(tokens[:-1])
    # As if the wait ran out late, when the token has already entered the states.
    launcher.calls = [*plain.calls, *launcher.calls]
    executable.launcher = launcher
    with pytest.warns(RuntimeWarning, match="side by side"):
        logits = model.feed(tokens[-1:])
    expected = tiny.logits(tokens)
    assert np.linalg.norm(logits - expected) < 1e-4 * np.linalg.norm(expected)


def test_a_joint_kernel_that_does_not_build_leaves_the_plain_launches():
    program = joined(g := network(), 1)
    (join,) = program.joins
    broken = replace(join, kernel=replace(join.kernel, helpers="#error"))
    with pytest.warns(RuntimeWarning, match="could not build a joint kernel"):
        model = CompiledModel(replace(program, joins=(broken,)), None)
    g.assert_right(model(*g.inputs))


def test_a_loop_keeps_its_own_launch():
    weights = Weights(np.random.default_rng(0))
    steps = lstm(weights, weights.input(1, 3, 5))
    module = load_module(build(op("SOFTMAX", op("SOFTMAX", steps, beta=1.0), beta=1.0)))
    CompilePass(target="cpu").apply(Context(), module)
    JoinLaunchesPass(groups=1, threads=1).apply(Context(), module)
    program = from_ir(find_program(module))
    loop = kernel_names(program).index("loop")
    assert program.joins
    assert not any(loop in range(join.first, join.first + join.count) for join in program.joins)


def test_a_program_for_a_larger_device_never_waits():
    g = network()
    model = CompiledModel(joined(g, 64 * select_device().features["compute_units"]), None)
    with warnings.catch_warnings(action="error"):
        g.assert_right(model(*g.inputs))


def test_two_processes_share_a_gpu():
    require_feature("ptx")
    g = network()
    program = g.check()
    assert program.joins
    model = CompiledModel(program, None)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        other = pool.starmap_async(model, [g.inputs] * 3000, chunksize=3000)
        expected = model(*g.inputs)
        while not other.ready():
            assert all(map(np.array_equal, model(*g.inputs), expected))
        assert all(all(map(np.array_equal, found, expected)) for found in other.get())
