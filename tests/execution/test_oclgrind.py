"""No kernel touches memory outside its tensors, or races, at sizes that fill no tile."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fuzz.generator import random_graph
from support import blocks, layers, products, sorting
from support.byte_graphs import ByteGraph
from support.graphs import TOLERANCES, Graph, kernel_names
from support.recurrent_cases import Weights, lstm
from support.tflite_builder import build
from support.tflite_runners import assert_same, run_litert, run_reference
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.api.stages import configure, lower
from tflgpu.dialects import Choice
from tflgpu.frontend import import_tflite
from tflgpu.lowering import CompilePass
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.vendors import TARGETS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed"),
]

RUNNER = Path(__file__).parents[1] / "support" / "oclgrind_runner.py"
EARLIER_LAUNCHES = {"repack", "sort_chunks", "merge_lists", "visible_keys", "update_caches"}
LIMITS = {"max_threads": 256, "local_bytes": 32768}
NOISE = re.compile(r"\d+ warnings? generated\.|Oclgrind - .*\s+Function: clGetDeviceInfo\n.*\n.*")
"""The compiler's count of warnings, and pyopencl asking for a fact that Oclgrind lacks."""


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    """Gives a program's outputs and Oclgrind's complaints. One process serves all tests."""
    folder = tmp_path_factory.mktemp("oclgrind")
    job, log = folder / "job", folder / "log"
    # Without --uniform-writes, two threads that store the same value would not count as a race.
    checks = ["--data-races", "--uniform-writes", "--check-api", "--max-errors", "1000000000"]
    # The source as written: Oclgrind lacks or misreads some of what inlining and optimising make.
    build_options = "-cl-opt-disable -Dalways_inline=unused"
    options = ["--build-options", build_options, "--num-threads", "1"]
    command = ["oclgrind", *checks, *options, sys.executable, "-P", RUNNER]
    environment = os.environ | {"TFLGPU_CACHE_DIR": str(folder / "cache")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        log.open("w") as errors,
        log.open() as complaints,
        subprocess.Popen(command, stderr=errors, env=environment, **pipes) as simulator,
    ):

        def run(program, inputs):
            job.write_bytes(pickle.dumps((program, inputs)))
            print(job, file=simulator.stdin, flush=True)
            assert simulator.stdout.readline() == "done\n", complaints.read()[-3000:]
            return pickle.loads(job.read_bytes()), NOISE.sub("", complaints.read()).strip()[:3000]

        yield run


def product(layer, kernel, **sizes):
    return lambda g: layer(g, Choice.of(kernel, **sizes))


def tconv(kernel, outputs, window, pad, runtime=False, **sizes):
    geometry = {"pads": [pad] * 4, "output_padding": (1, -1), "kernel": Choice.of(kernel, **sizes)}
    return lambda g: g.tconv(
        g.input(2, 3, 5, 5), outputs, [window] * 2, runtime=runtime, **geometry
    )


def single(op, shape, *arguments, kernel, **sizes):
    return lambda g: g(op, g.input(*shape), *arguments, kernel=Choice.of(kernel, **sizes))


def depthwise(**sizes):
    kernel = Choice.of("depthwise", **sizes)
    return lambda g: g.depthwise(g.input(2, 5, 7, 11), pads=(1, 2, 1, 0), kernel=kernel)


def separable():
    g = Graph()
    g.returning(g.conv(g.depthwise(g.input(2, 5, 7, 11), pads=(1, 2, 1, 0)), 9))
    return g.as_block("separable_cpu", rows=4, band=3)


def moves(g):
    x = g(d.PadOp, g.input(2, 3, 5, 6), (0, 1, 0, 4), (0, 0, 2, 1))
    x = g(d.SliceOp, g(d.TileOp, x, (1, 2, 1, 1)), (0, 7, 0, 4), (2, 4, 7, 7), (1, -2, 1, 1))
    x = g(d.PadOp, g(d.TransposeOp, x, (0, 2, 1, 3)), (0, 2, 1, 0), (0, 1, 1, 0), mode="reflect")
    return g(d.ConcatOp, [g.input(2, 10, 6, 4), g(d.MulOp, x, g.constant(g.random(7)))], 3)


def wild_gather(g):
    indices = g.given(np.int64([0, 4, 5, -1, 2**40, -(2**63)]))
    return g(d.GatherOp, g(d.GatherOp, g.input(2, 5, 5), indices, 1), indices, 2)


def wild_unpool(g):
    indices = g.given(g.rng.integers(-3, 9, (2, 3, 2, 5)).astype(np.int32))
    return g(d.MaxUnpool2DOp, g.input(2, 3, 2, 5), indices, (7, 5), (2, 2), strides=(2, 2))


