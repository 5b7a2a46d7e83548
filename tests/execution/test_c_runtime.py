"""Exported C must do what the same program does from Python."""

import re
import shutil
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from support import c_programs as c
from support.c_programs import RESET, SANITIZERS, Exported, compiled
from support.control_cases import calls_for, graph_of
from support.fake_devices import worst_first
from support.graphs import Graph, require_feature
from support.tflite_builder import build
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.attributes import Int, Text, Texts
from tflgpu.dialects.empty import EmptyOp
from tflgpu.dialects.opencl import KernelOp, find_program
from tflgpu.dialects.tensors import Spec
from tflgpu.lowering import JoinLaunchesPass
from tflgpu.lowering.vendors import TARGETS
from tflgpu.runtime import c as runtime
from tflgpu.runtime.c_export import export_c, tables

pytestmark = c.needs_cc


def test_constants_are_those_of_opencl():
    text = (Path(runtime.__file__).parent / "opencl.h").read_text()
    known = {
        (prefix + name, value)
        for prefix, group in [
            ("", cl.status_code),
            ("", cl.device_local_mem_type),
            ("", cl.channel_order),
            ("", cl.channel_type),
            ("DEVICE_TYPE_", cl.device_type),
            ("FP_", cl.device_fp_config),
            ("QUEUE_", cl.command_queue_properties),
            ("MEM_", cl.mem_flags),
            ("MEM_OBJECT_", cl.mem_object_type),
            ("MAP_", cl.map_flags),
            ("PLATFORM_", cl.platform_info),
            ("DEVICE_", cl.device_info),
            ("", cl.device_info),
            ("CONTEXT_", cl.context_properties),
            ("PROGRAM_", cl.program_info),
            ("PROGRAM_BUILD_", cl.program_build_info),
            ("KERNEL_", cl.kernel_info),
            ("KERNEL_", cl.kernel_work_group_info),
            ("PROFILING_COMMAND_", cl.profiling_info),
        ]
        for name, value in vars(group).items()
        if isinstance(value, int)
    }
    ours = {(name, int(value, 0)) for name, value in re.findall(r"CL_(\w+) = (-?\w+)", text)}
    assert ours - known == {("BUFFER_CREATE_TYPE_REGION", 0x1220)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["loops_and_branches_nest", "variable_changes_in_a_branch_in_a_loop"]
)
def test_loops_branches_and_state(tmp_path, name):
    graph = graph_of(name)
    calls = [(0, inputs) for inputs in calls_for(graph)]
    Exported(compiled(load_module(build(graph))), tmp_path).check([*calls, RESET, *calls])


def counter(signature, step):
    return f"""func.func @{signature}(%x: tensor<5xf32>) -> tensor<5xf32>
        attributes {{tflgpu.signature = #tflgpu.text<"{signature}">}} {{
      %old = tflgpu.read_state id "total" initial "0x{np.arange(5, dtype="<f4").tobytes().hex()}"
        : () -> tensor<5xf32>
      %w = tflgpu.constant dense<{np.tri(5).tolist()}> : tensor<5x5xf32>
      %y = tflgpu.fully_connected %x, %w : (tensor<5xf32>, tensor<5x5xf32>) -> tensor<5xf32>
      %new = tflgpu.{step} %old, %y : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
      tflgpu.write_state %old, %new : (tensor<5xf32>, tensor<5xf32>) -> ()
      func.return %old : tensor<5xf32>
    }}"""


@pytest.mark.slow
def test_signatures_share_state_and_weights(tmp_path):
    module = compiled(load_module((counter("up", "add") + counter("down", "sub")).encode()))
    exported, x = Exported(module, tmp_path, *SANITIZERS), [np.ones(5, np.float32)]
    replies = exported.check([(0, x), (0, x), (1, x), (0, x), RESET, (1, x)])
    firsts = [np.frombuffer(reply.outputs[0], np.float32)[0] for reply in replies if reply.outputs]
    assert firsts == [0, 1, 2, 1, 0]
    (weights,) = {blob for p in exported.programs for blob in p.data if len(blob.data) > 20}
    assert exported.weights.read_bytes().count(weights.data) == 1
    assert exported.replies([(2, ())])[0][:2] == (
        c.ARGUMENT,
        "there is no signature 2: the model has 2",
    )


