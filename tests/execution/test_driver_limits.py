"""Results hold on drivers that do the least that OpenCL allows, imitated on the real one."""

import io
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from support.graphs import Graph, kernel_names, require_feature
from support.sorting import suppression, top_k
from xdsl.context import Context
from xdsl.printer import Printer

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import CompiledModel, DeviceError, compile_model, pipeline
from tflgpu.api.model import executable_of
from tflgpu.dialects.kernel import KernelRecord
from tflgpu.lowering import CompilePass
from tflgpu.runtime.compiling.building import build_kernels
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.tools.checking.check import Checker


def text_of(module):
    Printer(stream := io.StringIO()).print_op(module)
    return stream.getvalue().encode()


def largest_group(program):
    return max(dispatch.threads[0] for dispatch in program.dispatches)


def run_edited(program, inputs, old, new, heading=""):
    assert any(old in kernel.source for kernel in program.kernels)
    kernels = tuple(
        replace(k, helpers=heading + k.helpers.replace(old, new), body=k.body.replace(old, new))
        for k in program.kernels
    )
    return CompiledModel(replace(program, kernels=kernels), None)(*inputs)


def with_large_groups():
    """A reduction, and a layer that becomes a block."""
    g = Graph()
    return g.returning(g(d.SumOp, g.input(1, 4096), [1]), g.dense(g.input(1, 512), 8))


@pytest.fixture
def kernels_take_48_threads(monkeypatch):
    monkeypatch.setattr(select_device(), "is_nvidia", False)
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda *_: 48)


def test_groups_shrink_to_what_the_kernels_allow(empty_cache, kernels_take_48_threads, monkeypatch):
    g = with_large_groups()
    assert largest_group(g.program(target="amd")) >= 256
    model = compile_model(text_of(g.module), target="amd")
    program = executable_of(model).program
    assert largest_group(program) == 32 and "block" in kernel_names(program)
    g.assert_right(model(*g.inputs))
    g.assert_right(Checker(g.module.clone(), None, "amd", "f32", 0).model(*g.inputs))
    monkeypatch.setattr(pipeline, "parse_module", lambda *_, **__: pytest.fail("it compiled again"))
    compile_model(text_of(g.module), target="amd")


def test_a_stored_program_with_larger_groups_is_refused(kernels_take_48_threads):
    module = with_large_groups().module.clone()
    CompilePass(target="amd").apply(Context(), module)
    with pytest.raises(DeviceError, match=r"groups of at most 48 threads.* max-threads=32"):
        compile_model(text_of(module))


@pytest.mark.parametrize("target", ["adreno", "mali", "powervr"])
def test_phones_get_small_groups_whatever_they_report(target):
    compiler = CompilePass(target=target, max_threads=1024, local_bytes=32768)
    assert largest_group(with_large_groups().compiled(compiler)) <= 128


def test_a_kernel_reads_no_more_images_than_the_device_allows(monkeypatch):
    require_feature("images")
    g = Graph()
    total = g.stored(g.input(1, 3, 5, 4))
    for _ in range(3):
        total = g(d.AddOp, total, g.stored(g.input(1, 3, 5, 4)))
    unlimited = g.returning(total).program(target="mali")
    monkeypatch.setitem(select_device().features, "read_images", 2)
    with pytest.raises(DeviceError, match=r"read_images 4 \(it has 2\)"):
        CompiledModel(unlimited, None)
    assert sum(memory.kind == "image" for memory in g.check(target="mali").memories) == 2


def test_half_images_are_rounded_to_nearest_where_the_driver_would_truncate():
    require_feature("images")
    g = Graph()
    g.returning(g.stored(g.stored(g.input(1, 5, 7, 4))))
    macro = "#define TRUNCATE(to, at, v) write_imagef(to, at, as_float4(as_int4(v) & ~0x1fff))\n"
    (found,) = run_edited(g.program("f16", "mali"), g.inputs, "write_imagef(", "TRUNCATE(", macro)
    np.testing.assert_array_equal(found, g.inputs[0].astype(np.float16))