def wild_update(g):
    return g(d.UpdateSliceOp, g.input(3, 5, 7), g.input(2, 2, 7), g.given(np.int32([9, -4, 1])))


def sampling(g):
    x = g(d.ResizeOp, g.input(2, 3, 5, 5), (7, 4), "bilinear", "half_pixel")
    x = g(d.ResizeOp, g(d.MaxPool2DOp, x, (3, 2), pads=(1, 1, 1, 0)), (9, 3), "nearest")
    return g(d.ResampleOp, x, g.given(g.rng.uniform(-3, 11, (2, 3, 3, 2)).astype(np.float32)))


def in_place_concat(g):
    x = g.stored(g.input(2, 3, 5, 3))
    return g(d.ConcatOp, [g.depthwise(x, multiplier=2, pads=products.SAME), x, g.conv(x, 5)], 3)


CASES = {
    **sorting.SMALL,
    "conv_direct": product(
        products.ragged, "conv_direct", rows=2, slices=4, constant=1, threads=16
    ),
    "conv_direct_grouped": product(products.grouped, "conv_direct", rows=4, slices=2, threads=16),
    "conv_direct_batched": product(products.batched_with_fused_reads, "conv_direct", threads=16),
    "product": product(products.ragged, "product_fma", rows=4, column_units=4, pieces=4),
    "product_repacked": product(products.runtime_weights, "product_fma", columns=12, row_units=4),
    "product_transposed": product(products.transposed_with_gaps, "product_fma"),
    "product_split": product(products.dilated, "product_fma", row_units=4, splits=4, parts=3),
    "winograd": lambda g: products.winograd(g, 4, channels=4, by_row=1),
    "winograd_whole": lambda g: products.winograd(g, 2, channels=3, by_row=0),
    "conv_cpu": product(products.dilated, "conv_cpu", lanes=8, rows=4, vectors=3),
    "conv_cpu_transposed": product(products.transposed_with_gaps, "conv_cpu", rows=4),
    "conv_cpu_in_line": product(products.thin, "conv_cpu", lanes=4, rows=6, vectors=1),
    "conv_thin_cpu": product(products.thin, "conv_thin_cpu", lanes=8),
    "conv_thin_cpu_transposed": product(products.thin_transposed, "conv_thin_cpu"),
    "product_of_tensors": product(products.batched_with_fused_reads, "product_fma", rows=4),
    "split_sums": product(products.fully_connected, "block", width=2, slices=2),
    "tconv_generic": tconv("tconv_generic", 9, 3, 1, threads=16),
    "tconv_thin": tconv("tconv_thin", 3, 2, 0),
    "tconv_3x3_thin": tconv("tconv_3x3_thin", 7, 3, 1),
    "tconv_3x3": tconv("tconv_3x3", 5, 3, 1, staged=0),
    "tconv_3x3_staged": tconv("tconv_3x3", 5, 3, 0, True, staged=1, threads=32),
    "tconv_4x4": tconv("tconv_4x4", 5, 4, 1, True, staged=0),
    "tconv_4x4_staged": tconv("tconv_4x4", 5, 4, 1, staged=1, threads=32),
    "depthwise": depthwise(columns=4, threads=32),
    "depthwise_serial": depthwise(lanes=8, columns=2, threads=1),
    "mean": single(d.MeanOp, (2, 5, 7, 11), (1, 2), kernel="reduce", splits=8, threads=32),
    "argmax": single(d.ArgMaxOp, (7, 37), (1,), kernel="reduce", splits=8, threads=32),
    "softmax": single(d.SoftmaxOp, (7, 37), kernel="softmax", splits=8, threads=32),
    "cumsum": single(d.CumSumOp, (3, 5, 7), 1, kernel="cumsum", threads=16),
    "map_serial": single(d.TanhOp, (3, 7, 19), kernel="map", lanes=16, span=4, threads=1),
    "update_slice": wild_update,
    **{f.__name__: f for f in (moves, wild_gather, wild_unpool, sampling, in_place_concat)},
}


def norms_and_rope():
    g = Graph()
    x = g(d.RopeOp, g.input(2, 3, 2, 14), g.input(1, 3, 1, 7), g.input(1, 3, 1, 7), 0)
    return g.returning(g(d.LayerNormOp, x, g.constant(g.random(14)), g.input(14), 1e-5))


