"""Sums across threads by sub-group functions. Of the CPU drivers, only Intel's has them."""

from dataclasses import replace

import pytest
from support.graphs import Graph, require_feature
from support.layers import attention, projection

from tflgpu import dialects as d
from tflgpu.api import CompiledModel
from tflgpu.runtime.drivers.devices import select_device


def norms():
    """Teams that are narrower than a sub-group, and wider than a sub-group of sub-groups."""
    g = Graph()
    x = g.input(3, 5, 300)
    scale, bias = (g.constant(g.random(300)) for _ in range(2))
    for splits, threads in ((2, 64), (32, 128), (128, 128)):
        kernel = d.Choice.of("norm", lanes=4, splits=splits, threads=threads)
        g.returning(g(d.LayerNormOp, x, scale, bias, 1e-5, kernel=kernel))
    return g.returning(g(d.SoftmaxOp, x, kernel=d.Choice.of("softmax", splits=16, threads=64)))


def matrix_times_vector():
    kernel = d.Choice.of("project_matvec", tile=2, splits=16, threads=64)
    return projection(2, 512, 43, gated=True, normed=True, bits=4, block=32, kernel=kernel)


def token():
    """Sixteen threads share each key."""
    return attention(1, 70, 128, cached_at=29, kernel=d.Choice.of("attention_split", threads=64))


def check_with(g, program, change):
    changed = replace(program, kernels=tuple(map(change, program.kernels)))
    g.assert_right(CompiledModel(changed, None)(*g.inputs))


@pytest.mark.parametrize("layer", [norms, matrix_times_vector, token])
@pytest.mark.parametrize("feature", ["subgroups", "shuffles"])
def test_the_devices_own_sub_groups(layer, feature):
    require_feature(feature)
    needs = layer().check(target="mali", shuffles=feature == "shuffles").needs
    assert "subgroups" in needs and ("shuffles" in needs) == (feature == "shuffles")


@pytest.mark.parametrize(("layer", "size"), [(norms, 4), (norms, 64), (token, 8), (token, 32)])
@pytest.mark.parametrize("shuffles", [False, True])
def test_any_size_that_a_driver_picks(layer, size, shuffles):
    device = select_device()
    if not (device.is_cpu and "cl_intel_required_subgroup_size" in device.handle.extensions):
        pytest.skip("only Intel's CPU runtime takes every size")
    g = layer()
    program = g.program(target="intel", shuffles=shuffles)
    check_with(g, program, lambda kernel: replace(kernel, subgroup_size=size))


def test_shuffles_as_khronos_spells_them():
    if "cl_khr_subgroup_shuffle" not in select_device().handle.extensions.split():
        pytest.skip("the device lacks cl_khr_subgroup_shuffle")
    g = norms()
    program = g.program(target="mali")
    assert "shuffles" in program.needs
    check_with(g, program, lambda k: replace(k, helpers=f"#undef cl_intel_subgroups\n{k.helpers}"))


def test_shuffles_go_with_the_sub_groups():
    needs = norms().program(target="mali", shuffles=True, subgroups=False).needs
    assert not {"shuffles", "subgroups"} & set(needs)


def test_emulated_shuffles():
    assert (
        "shuffles"
        not in norms().check(target="amd", subgroups=True, shuffles=True, emulate=True).needs
    )
