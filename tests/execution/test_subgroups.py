"""Sums across threads by sub-group functions. Of the CPU drivers, only Intel's has them."""

from dataclasses import replace

import pytest
from support import fake_devices
from support.graphs import Graph, require_feature
from support.layers import attention, projection

from tflgpu import dialects as d
from tflgpu.api import CompiledModel
from tflgpu.errors import CompileError
from tflgpu.lowering import CompilePass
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


@pytest.mark.parametrize(
    ("layer", "size", "shuffles"),
    [(norms, 4, True), (norms, 64, True), (norms, 8, False), (token, 8, True)],
)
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


@pytest.mark.slow_on_pocl
def test_emulated_shuffles():
    assert (
        "shuffles"
        not in norms().check(target="amd", subgroups=True, shuffles=True, emulate=True).needs
    )


@pytest.mark.parametrize(
    ("extensions", "version", "told", "size"),
    [
        ("cl_amd_device_attribute_query", "OpenCL 2.0", 64, 64),
        ("cl_intel_subgroups", "OpenCL 3.0", 64, 16),
        ("", "OpenCL 3.0", 16, 16),
        ("", "OpenCL 3.0", 1, 32),
        ("", "OpenCL 1.2", 16, 32),
    ],
)
def test_the_size_that_a_gpu_tells(extensions, version, told, size):
    device = fake_devices.device("Some GPU", "GPU")
    vars(device.handle).update(extensions=extensions, version=version, get_info=lambda _: told)
    assert device.subgroup_size == size


@pytest.mark.parametrize(("size", "splits"), [(16, 16), (64, 32)])
def test_a_wider_sub_group_lets_more_threads_share_a_matrix_vector_sum(size, splits):
    compiler = CompilePass(target="amd", subgroup_size=size, compute_units=8)
    program = projection(1, 4096, 256, bits=8).compiled(compiler)
    assert f"splits = {splits}," in program.dispatches[-1].choice


@pytest.mark.parametrize("options", [{"subgroup_size": 24}, {"subgroup_size": 16, "ptx": True}])
def test_a_size_that_no_device_has(options):
    with pytest.raises(CompileError, match="subgroup-size must be a power of two"):
        norms().compiled(CompilePass(target="nvidia", **options))