def test_scalar_arguments_and_empty_tensors(tmp_path):
    g = Graph()
    x, _unused = g.input(12, 8), g.input(0, 3)
    h, weights = g.input(1, 8), g.constant(g.random((8, 8)) / 4)
    for step in range(12):
        h = g(d.AddOp, g(d.FullyConnectedOp, h, weights), g(d.SliceOp, x, [step, 0], [1, 8]))
    g.returning(g(EmptyOp, (2, 0), np.int32), h, h)
    exported = Exported(compiled(g.module), tmp_path)
    assert any(dispatch.scalars for dispatch in exported.programs[0].dispatches)
    exported.check([(0, g.inputs)])


@pytest.mark.slow
def test_a_program_of_the_first_format(tmp_path):
    module = load_module(Path(__file__).parents[1] / "released/0.1/compiled.mlir")
    Exported(module, tmp_path).check([(0, [Graph().random((1, 4, 5, 2))])])


@pytest.mark.slow
def test_suppression_on_the_host(tmp_path):
    g = Graph()
    boxes, scores = g.input(1, 60, 4), g.input(1, 60, 3)
    for counts in [(9, 1, 0), (70, 2, 0), (4, 5, 0), (9, 1, 2), (5, 2, 30), (200, 1, 60)]:
        g.returning(*g(d.SuppressOp, boxes, scores, d.Suppression(*counts, 0.3, 0.5)).owner.results)
    calls = []
    for _ in range(8):
        # On a grid, so that there are ties, boxes upside down, and overlaps at the threshold.
        corners = 2 * g.rng.integers(0, 4, (1, 60, 4)) + [0, 0, 1, 1]
        values = np.round(g.rng.random((1, 60, 3)), 1)
        values[0, g.rng.integers(0, 60, 3), [0, 1, 2]] = np.nan, np.inf, -np.inf
        calls.append((0, [corners.astype(np.float32), values.astype(np.float32)]))
    exported = Exported(compiled(g.module), tmp_path, *SANITIZERS)
    assert len(exported.programs[0].host_steps) == 6
    exported.check([*calls, (0, [np.zeros_like(x) for x in g.inputs])])


def test_half_images_and_their_flags(tmp_path):
    require_feature("images")
    g = Graph()
    g.returning(g.conv(g.stored(g.input(1, 5, 7, 8)), 4))
    exported, (x,) = Exported(compiled(g.module, "mali", "f16"), tmp_path), g.inputs
    assert any(memory.image for memory in exported.programs[0].memories)
    (fine,) = exported.check([(0, [x])])
    large, after, small = exported.replies([(0, [x * 1e6]), (0, [x]), (0, [x * 1e-9])])
    name = exported.programs[0].flags.tensors[0]
    assert large.status == c.PRECISION and large.message.startswith(f"{name} is too large")
    assert small.status == c.OK and small.message.startswith(f"{name} is too small")
    assert after == fine


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    """The environment in which the only OpenCL library is phone_driver.c."""
    folder, usual = tmp_path_factory.mktemp("phone"), c.bundled_environment()
    c.build(folder / "libOpenCL.so.1", "-shared", "-fPIC", c.HERE / "phone_driver.c")
    shutil.copy(folder / "libOpenCL.so.1", folder / "libvndksupport.so")
    if "TFLGPU_OPENCL_LIBRARY" not in usual:
        pytest.skip("pyopencl brings no OpenCL library")
    return {
        "LD_LIBRARY_PATH": f"{folder}:{usual['LD_LIBRARY_PATH']}",
        "REAL_OPENCL": usual["TFLGPU_OPENCL_LIBRARY"],
        "TFLGPU_OPENCL_LIBRARY": "",
    }


