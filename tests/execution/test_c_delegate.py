"""`gpu-opt -t delegate`: its library under LiteRT's own interpreter, beside that one alone."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
from ai_edge_litert.environment import Environment, EnvironmentOptions
from ai_edge_litert.interpreter import Interpreter, load_delegate
from support import c_programs as c
from support import hybrid_models as models
from support.hybrid_models import call, interpreter_for, nodes_of
from support.tflite_builder import build, given, op
from support.tflite_runners import assert_same

from tflgpu.api import load_module
from tflgpu.dialects.attributes import Texts
from tflgpu.dialects.opencl import find_program
from tflgpu.runtime import cache
from tflgpu.runtime.c_export import export_delegate
from tflgpu.tools.gpu_opt import main

pytestmark = c.needs_cc
data = models.data
X, WEIGHTS = data.floats(8, 4), data.weights(4, 4)
DENSE = build(op("FULLY_CONNECTED", X, WEIGHTS))
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")


@pytest.fixture(autouse=True)
def drivers_of_python(monkeypatch):
    c.select_device()
    monkeypatch.setenv("TFLGPU_DELEGATE_CACHE_FOLDER", str(cache.folder() / "c"))
    if library := c.bundled_environment().get("TFLGPU_OPENCL_LIBRARY"):
        monkeypatch.setenv("TFLGPU_OPENCL_LIBRARY", library)


def library_for(model, folder, *options):
    (folder / "m.tflite").write_bytes(model)
    options = options or ["--compile=target=generic"]
    assert main([*options, "-t", "delegate", f"{folder}/m.tflite", "-o", str(folder)]) == 0
    return built(folder)


def built(folder):
    """It has the name under which LiteRT looks for a GPU accelerator."""
    flags = [*c.STRICT, "-shared", "-fPIC", *(c.SANITIZERS if IS_SANITIZED else ())]
    return str(c.build(folder / "libLiteRtGpuAccelerator.so", *flags, *folder.glob("*.c")))


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return library_for(DENSE, tmp_path_factory.mktemp("dense"), "--compile", "--targets=mali,amd")


def assert_runs(model, delegate, nodes, inputs=(X.value,)):
    ours = interpreter_for(model, delegate)
    assert_same(call(ours, inputs), call(interpreter_for(model), inputs))
    assert nodes_of(ours) == nodes


@pytest.mark.parametrize(
    "name",
    [
        name if name == "shared_weights" else pytest.param(name, marks=pytest.mark.slow)
        for name in models.HYBRIDS
    ],
)
def test_the_rest_runs_on_the_cpu(tmp_path, name):
    model, inputs, parts, _ = models.HYBRIDS[name]()
    library = library_for(model, tmp_path, "--partition=min-flops=0", "--compile=target=generic")
    assert_runs(model, load_delegate(library), parts, inputs)


def test_weights_beside_the_library_or_inside_another_file(dense, tmp_path):
    assert_runs(DENSE, load_delegate(dense), 1)
    weights = Path(dense).with_name("model.bin").read_bytes()
    (tmp_path / "app.apk").write_bytes(bytes(77) + weights + bytes(9))
    options = {"weights": str(tmp_path / "app.apk"), "weights_offset": 77, "target": "amd"}
    assert_runs(DENSE, load_delegate(dense, options), 1)


@pytest.mark.parametrize(
    "other",
    [
        op("FULLY_CONNECTED", X, WEIGHTS + 1),
        op("FULLY_CONNECTED", X, WEIGHTS, fused_activation_function=1),
        op("BATCH_MATMUL", X, WEIGHTS),
        op("NEG", X),
    ],
    ids=["weights", "options", "op", "fewer tensors"],
)
def test_another_model_runs_on_the_cpu(dense, other, capfd):
    assert_runs(build(other), load_delegate(dense), 0)
    assert "on the CPU: the interpreter has another model" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"library": "absent.so"}, "can't open absent.so"),
        ({"weights": "absent.bin"}, "can't read absent.bin"),
        ({"weights_offset": 10**15}, "too short"),
        ({"device": "abacus"}, "there is no device 'abacus'"),
    ],
)
def test_without_a_device_or_weights_the_model_runs_on_the_cpu(dense, options, reason, capfd):
    assert_runs(DENSE, load_delegate(dense, options), 0)
    assert reason in capfd.readouterr().err


@pytest.mark.slow
def test_too_weak_a_device_leaves_the_model_on_the_cpu(dense, tmp_path, capfd):
    source, stored = Path(dense).with_name("m.tflite"), tmp_path / "m.mlir"
    assert main(["--partition", "--compile", str(source), "-o", str(stored)]) == 0
    find_program(module := load_module(stored)).needs = Texts(("telepathy",))
    export_delegate([module], tmp_path, {})
    assert_runs(DENSE, load_delegate(built(tmp_path)), 0)
    assert "lacks what this program was compiled for: telepathy" in capfd.readouterr().err


def test_a_wrong_option_is_refused(dense):
    with pytest.raises(ValueError, match="there is no option 'wieghts', only weights, "):
        load_delegate(dense, {"wieghts": "model.bin"})


def test_another_shape_is_an_error_that_leaves_the_interpreter_usable(dense):
    interpreter = Interpreter(model_content=DENSE, experimental_delegates=[load_delegate(dense)])
    with pytest.raises(RuntimeError, match=r"shape \[16, 4\], but .* compiled for \[8, 4\]"):
        call(interpreter, [data.weights(16, 4)])
    assert_same(call(interpreter, [X.value]), [X.value @ WEIGHTS.T])


@pytest.mark.slow
def test_an_app_resizes_to_the_exported_shape(tmp_path):
    model = build(op("TANH", given(data.weights(1, 3), shape_signature=[-1, 3])))
    library = library_for(model, tmp_path, "--compile=target=generic", "--input-shape=5,3")
    interpreter = Interpreter(model_content=model, experimental_delegates=[load_delegate(library)])
    interpreter.allocate_tensors()
    assert_same(call(interpreter, [x := data.weights(5, 3)]), [np.tanh(x)])
    assert nodes_of(interpreter) == 1


@pytest.mark.slow
def test_litert_resets_a_recurrent_layer(tmp_path):
    model, inputs = models.recurrent()
    ours, found = interpreter_for(model, load_delegate(library_for(model, tmp_path))), []
    for interpreter in (ours, interpreter_for(model)):
        found.append(call(interpreter, inputs) + call(interpreter, inputs))
        interpreter.reset_all_variables()
        found[-1] += call(interpreter, inputs)
    assert_same(*found)
    assert nodes_of(ours) == 1 and not np.allclose(found[0][0], found[0][1])


def test_signatures_share_their_variables_and_interpreters_do_not(tmp_path, capfd):
    model = models.counter(is_hybrid=False)
    delegate = load_delegate(library_for(model, tmp_path))

    def count(nodes):
        interpreter = interpreter_for(model, delegate)
        add, read = map(interpreter.get_signature_runner, ["add", "read"])
        for _ in range(2):
            add(x0=np.float32([1, 2]))
        np.testing.assert_array_equal(read(x0=np.float32([3, 3]))["y0"], [6, 12])
        assert nodes_of(interpreter) == nodes
        return interpreter

    count(nodes=1)
    _alive = count(nodes=1)
    count(nodes=0)
    assert "serves another interpreter" in capfd.readouterr().err


def test_it_is_the_gpu_of_compiled_model(dense, tmp_path, monkeypatch):
    monkeypatch.setenv("TFLGPU_DELEGATE_CACHE_FOLDER", str(tmp_path))
    folder = str(Path(dense).parent)
    environment = Environment.create(EnvironmentOptions(runtime_path=folder))
    model = CompiledModel.from_buffer(DENSE, HardwareAccelerator.GPU, environment=environment)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(X.value)
    model.run_by_index(0, inputs, outputs)
    assert model.is_fully_accelerated() and list(tmp_path.glob("*.kernel"))
    assert_same([outputs[0].read(32, np.float32).reshape(8, 4)], [X.value @ WEIGHTS.T])


@pytest.mark.parametrize("header", [(400, 2, 3, 0), (400, 1, 2, 0), (100, 1, 3, 0)])
def test_a_runtime_of_an_unknown_version_is_refused(dense, header, capfd):
    accelerator = (ctypes.c_void_p * 25).in_dll(ctypes.CDLL(dense), "LiteRtAcceleratorImpl")
    create_delegate = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)(accelerator[5])
    assert create_delegate((ctypes.c_uint16 * 4)(*header), None, None, None, None) != 0
    assert "does not know" in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="there is no Arm compiler")
def test_it_builds_for_64_bit_arm(dense, tmp_path):
    command = ["aarch64-linux-gnu-gcc", *c.STRICT, "-O2", "-shared", "-fPIC", "-Wl,--no-undefined"]
    source = Path(dense).with_name("model.c")
    subprocess.run([*command, source, "-ldl", "-o", tmp_path / "arm.so"], check=True)


@pytest.mark.slow
def test_it_is_clean_under_the_sanitizers():
    """The sanitizer's runtime must be the first in its process, so the tests above run again."""
    runtimes = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-m", "not slow", __file__]
    done = c.execute(*command, LD_PRELOAD=" ".join(runtimes))
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