EXPORT, BOTH = ("bhtd", "bhdt"), ["mali", "cpu"]
LAYERS = {
    "norms_and_rope": (norms_and_rope, ["mali"]),
    "gated_delta": (lambda: layers.gated_delta(2, 38, 5), BOTH),
    "normed_heads": (layers.normed_heads, ["mali"]),
    "normed_residual": (layers.normed_residual, ["mali"]),
    "one_token": (lambda: layers.projection(1, 96, 11, gated=True, normed=True, block=32), BOTH),
    "many_tokens": (lambda: layers.projection(21, 48, 11, bits=8, zero_points=True), BOTH),
    "block_scales": (lambda: layers.projection(13, 96, 11, block=32), ["cpu"]),
    "decode": (lambda: layers.attention(1, 19, 12, axes=EXPORT, cached_at=18), BOTH),
    "long_decode": (lambda: layers.attention(1, 1100, 4, heads=(1, 1), cached_at=530), ["mali"]),
    "prefill": (lambda: layers.attention(11, 261, 6, heads=(2, 1), axes=EXPORT, cached_at=9), BOTH),
}
"""A graph, and the targets whose kernels for it differ."""
LAYER_CASES = [(name, target) for name, (_, targets) in LAYERS.items() for target in targets]


def small_product(kernel):
    g = Graph()
    return g.returning(g.conv(g.stored(g.input(1, 3, 3, 24)), 20, (2, 2), kernel=kernel))


def small_attention():
    kernel = Choice.of("attention_mma", warps=1, keys=16, splits=2)
    return layers.attention(9, 40, 8, heads=(1, 1), kernel=kernel)


EMULATED = {
    "mma": lambda: small_product(products.tiled("mma", 16, 16, 1, 1, 2, 4)),
    "wgmma": lambda: small_product(products.tiled("wgmma", 8, 64, 1, 1, 1, 8)),
    "attention": small_attention,
}
OF_OTHER_VENDORS = {
    "wmma11": ("amd", 16, 16),
    "wmma12": ("amd", 16, 16),
    "dpas8": ("intel", 8, 8),
    "dpas16": ("intel", 16, 8),
}
"""A matrix instruction's target, and its rows and columns."""


def emulated_product(feature):
    """A graph and its program."""
    target, rows, columns = OF_OTHER_VENDORS[feature]
    g = small_product(products.tiled(feature, rows, columns, 1, 1, 2, 4))
    options = {feature: True, "emulate": True}
    return g, g.compiled(CompilePass(target=target, precision="f16", **LIMITS, **options))


def compiled(g, target="generic", precision="f32"):
    emulated = dict.fromkeys(("ptx", "hopper", "emulate"), target == "nvidia")
    return g.compiled(CompilePass(target=target, precision=precision, **LIMITS, **emulated))


def case(name):
    g = Graph()
    return g.returning(CASES[name](g))


def assert_clean(simulate, g, target="generic", precision="f32"):
    outputs, complaints = simulate(compiled(g, target, precision), g.inputs)
    assert not complaints, complaints
    g.assert_right(outputs, precision)


@pytest.mark.parametrize("name", CASES)
def test_kernel(simulate, name):
    assert_clean(simulate, case(name))


@pytest.mark.parametrize("name", ["product_repacked", "conv_direct_grouped", "in_place_concat"])
def test_half_storage(simulate, name):
    assert_clean(simulate, case(name), precision="f16")


@pytest.mark.parametrize("name", EMULATED)
def test_emulated_instructions(simulate, name):
    assert_clean(simulate, EMULATED[name](), "nvidia", "f16")


@pytest.mark.parametrize("feature", OF_OTHER_VENDORS)
def test_emulated_instructions_of_other_vendors(simulate, feature):
    g, program = emulated_product(feature)
    outputs, complaints = simulate(program, g.inputs)
    assert not complaints, complaints
    g.assert_right(outputs, "f16")


@pytest.mark.parametrize(("name", "target"), LAYER_CASES)
def test_transformer_layer(simulate, name, target):
    assert_clean(simulate, LAYERS[name][0](), target)


def test_separable(simulate):
    assert_clean(simulate, separable(), "cpu")


def test_the_cpu_target_with_sixteen_lanes(simulate):
    """As on a CPU with AVX-512, which the machine that runs the tests may lack."""
    g = Graph()
    x = g.conv(g.input(1, 6, 7, 3), 28, (3, 3), pads=products.SAME)
    x = g.conv(g.depthwise(x, (5, 5), pads=(2, 2, 2, 2)), 45)
    g.returning(g(d.MaxPool2DOp, g.depthwise(x, pads=products.SAME), (2, 2)))
    program = g.compiled(CompilePass(target="cpu", lanes=16, **LIMITS))
    assert all("lanes = 16" in dispatch.choice for dispatch in program.dispatches)
    outputs, complaints = simulate(program, g.inputs)
    assert not complaints, complaints
    g.assert_right(outputs)


@pytest.mark.parametrize("form", ["signed", "unsigned"])
def test_block_of_bytes_on_the_matrix_instruction(simulate, form):
    g = ByteGraph(form)
    x = g.depthwise(g.conv(g.input(1, 4, 5, 24), 30), pads=products.SAME)
    g.returning(g.conv(x, 22, (1, 2), pads=(0, 1, 0, 0)))
    g.as_block(height=4, width=5, slices=6, threads=64)
    assert "multiply_bytes(CONTEXT, sums" in compiled(g, "nvidia").kernels[0].source
    assert_clean(simulate, g, "nvidia")