def joined(folder, groups, *options):
    g = Graph()
    x = g.stored(g.input(2, 256))
    y = g.stored(g(d.TransposeOp, g.stored(x), [1, 0]))
    module = compiled(g.returning(x, y).module, "amd", constant_bytes=0)
    JoinLaunchesPass(groups, 64).apply(Context(), module)
    exported = Exported(module, folder, *options)
    assert exported.programs[0].joins
    return exported, [(0, g.inputs), (0, [-g.inputs[0]])]


@pytest.mark.slow
def test_a_join_and_a_driver_with_limits(tmp_path, phone):
    exported, calls = joined(tmp_path, 1, *SANITIZERS)
    expected = exported.check(calls, **phone)
    assert exported.replies(calls, **phone, ALIGNMENT=4096) == expected
    status, message = exported.failure(**phone, GROUP_LIMIT=48)
    assert status == c.NEEDS and message.endswith("Compile the model with max-threads=32")


@pytest.mark.slow
def test_a_wait_that_runs_out_falls_back_to_plain_launches(tmp_path, phone):
    too_many = 64 * c.select_device().features["compute_units"]
    exported, calls = joined(tmp_path, too_many)
    expected = exported.check(calls)
    first, second = exported.replies(calls, **phone, COMPUTE_UNITS=too_many)
    assert "side by side" in first.message
    assert [first._replace(message=""), second] == expected


def small_module():
    g = Graph()
    return compiled(g.returning(g.dense(g.input(1, 8), 8)).module)


def with_two_sign_bits_flipped(weights):
    """Each is the top bit of a 64-bit word, so in a weighted sum they would cancel."""
    changed = bytearray(weights)
    changed[-1] ^= 128
    changed[-9] ^= 128
    return changed


def test_bad_weights_and_libraries(tmp_path):
    exported = Exported(small_module(), tmp_path, *SANITIZERS)
    for library, problem in [("absent.so", "can't open"), ("libm.so.6", "lacks clGetPlatformIDs")]:
        status, message = exported.failure(TFLGPU_OPENCL_LIBRARY=library)
        assert status == c.NO_DEVICE and problem in message
    whole, g = exported.weights.read_bytes(), Graph(seed=1)
    export_c(compiled(g.returning(g.dense(g.input(1, 8), 8)).module), tmp_path / "other")
    for content, problem in [
        (b"", "too short"),
        (whole[:-1], f"too short: it has {len(whole) - 1} bytes, and should have {len(whole)}"),
        (whole + b"\0", "too long"),
        ((tmp_path / "other/model.bin").read_bytes(), "not this model's"),
        (whole[:-9] + bytes([whole[-9] ^ 128]) + whole[-8:], "damaged"),
        (with_two_sign_bits_flipped(whole), "damaged"),
    ]:
        exported.weights.write_bytes(content)
        status, message = exported.failure()
        assert status == c.WEIGHTS and problem in message
    exported.weights.unlink()
    assert exported.failure() == (
        c.WEIGHTS,
        f"can't read {exported.weights}: No such file or directory",
    )


def test_a_need_that_the_device_lacks(tmp_path):
    program = find_program(module := small_module())
    program.needs, program.local_bytes = Texts(("telepathy",)), Int(999999999)
    status, message = Exported(module, tmp_path).failure()
    assert status == c.NEEDS
    assert re.search(r"compiled for: telepathy, local_bytes 999999999 \(it has \d+\)\. ", message)


@pytest.mark.slow
def test_a_matrix_instruction_needs_its_chip_and_a_known_answer(tmp_path, phone, monkeypatch):
    find_program(module := small_module()).needs = Texts(("wmma11",))
    exported = Exported(module, tmp_path)
    status, message = exported.failure(**phone, CHIP="gfx1201")
    assert status == c.NEEDS and "compiled for: wmma11." in message
    status, message = exported.failure(**phone, CHIP="gfx1100")
    assert status == c.NEEDS and "failed the test of wmma11" in message

    # No device here has the instruction, so another kernel gives the threads' verdicts.
    monkeypatch.setattr(tables, "_MATRIX_TEST", test := tmp_path / "verdicts.cl")
    for right_threads, expected in ((31, c.NEEDS), (32, c.OK)):
        test.write_text(
            "kernel void matrix_product(global float *x, global float *y) {"
            f" y[get_local_id(0)] = get_local_id(0) < {right_threads}; }}"
        )
        assert Exported(module, tmp_path).failure(**phone, CHIP="gfx1100")[0] == expected


