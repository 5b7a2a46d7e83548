"""Every vendor's kernels and storage, on whatever device is present."""

from contextlib import suppress

import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu.api import CompileError, compile_model
from tflgpu.api.pipeline import compiler_for
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.vendors import TARGETS
from tflgpu.runtime.drivers.devices import select_device

SAME = (1, 1, 1, 1)


def small_network():
    g = Graph()
    stem = g(d.ReluOp, g.conv(g.input(2, 9, 11, 3), 7, (3, 3), strides=(2, 2), pads=SAME))
    x = g(d.AddOp, g.conv(g.depthwise(stem, pads=SAME), 7), stem)
    x = g.tconv(x, 10, (3, 3), pads=SAME)
    return g.returning(g.dense(g(d.MeanOp, x, (1, 2)), 5))


def images(program):
    return [memory.image for memory in program.memories if memory.kind == "image"]


@pytest.mark.parametrize("target", TARGETS)
def test_target(target):
    program = small_network().check(target=target)
    assert program.target == target
    assert bool(images(program)) == TARGETS[target].vendor.prefers_images


OWN_TESTS = (
    "product_mma",
    "product_wgmma",
    "product_wmma",
    "product_dpas",
    "separable_cpu",
    "project_",
    "attention_",
    "visible_keys",
    "gated_delta",
    "winograd",
    "norm",
    "update_",
    "top_k",
    "non_max_suppression",
    "scatter",
    "loop",
)
LAYERS = [
    lambda g, x: g(d.MaxPool2DOp, x, (2, 3)),
    lambda g, x: g(d.MeanOp, x, [1]),
    lambda g, x: g(d.SoftmaxOp, x),
    lambda g, x: g(d.CumSumOp, x, 2),
    lambda g, x: g.conv(x, 9, (3, 3), pads=SAME),
    lambda g, x: g.depthwise(x, pads=SAME),
    lambda g, x: g(d.MatMulOp, x, g.input(6, 5)),
    lambda g, x: g.tconv(x, 3, (2, 2)),
    lambda g, x: g.tconv(x, 7, (3, 3), pads=SAME),
    lambda g, x: g.tconv(x, 9, (4, 4), pads=SAME),
]


def first_layer_for(kernel, target):
    """Between two tensors in the target's own storage, with the target's default sizes."""
    for layer in LAYERS[4 if kernel == "block" else 0 :]:
        g = Graph()
        y = layer(g, g.stored(g.input(2, 5, 7, 6)))
        g.pin(y.owner, d.Choice(kernel))
        g.returning(g.stored(y))
        with suppress(CompileError):
            g.program(target=target)
            return g
    return None


# Between them: images and buffers, each place for weights, and groups of 1, 32, 64 and 128.
@pytest.mark.slow
@pytest.mark.parametrize("target", ["adreno", "powervr", "amd", "nvidia", "cpu"])
@pytest.mark.parametrize("kernel", [name for name in KERNELS if not name.startswith(OWN_TESTS)])
def test_every_kernel_under_every_kind_of_target(kernel, target):
    g = first_layer_for(kernel, target)
    assert g, "the kernel takes none of the layers"
    assert kernel in kernel_names(g.check(target=target))


@pytest.mark.parametrize("target", ["mali", "nvidia"])
def test_half_storage_halves_the_memory(target):
    g = small_network()
    assert g.check("f16", target).arena_bytes < 0.7 * g.program("f32", target).arena_bytes


def test_f16_fast_runs_on_a_device_without_half_arithmetic():
    assert "half" not in small_network().check("f16-fast", "mali", half=False).needs


def test_a_tensor_too_large_for_an_image_goes_to_a_buffer():
    g = small_network()
    assert (22, 27) in images(g.program(target="mali", image_size=27))
    program = g.check(target="mali", image_size=26)
    assert images(program) and max(map(max, images(program))) <= 26


def test_a_device_without_images_gets_buffers():
    assert not images(small_network().program(target="adreno", images=False))


def test_every_reader_takes_images():
    g = Graph()
    x = g.stored(g.input(2, 5, 7, 6))
    g.returning(g(d.SoftmaxOp, x), g(d.ArgMaxOp, x, [3]), g(d.MatMulOp, x, g.input(6, 3)))
    moved = g(d.PadOp, g(d.TransposeOp, x, (0, 3, 2, 1)), (0, 1, 0, 1), (0, 0, 1, 2))
    g.returning(g(d.MaxPool2DOp, g.stored(moved), (2, 2)))
    assert {(14, 10), (16, 14)} <= set(images(g.check(target="powervr")))


def test_a_target_takes_the_options_of_compile():
    compiler = compiler_for(select_device(), "amd, max-threads=32,images=false", None)
    assert (compiler.target, compiler.max_threads, compiler.images) == ("amd", 32, False)
    for wrong, cause in (("amd,fast", "NAME=VALUE"), ("amd,lanes=many", "lanes can't be 'many'")):
        with pytest.raises(CompileError, match=cause):
            compile_model(small_network().module, target=wrong)