@pytest.mark.parametrize("error", ["(1 - 0x1p-22f)", "(1 + 0x1p-22f)"])
def test_floor_division_needs_no_exact_quotient(error):
    g = Graph()
    b = np.concatenate([g.rng.integers(-200, 200, 3072), g.rng.normal(size=1024)]).astype("f")
    a = (b * np.trunc(g.rng.normal(size=4096) * 10 ** g.rng.uniform(0, 6.5, 4096))).astype("f")
    special = np.array([0, 1, -1, 0.1, 1e-30, 3e30, np.inf, -np.inf, np.nan], np.float32)
    pairs = np.meshgrid(special, special)
    x, y = (g.given(np.append(v, more)) for v, more in zip((a, b), pairs, strict=True))
    g.returning(g(d.FloorDivOp, x, y), g(d.FloorModOp, x, y))
    times, rest = run_edited(g.program(), g.inputs, " / b)", f" / b * {error})")
    expected_times, expected_rest = reference.run(g.module, g.inputs)
    countable = abs(expected_times) < 2**24
    np.testing.assert_array_equal(times[countable], expected_times[countable])
    np.testing.assert_allclose(times, expected_times, rtol=1e-6)
    np.testing.assert_array_equal(rest, expected_rest)
    assert times[(g.inputs[0] == 1) & (g.inputs[1] == np.float32(0.1))].tolist() == [9]


def halved_by_a_double(g, x):
    high, low = (g.constant([bits], np.int32) for bits in (0x3FE00000, 0))
    return g(d.RescaleByDoubleOp, [x, high, low], np.int16, 0, (-(2**15), 2**15 - 1))


def without_longs():
    """Ops that once took their indices, keys or totals through 64 bits."""
    g = Graph()
    counts = g.input(3, 50, dtype=np.int32)
    g.returning(g(d.SumOp, counts, [1]), g(d.CumSumOp, counts, 1))
    g.returning(g(d.MeanOp, g.input(3, 50, dtype=np.int8), [1]))
    g.returning(g(d.UpdateSliceOp, g.input(6, 4), g.input(2, 4), g.given(np.int32([9, -3]))))
    g.returning(halved_by_a_double(g, counts))
    rows = g.given(np.int32([3, -1, 3, 2**31 - 1, 0]))
    g.returning(g(d.ScatterOp, g.input(9, 4), rows, g.input(5, 4), "add"))
    return g.returning(top_k((2, 90), 5)(g), suppression(1, 40, 8, 0.0)(g))


@pytest.mark.slow
def test_only_a_model_with_64_bit_integers_needs_them():
    g = without_longs()
    spellings = [f"{sign}long{lanes}" for sign in ("", "u") for lanes in ("", 2, 4, 8, 16)]
    heading = "".join(f"#define {name} no_{name}\n" for name in spellings)
    g.assert_right(run_edited(g.program(target="generic"), g.inputs, "", "", heading))


def test_a_wide_sum_that_is_rescaled_needs_64_bit_integers():
    g = Graph()
    g.returning(halved_by_a_double(g, g(d.CastOp, g.input(3, 50, dtype=np.int32), np.int64)))
    assert "int64" in g.check(target="generic").needs


def test_a_device_without_64_bit_integers_says_so(monkeypatch):
    monkeypatch.setattr(cl.Device, "profile", "EMBEDDED_PROFILE")
    monkeypatch.setattr(cl.Device, "extensions", "")
    g = Graph()
    with pytest.raises(DeviceError, match="computes with 64-bit integers"):
        g.returning(g(d.NegOp, g.input(4, dtype=np.int64))).run()
    assert "int64" not in without_longs().program(target="generic").needs


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_no_thread_walks_a_long_running_sum_alone(dtype):
    g = Graph()
    program = g.returning(g(d.CumSumOp, g.input(2, 5003, 3, dtype=dtype), 1)).check(target="mali")
    assert all(each.groups[0] * each.threads[0] >= 6 * 70 for each in program.dispatches)


UNARY = (d.SinOp, d.CosOp, d.ExpOp, d.LogOp, d.TanhOp)


def test_no_lane_is_spoiled_by_a_huge_infinite_or_nan_neighbour():
    g = Graph()
    values = (10 ** g.rng.uniform(-6, 0.5, (6, 16))).astype(np.float32)
    values[:, 1::4] = np.array([[1e7, -1e20, 3e38, np.inf, -np.inf, np.nan]]).T
    x = g.given(values)
    results = [g(op, x) for op in UNARY] + [g(op, x, x) for op in (d.PowOp, d.FloorModOp)]
    g.returning(*results)
    np.testing.assert_allclose(g.run(), reference.run(g.module, g.inputs), rtol=1e-5)


def test_a_device_that_lists_subgroups_compiles_them():
    require_feature("subgroups")
    source = "kernel void k(global float *x) { *x = sub_group_reduce_add(x[get_global_id(0)]); }"
    (program,) = build_kernels(select_device(), [KernelRecord("k", source)])
    assert cl.Kernel(program, "k").num_args == 1