def test_a_kernel_that_does_not_build(tmp_path):
    module = small_module()
    kernel = next(op for op in module.walk() if isinstance(op, KernelOp))
    kernel.source = Text(kernel.source.data + "\nint f(void) { return undeclared; }")
    status, message = Exported(module, tmp_path).failure()
    assert status == c.BUILD and "undeclared" in message


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Exported(small_module(), tmp_path_factory.mktemp("small"), *SANITIZERS)


def test_an_export_without_suppression_carries_none_of_it(small):
    assert "suppress" not in small.weights.with_suffix(".c").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_devices_are_ranked_as_in_python(small, tmp_path, order):
    listed = worst_first()[::order]
    library = c.build(tmp_path / "listed.so", "-shared", "-fPIC", c.HERE / "listed_devices.c")
    environment = {"TFLGPU_OPENCL_LIBRARY": library, "DEVICES": len(listed)}
    for number, handle in enumerate(device.handle for device in listed):
        facts = {cl.platform_info.NAME: handle.platform.name, cl.device_info.AVAILABLE: "#1"}
        for name, value in vars(handle).items():
            if code := getattr(cl.device_info, name.upper(), None):
                facts[code] = f"#{int(value)}" if isinstance(value, int) else value
        del facts[cl.device_info.COMPILER_AVAILABLE]
        environment |= {f"DEVICE_{number}_{code:X}": value for code, value in facts.items()}
    _, message = small.failure(**environment)
    assert re.findall("can't use (.*?): its", message) == [*map(str, worst_first()[::-1])]


@pytest.mark.slow
def test_a_device_that_fails_its_self_test_is_not_used(small, phone):
    status, message = small.failure(**phone, MISCOMPILE=1, KERNEL_CACHE="")
    assert status == c.DEVICE and "failed its self-test at the step 'local_memory'" in message


def test_android_opens_a_library_that_the_app_may_not(small, phone):
    calls = [(0, [np.ones((1, 8), np.float32)])]
    small.check(calls, **phone | {"TFLGPU_OPENCL_LIBRARY": "libOpenCL-hidden.so"})


def test_the_loader_says_why_a_library_that_is_there_does_not_open(small, tmp_path):
    (tmp_path / "libOpenCL.so.1").write_text("cut short")
    (tmp_path / "libOpenCL.so").write_text("cut short")
    status, message = small.failure(TFLGPU_OPENCL_LIBRARY="", LD_LIBRARY_PATH=tmp_path)
    assert status == c.NO_DEVICE and "libOpenCL.so.1: file too short" in message
    assert "libmali" not in message


def test_the_manual_lists_every_library_for_the_manifest():
    source = (Path(runtime.__file__).parent / "library.c").read_text()
    manual = (Path(__file__).parents[2] / "docs/android.md").read_text()
    bare_names = re.findall(r'^    "(lib[^"]*\.so)",', source, re.MULTILINE)
    assert re.findall(r'android:name="(lib.*?)"', manual) == bare_names