@pytest.mark.parametrize(
    ("kernel", "target"), [("conv_direct", "mali"), ("conv_cpu", "cpu"), ("product_fma", "amd")]
)
def test_layer_of_bytes(simulate, kernel, target):
    g = ByteGraph("nibbles")
    g.returning(g.conv(g.input(1, 3, 5, 7), 9, (3, 2), pads=products.SAME, kernel=Choice(kernel)))
    assert_clean(simulate, g, target)


def test_images(simulate):
    g = Graph()
    x = g.tconv(g.depthwise(g.stored(g.input(2, 3, 5, 7)), pads=products.SAME), 6, (3, 3))
    assert_clean(simulate, g.returning(g.conv(x, 5, (3, 3), pads=products.SAME)), "adreno")


@pytest.mark.parametrize("stages", blocks.ALL)
def test_block(simulate, stages):
    g = Graph()
    g.returning(stages(g)).as_block(height=4, width=4, slices=2, threads=48)
    assert_clean(simulate, g)


@pytest.mark.parametrize("seed", range(len(TARGETS)))
def test_random_graph(simulate, seed):
    """A CPU hides the stray accesses that the fuzzer's odd shapes may cause."""
    graph, target = random_graph(seed, most_ops=8), list(TARGETS)[seed % len(TARGETS)]
    module = import_tflite(build(graph))
    compiler = CompilePass(target=target, precision=["f32", "f16"][seed % 2], **LIMITS)
    configure(module, compiler)
    inputs = [np.ascontiguousarray(x) for x in graph.values]
    _, complaints = simulate(lower(module, compiler), inputs)
    assert not complaints, complaints


def recurrent(target):
    """A model, its input, and its program, in which one work group runs all the steps."""
    weights = Weights(np.random.default_rng(0))
    model = build(lstm(weights, x := weights.input(2, 3, 5), cells=7))
    module, compiler = import_tflite(model), CompilePass(target=target, **LIMITS)
    configure(module, compiler)
    return model, [x.value], lower(module, compiler)


@pytest.mark.parametrize("target", BOTH)
def test_a_loop_in_one_kernel(simulate, target):
    model, inputs, program = recurrent(target)
    outputs, complaints = simulate(program, inputs)
    assert not complaints, complaints
    assert_same(outputs, run_reference(model, inputs))


@pytest.mark.parametrize(("target", "precision"), [("generic", "f32"), ("cpu", "f16")])
def test_every_stage_of_a_loop(simulate, target, precision):
    weights = Weights(np.random.default_rng(0))
    x = weights.input(2, 3, 5)
    model = build(lstm(weights, x, cells=21, norms=True, peepholes=True, projection=19))
    compiler = CompilePass(target=target, precision=precision, **LIMITS)
    compiler.apply(Context(), module := load_module(model))
    program = lower(module, compiler)
    assert "loop" in kernel_names(program)
    (found,), complaints = simulate(program, [x.value])
    assert not complaints, complaints
    (expected,) = run_litert(model, [x.value])
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCES[precision] * 2)


def test_the_cases_cover_every_kernel():
    programs = [compiled(g) for g in (*map(case, CASES), separable())]
    programs += [compiled(LAYERS[name][0](), target) for name, target in LAYER_CASES]
    programs += [recurrent(target)[-1] for target in BOTH]
    programs += [compiled(graph(), "nvidia", "f16") for graph in EMULATED.values()]
    programs += [emulated_product(feature)[1] for feature in OF_OTHER_VENDORS]
    covered = {kernel for program in programs for kernel in kernel_names(program)}
    assert covered == {*KERNELS, *EARLIER_LAUNCHES}


def complaints_with_fault(simulate, g, old, new):
    program = compiled(g)
    last = program.kernels[-1]
    assert old in last.source
    faulty = replace(last, helpers=last.helpers.replace(old, new), body=last.body.replace(old, new))
    return simulate(replace(program, kernels=(*program.kernels[:-1], faulty)), g.inputs)[1]


def test_a_read_just_past_a_tensor_in_the_arena_is_found(simulate):
    g = Graph()
    g.returning(g(d.CumSumOp, g.stored(g.input(3, 5)), 1))
    assert "Invalid read" in complaints_with_fault(simulate, g, "in0 + (", "in0 + (1 + ")


def test_a_missing_barrier_is_found(simulate):
    found = complaints_with_fault(simulate, case("softmax"), "barrier(CLK_LOCAL_MEM_FENCE);", "")
    assert "data race" in found
