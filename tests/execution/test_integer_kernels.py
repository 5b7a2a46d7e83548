"""Each kernel and instruction that multiplies bytes gives exact sums."""

from copy import copy
from dataclasses import replace

import pytest
from support import products
from support.byte_graphs import FORMS, ByteGraph
from support.graphs import kernel_names, require_feature, with_instructions
from support.products import tiled

from tflgpu import dialects as d
from tflgpu.dialects import Choice
from tflgpu.runtime.drivers import matrix_units
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.executable import Executable


def ragged(g, kernel):
    return g.conv(g.input(2, 7, 5, 7), 21, (3, 3), pads=(1, 0, 1, 2), kernel=kernel)


def whole_pieces(g, kernel):
    return g.conv(g.stored(g.input(1, 5, 6, 128)), 40, (3, 2), pads=products.SAME, kernel=kernel)


KERNELS = {
    "conv_direct": (Choice.of("conv_direct", rows=2, slices=3, threads=16), None),
    "conv_cpu": (Choice.of("conv_cpu", lanes=4, rows=3, vectors=2), None),
    "fma": (tiled("fma", 1, 8, 4, 2, 2, 4), None),
    "mma": (tiled("mma", 16, 32, 2, 1, 1, 4, 1, 3), "ptx"),
    "wgmma": (tiled("wgmma", 24, 64, 1, 1, 2, 8, 1, 3), "hopper"),
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def check_sums(name, layer, form):
    kernel, feature = KERNELS[name]
    g = ByteGraph(form)
    layer(g, kernel)
    g.returning(*g.sums).check(**with_instructions(feature) if feature else {})


@pytest.mark.parametrize(
    ("name", "layer", "form"),
    [
        ("conv_direct", ragged, "lopsided"),
        slow("conv_direct", products.grouped, "nibbles"),
        ("conv_cpu", products.transposed, "unsigned"),
        slow("fma", ragged, "unsigned"),
        slow("fma", products.transposed, "nibbles"),
        pytest.param("mma", whole_pieces, "signed", marks=pytest.mark.slow_on_pocl),
        pytest.param("mma", whole_pieces, "lopsided", marks=pytest.mark.slow_on_pocl),
        slow("wgmma", whole_pieces, "signed"),
    ],
)
def test_sums(name, layer, form):
    check_sums(name, layer, form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layer", [ragged, whole_pieces, products.transposed])
@pytest.mark.parametrize("name", ["fma", "mma", "wgmma"])
def test_sums_on_the_hardware(name, layer, form):
    require_feature(KERNELS[name][1] or "ptx")
    if name == "wgmma" and form in ("unsigned", "lopsided"):
        pytest.skip("it takes no weights with a zero point")
    check_sums(name, layer, form)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "feature"), [("signed", "vnni"), ("unsigned", "avx2"), ("nibbles", None)]
)
def test_each_dot_product_of_a_cpu(form, feature):
    if feature:
        require_feature(feature)
    g = ByteGraph(form)
    g.returning(ragged(g, Choice("conv_cpu")))
    program = g.check(target="cpu", vnni=feature == "vnni", avx2=feature == "avx2")
    assert {"vnni", "avx2"} & set(program.needs) == {feature} - {None}


STAND_INS = """
int sum_of(int4 v) { return v.x + v.y + v.z + v.w; }
#define arm_dot_acc(a, b, sum) (sum + sum_of(convert_int4(a) * convert_int4(b)))
#define qcom_dot8_acc(a, b, sum) arm_dot_acc(as_char4(a), as_uchar4(b), sum)
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) arm_dot_acc(as_char4(a), as_char4(b), sum)
#define __builtin_amdgcn_sudot4(x, a, y, b, sum, clamps) arm_dot_acc(as_char4(a), as_char4(b), sum)
"""


@pytest.mark.parametrize(
    ("target", "feature"),
    [("adreno", "qcom_dot"), slow("mali", "arm_dot"), slow("amd", "sdot4"), slow("amd", "sudot4")],
)
def test_a_vendors_dot_product_with_a_stand_in(target, feature, monkeypatch):
    g = ByteGraph("signed")
    g.returning(ragged(g, Choice("conv_direct")))
    program = g.program(target=target, **{feature: True})
    assert feature in program.needs
    device = copy(select_device())
    device.features = device.features | {feature: True}
    source = matrix_units.source_for(feature)
    monkeypatch.setattr(matrix_units, "source_for", lambda _: STAND_INS + source)
    kernels = tuple(replace(k, helpers=STAND_INS + k.helpers) for k in program.kernels)
    g.assert_right(Executable(replace(program, kernels=kernels), device)(g.inputs, on_device=False))


def test_the_dot_product_of_khronos():
    require_feature("khr_dot")
    g = ByteGraph("unsigned")
    g.returning(ragged(g, Choice("conv_direct")))
    assert "khr_dot" in g.check(target="generic", khr_dot=True).needs


@pytest.mark.slow
def test_work_groups_that_share_each_sum():
    g = ByteGraph("signed")
    g.returning(whole_pieces(g, tiled("fma", 1, 4, 4, 4, 1, 4, 2, 2, 3)))
    assert kernel_names(g.check()).count("product_fma") == 2


def inverted_residual(form):
    g = ByteGraph(form)
    x = g.input(1, 7, 9, 40)
    wide = g.depthwise(g.conv(x, 38, (3, 3), pads=products.SAME), pads=products.SAME)
    g.returning(g(d.MaximumOp, g.conv(wide, 40), x))
    return g.as_block(height=4, width=5, slices=6, threads=96)


@pytest.mark.parametrize("form", ["unsigned", slow("nibbles")])
def test_block(form):
    inverted_residual(form).check(target="generic")


@pytest.mark.parametrize("form", ["signed", "unsigned"])
def test_block_on_the_hardware(form):
    require_feature("ptx")
    (kernel,) = inverted_residual(form).check(target="nvidia").kernels
    assert "multiply_bytes(CONTEXT, sums" in kernel.source


@pytest.mark.parametrize("target", ["nvidia", slow("adreno")])
def test_depthwise_by_dots(target):
    g = ByteGraph("signed")
    kernel = Choice.of("depthwise", lanes=4, columns=3, threads=32)
    g.depthwise(g.input(2, 5, 7, 11), strides=(1, 2), pads=(1, 2, 1, 0), kernel=kernel)
    emulated = {"target": target, "qcom_dot": True, "emulate": True}
    program = g.returning(*g.sums).check(**with_instructions() if target == "nvidia" else emulated)
    assert "flipped" in program.kernels[0].source


@pytest.mark.slow
def test_separable():
    g = ByteGraph("signed")
    g.returning(g.conv(g.depthwise(g.input(2, 5, 7, 11), pads=(1, 2, 1, 0)), 9))
    assert kernel_names(g.check(target="cpu")) == ["separable_cpu"]


@pytest.mark.slow
def test_one_layer_whose_sums_are_split():
    g = ByteGraph("unsigned")
    kernel = Choice.of("block", height=1, width=2, slices=3, threads=64)
    g.returning(g.dense(g.input(3, 203), 18, kernel=kernel)).check(target="generic")