RESIDENT = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
#define INPUT(i) ((float *)model_input(model, 0, i))
#define OUTPUT(i) ((const float *)model_output(model, 0, i))
enum { TOTAL, STEP, LAST = 39999 };
int main(int count, char **words) {
  model_instance *model;
  char *weights = malloc(1 << 20);
  size_t size = fread(weights, 1, 1 << 20, stdin);
  printf("%d ", model_create_from_memory(weights, size - 1, NULL, &model));
  model_destroy(model);
  if (model_create_from_memory(weights, size, NULL, &model)) return count + !words;
  free(weights);
  INPUT(TOTAL)[LAST] = 100;
  INPUT(STEP)[0] = 3;
  if (model_bind(model, 0, 1, 0, TOTAL) || model_keep_input(model, 0, STEP)) return 2;
  INPUT(STEP)[0] = 5;
  for (int run = 0; run < 3; run++) {
    if (run == 2 && model_keep_input(model, 0, STEP)) return 3;
    if (model_run(model, 0)) return 4;
    printf("%g %g %g, ", OUTPUT(0)[0], OUTPUT(1)[LAST], OUTPUT(2)[0]);
  }
  if (model_fetch_output(model, 0, 1)) return 5;
  printf("%g, ", OUTPUT(1)[LAST]);
  if (model_reset(model) || model_run(model, 0)) return 6;
  printf("%g, ", OUTPUT(2)[0]);
  if (model_bind(model, 0, 0, 0, TOTAL) != MODEL_ERROR_ARGUMENT) return 7;
  printf("%s", strstr(model_last_error(model), "takes"));
  if (model_bind(model, 0, 3, 0, 0) != MODEL_ERROR_ARGUMENT) return 8;
  if (model_keep_input(model, 0, 2) != MODEL_ERROR_ARGUMENT) return 9;
  model_destroy(model);
  return 0;
}
"""


@pytest.mark.slow
def test_weights_from_memory_a_kept_input_and_a_bound_output(tmp_path):
    g = Graph()
    total, step = g.input(40_000), g.input(1)
    added = g(d.AddOp, total, g(d.MulOp, step, g.constant(np.linspace(0, 2, 40_000))))
    g.returning(g(d.NegOp, step), added, g(d.SliceOp, added, [39_999], [1]))
    export_c(compiled(g.module), tmp_path)
    (tmp_path / "main.c").write_text(RESIDENT)
    program = c.build(tmp_path / "run", *c.STRICT, *SANITIZERS, *tmp_path.glob("*.c"))
    done = c.execute(program, given=(tmp_path / "model.bin").read_bytes())
    assert (done.returncode, done.stdout.decode()) == (
        0,
        f"{c.WEIGHTS} -3 0 106, -3 0 112, -5 0 122, 122, 110, takes 160000 bytes of float32",
    )


@pytest.mark.slow
def test_after_a_failed_run_state_is_refused_until_it_is_reset(tmp_path):
    g = Graph()
    old = g(d.ReadStateOp, "state", Spec((2, 4), np.dtype(np.float32)))
    x = g(d.FullyConnectedOp, g.stored(g.input(2, 4)), g.constant(np.eye(4)))
    g.block.add_op(d.WriteStateOp(old, g(d.AddOp, old, x)))
    exported = Exported(compiled(g.module, "generic", "f16"), tmp_path)
    large, usual = ((0, [np.full((2, 4), value, np.float32)]) for value in (1e5, 1))
    replies = exported.replies([large, usual, RESET, usual])
    assert [reply.status for reply in replies] == [c.PRECISION, c.STATE, c.OK, c.OK]


@pytest.mark.slow
def test_one_export_picks_the_devices_own_target_or_the_next_that_fits(tmp_path, phone):
    g = Graph()
    g.returning(g.dense(g.input(1, 8), 8))
    modules = [compiled(g.module, name) for name in ("adreno", "mali", "generic", "apple")]
    find_program(modules[-1]).needs = Texts(("telepathy",))
    export_c(
        modules, tmp_path, keywords={name: each.vendor.keywords for name, each in TARGETS.items()}
    )
    program = c.build(tmp_path / "run", *c.STRICT, *SANITIZERS, *tmp_path.glob("*.c"))
    g.inputs[0].tofile(tmp_path / "x")

    def chosen(vendor, *words):
        files = [tmp_path / name for name in ("model.bin", "x", "y")]
        done = c.execute(program, *files, "--runs=1", *words, **phone, GPU_VENDOR=vendor)
        if done.returncode:
            return done.stderr.decode()
        g.assert_right([np.fromfile(tmp_path / "y", np.float32).reshape(1, 8)])
        return re.search(r"target: (\w+)", done.stdout.decode())[1]

    assert chosen("ARM") == "mali"
    assert chosen("Apple", "--target=adreno") == "adreno"
    assert chosen("Apple") == "generic"
    assert "telepathy" in chosen("Apple", "--target=apple")
    assert "This export has adreno, mali, generic, apple" in chosen("Apple", "--target=amd")
