"""A phone's whole round: probe, time the candidates, and export the winners."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import c_programs as c
from support import sample_files
from support.graphs import kernel_names, require_feature
from support.tuning_cases import BEST, GOOD, offer_candidates, one_layer, spoil_the_best, two_layers

from tflgpu.api import compile_model, save_model
from tflgpu.api.model import executable_of
from tflgpu.api.pipeline import target_of
from tflgpu.api.tuning import candidates
from tflgpu.lowering.tuning.file import read_tuning
from tflgpu.runtime import cache
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.tools import gpu_opt

pytestmark = [c.needs_cc, pytest.mark.filterwarnings("error::tflgpu.errors.TuningWarning")]

PHONE = "mali,local-gbps=1,launch-us=1000"
"""On such a device the target keeps the delegate's choices, and a launch is dear."""


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    """The environment of rigged_driver.c."""
    library = tmp_path_factory.mktemp("rigged") / "librigged.so"
    usual = c.bundled_environment()
    if "TFLGPU_OPENCL_LIBRARY" not in usual:
        pytest.skip("pyopencl brings no OpenCL library")
    c.build(library, "-shared", "-fPIC", c.HERE / "rigged_driver.c")
    return {"REAL_OPENCL": usual["TFLGPU_OPENCL_LIBRARY"], "TFLGPU_OPENCL_LIBRARY": library}


def export(options, *flags):
    assert gpu_opt.main(f"{options} -t c model.tflite -o out".split()) == 0
    c.build("run", *c.STRICT, *flags, "out/model.c", "out/main.c")


def run(line, status=0, **environment):
    done = c.execute("./run", *line.split(), "--cache", cache.folder() / "c", **environment)
    assert done.returncode == status, done.stderr.decode()
    return (done.stdout + done.stderr).decode()


def choices():
    return [each.choice for each in read_tuning("t.json").results]


@pytest.mark.slow
def test_the_whole_round(monkeypatch, rigged):
    require_feature("images")
    offer_candidates(monkeypatch)
    g = two_layers()
    save_model(g.module, "model.tflite")
    export(f"--compile=target={PHONE}", *c.SANITIZERS)
    assert "give gpu-opt the option --candidates" in run("out/model.bin --tune t.json", 1)
    assert "wrote t.json" in run("--probe t.json")
    assert "t.json exists" in run("--probe t.json", 1)
    probed, own = read_tuning("t.json").options, select_device().features
    reported = probed.keys() & own.keys()
    assert len(reported) > 10
    assert [name for name in reported if probed[name] != own[name]] == []
    assert min(probed[name] for name in ("launch_us", "float_gflops", "image_gbps")) >= 1

    # The plan with the fewest launches wins, and then the kernels of a target without blocks.
    for target, kernels in [(PHONE, ["block"]), (f"{PHONE},blocks=off", None)]:
        options = f"--compile=target={target},tuning=t.json"
        export(f"{options} --candidates 2", *c.SANITIZERS)
        run("out/model.bin --tune t.json", **rigged)
        model = compile_model("model.tflite", target=target, tuning="t.json")
        program = executable_of(model).program
        assert kernel_names(program) == (kernels or ["conv_direct", "depthwise"])
    assert program.dispatches[0].choice == str(BEST)
    assert len(read_tuning("t.json").targets) == 2

    text = Path("t.json").read_text()
    assert "its contents would be lost" in run("out/model.bin --tune t.json", 1)
    assert Path("t.json").read_text() == text

    export(options)
    g.inputs[0].tofile("x.raw")
    run("out/model.bin x.raw y.raw")
    g.assert_right(outputs := model(*g.inputs))
    np.testing.assert_array_equal(np.fromfile("y.raw", np.float32), outputs[0].ravel())


@pytest.mark.parametrize(
    ("fault", "precision"),
    [("wrong values", "f16"), pytest.param("unwritten values", "f32", marks=pytest.mark.slow)],
)
def test_a_candidate_with_another_result_is_rejected(monkeypatch, rigged, fault, precision):
    offer_candidates(monkeypatch)
    spoil_the_best(monkeypatch, fault)
    save_model(one_layer().module, "model.tflite")
    export(f"--compile=target=generic,precision={precision},blocks=off --candidates 2")
    run("out/model.bin --tune t.json", **rigged)
    assert choices() == ["the rules", str(GOOD)]


@pytest.mark.slow
def test_what_python_tuned_for_its_own_device_runs_in_c(monkeypatch):
    monkeypatch.setattr(candidates, "_MOST_CANDIDATES", 1)
    g = one_layer()
    save_model(g.module, "model.tflite")
    compile_model("model.tflite", tune=600, tuning="t.json")
    export(f"--compile=target={target_of(select_device())},tuning=t.json")
    g.inputs[0].tofile("x.raw")
    run("out/model.bin x.raw y.raw")
    g.assert_right([np.fromfile("y.raw", np.float32).reshape(1, 4, 5, 40)])


@pytest.mark.slow
def test_signatures_on_the_real_clock_and_another_device_s_export():
    Path("model.tflite").write_bytes(sample_files.transcriber())
    export("--compile=target=generic --candidates 1 --prefix speech")
    assert "can't write" in run("out/model.bin --tune missing/t.json", 1)
    run("out/model.bin --tune t.json")
    subjects = [each.subject.split()[0] for each in read_tuning("t.json").results]
    assert {"model", "tanh", "sum"} <= set(subjects)

    record = json.loads(Path("t.json").read_text()) | {"device": 'Another "GPU"'}
    Path("t.json").write_text(json.dumps(record))
    export("--compile=target=generic,tuning=t.json --candidates 1")
    assert 'a tuning file for Another "GPU"' in run("out/model.bin --tune t.json", 1)
    assert json.loads(Path("t.json").read_text()) == record
