"""A CPU's cores share the steps of one launch."""

import os
import subprocess
import sys
import warnings
from dataclasses import replace

import pytest
from support import c_programs as c
from support.graphs import Graph, kernel_names, require_feature
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import CompiledModel, load_module
from tflgpu.api.model import executable_of
from tflgpu.api.pipeline import compiler_for
from tflgpu.dialects.opencl import find_program
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.programs.program import from_ir


def network(blocks=6):
    """Each step reads the rows of its neighbours, and the last two share a step."""
    g = Graph()
    x = g.input(1, 11, 5, 8)
    for _ in range(blocks):
        x = g.conv(x, 8, (3, 3), pads=(1, 1, 1, 1))
        x = g.conv(g.depthwise(x, pads=(1, 1, 1, 1)), 8)
    return g.returning(g(d.SoftmaxOp, x), g.conv(x, 1))


def stored_program(g, **options):
    require_feature("avx2")
    module = g.module.clone()
    replace(compiler_for(select_device(), "cpu", "f32"), **options).apply(Context(), module)
    return from_ir(find_program(load_module(str(module).encode())))


def test_groups_need_not_run_side_by_side(monkeypatch):
    features = select_device().features
    monkeypatch.setitem(features, "compute_units", 3 * features["compute_units"] + 1)
    g = network()
    program = stored_program(g)
    assert sum(join.count for join in program.joins) == len(program.dispatches)
    assert {"conv_cpu", "separable_cpu", "conv_thin_cpu"} < set(kernel_names(program))
    with warnings.catch_warnings(action="error"):
        model = CompiledModel(program, None)
        for _ in range(20):
            model(*(0 * x for x in g.inputs))
            g.assert_right(model(*g.inputs))
    assert executable_of(model).launcher.is_joined


@pytest.mark.slow
def test_a_wait_for_an_item_that_never_ends_falls_back_to_plain_launches():
    g = network()
    program = stored_program(g)
    first, *others = program.joins
    body = first.kernel.body.replace("await_items(grid, 0)", "await_items(grid, 1)")
    stuck = replace(first, kernel=replace(first.kernel, body=body))
    model = CompiledModel(replace(program, joins=(stuck, *others)), None)
    with pytest.warns(RuntimeWarning, match="side by side"):
        g.assert_right(model(*g.inputs))


@pytest.mark.slow
@c.needs_cc
def test_exported_c_runs_the_joint_kernel(tmp_path):
    require_feature("avx2")
    g = network()
    exported = c.Exported(c.compiled(g.module, "cpu"), tmp_path)
    assert exported.programs[0].joins
    replies = exported.check([(0, g.inputs), (0, [-g.inputs[0]])])
    assert not any(reply.message for reply in replies)


def test_pocl_keeps_to_the_cores_of_its_process():
    require_feature("avx2")
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from tflgpu.runtime.drivers.devices import list_devices
print({each.handle.max_compute_units for each in list_devices() if each.is_pocl})
"""
    environment = {name: value for name, value in os.environ.items() if "_COUNT" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"{1}\n"


def test_a_few_launches_stay_apart():
    assert not stored_program(network(blocks=2)).joins


def test_other_cpus_take_plain_launches():
    assert not stored_program(network(), avx2=False).joins
