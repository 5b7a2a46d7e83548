"""`gpu-run`, on a device."""

import io
import json
import os
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import sample_files
from support.tflite_builder import build, given, op, result

from tflgpu import reference
from tflgpu.api import compile_model, load_module
from tflgpu.api.model import executable_of
from tflgpu.api.pipeline import target_of
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.tools import gpu_opt, gpu_run
from tflgpu.tools.reports.report_graph import edges
from tflgpu.tools.reports.report_memory import blocks


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the tool among the sample files, checks its status, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)
    sample_files.write(tmp_path)

    def run_line(line, status=0):
        found = gpu_run.main(line.split())
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run_line


def test_a_photo_is_classified(run):
    printed = run("model.tflite --input photo.jpg --input-range -1,1 --labels labels.txt")
    assert f"device: {select_device()}" in printed
    assert "3 ops in" in printed
    assert [line.split(None, 1)[1] for line in printed.splitlines()[-5:-3]] == [
        "not red (3)",
        "green (1)",
    ]


def test_labels_beyond_the_locale_are_escaped(run, monkeypatch):
    Path("labels.txt").write_text("grün\n" * 6, encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii"))
    run("model.tflite --labels labels.txt")
    assert rb"gr\xfcn" in stdout.buffer.getvalue()


def test_devices_are_listed(run):
    assert f"{select_device()}, target {target_of(select_device())}, the default" in run(
        "--list-devices"
    )


def test_the_listed_options_compile_what_the_device_would(run):
    flag = run("--list-devices").partition("the default\n")[2].split()[1]
    assert gpu_opt.main([flag, "model.tflite", "-o", "model.mlir"]) == 0
    stored, direct = (executable_of(compile_model(f"model.{kind}")) for kind in ("mlir", "tflite"))
    assert stored.program.kernels == direct.program.kernels
    run("model.mlir --input photo.jpg --output stored.npy")
    run("model.tflite --input photo.jpg --output direct.npy")
    assert Path("stored.npy").read_bytes() == Path("direct.npy").read_bytes()


@pytest.mark.parametrize("passes", ["", "--optimize --fuse-elementwise", "--compile=target=cpu"])
def test_every_stage_gives_the_answer(run, passes):
    np.save("x.npy", x := np.random.default_rng(0).random(sample_files.SHAPE, np.float32))
    assert gpu_opt.main([*passes.split(), "model.tflite", "-o", "model.mlir"]) == 0
    run("model.mlir --input x.npy --output y.npz --output y.npy")
    (expected,) = reference.run(load_module("model.tflite"), [x])
    np.testing.assert_allclose(np.load("y.npz")["scores"], expected, rtol=1e-5)
    np.testing.assert_allclose(np.load("y.npy"), expected, rtol=1e-5)


def test_shape_and_signature_reach_the_model(run):
    x = given(np.zeros(2, np.float32))
    Path("two.tflite").write_bytes(build(op("ABS", x), op("NEG", x), signatures=["abs", "neg"]))
    np.save("x.npy", [1, -2, 3])
    assert ": -1 2 -3\n" in run("two.tflite --signature neg --input-shape 3 --input x.npy")


def test_a_compiled_program_refuses_what_it_cannot_do(run):
    gpu_opt.main(["--compile=target=cpu", "model.tflite", "-o", "model.mlir"])
    assert "already compiled, for precision 'f32'" in run("model.mlir --precision f16", 1)
    assert "--check needs the graph" in run("model.mlir --check", 1)
    assert "--tune can't change" in run("--tune model.mlir", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a .tflite or .mlir file"),
        ("missing.tflite", "can't read missing.tflite"),
        ("model.tflite --input missing.jpg", "missing.jpg: No such file"),
        ("model.tflite --input labels.txt", "labels.txt is not a .npy, a .npz or a picture"),
        ("model.tflite --input photo.jpg --input photo.jpg", "takes 1 input ('image' float32"),
        ("model.tflite --input photo.jpg --input-range 1", "as in -1,1"),
        ("model.tflite --input-range 0,1", "no --input is one"),
        ("model.tflite --output y.txt", "must end in one of"),
        ("model.tflite --output y.png", "no output has the shape of a picture"),
        ("model.tflite --output missing/y.npy", "missing/y.npy: No such file"),
        ("model.tflite --labels photo.jpg", "not UTF-8"),
        (f"model.tflite --labels {os.devnull}", "is empty"),
        ("model.tflite --device 99", "there is no device '99'"),
        ("model.tflite --tune=-1", "invalid seconds"),
    ],
)
def test_a_failure_says_why_and_changes_no_file(run, line, message):
    Path("old.npz").write_text("as it was")
    before = set(Path().iterdir())
    last = run(f"{line} --output old.npz", status=1).splitlines()[-1]
    assert last.startswith("gpu-run: error: ") and message in last
    assert Path("old.npz").read_text() == "as it was"
    assert set(Path().iterdir()) == before


def test_profile_and_trace_cover_every_kernel(run):
    printed = run("model.tflite --profile --trace trace.json")
    rows = [line.split() for line in printed.splitlines() if "%" in line]
    assert sum(float(row[2].rstrip("%")) for row in rows) == pytest.approx(100, abs=0.2)
    assert rows[-1][-1] == "scores" and "upload" in printed and "GFLOP/s" in printed
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    first, *kernels, last = (event for event in events if event["ph"] == "X")
    assert (first["name"], last["name"], len(kernels)) == ("upload", "download", len(rows))
    assert first["dur"] <= kernels[0]["ts"] <= kernels[-1]["ts"] <= last["ts"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text(run):
    name = '"><script>$graph &amp;</script>'
    x = given(np.zeros((1, 6), np.float32), name=name)
    inner = op("SOFTMAX", x, out=result(name=name), beta=1.0)
    Path("odd.tflite").write_bytes(build(op("SOFTMAX", inner, out=result(name=name), beta=1.0)))
    run("odd.tflite --report report.html")
    page = Page("report.html")
    assert "script" not in page.tags and name in page.text
    links = {value for key, value in page.attributes if key in ("href", "src")}
    assert "#source0" in links
    assert links <= {f"#{value}" for key, value in page.attributes if key == "id"}
    for kernel in executable_of(compile_model("odd.tflite")).program.kernels:
        assert kernel.source in page.text


def test_the_report_follows_a_shortcut():
    first = op("SOFTMAX", given(np.zeros((1, 6), np.float32)), beta=1.0)
    third = op("SOFTMAX", op("SOFTMAX", first, beta=1.0), beta=1.0)
    model = compile_model(build(op("ADD", third, first)), target="cpu")
    program = executable_of(model).program
    assert edges(program) == {(0, 1), (1, 2), (2, 3), (1, 3), (3, 4)}
    assert [(block.first, block.last, block.size) for block in blocks(program)] == [
        (0, 2, 24),
        (1, 2, 24),
    ]


def test_a_signature_s_names_serve_for_inputs_and_outputs(run):
    a, b = (given(np.float32([0])) for _ in range(2))
    Path("sub.tflite").write_bytes(build(op("SUB", a, b), signatures=["serve"]))
    np.savez("by_signature.npz", x1=np.float32([1]), x0=np.float32([5]))
    np.savez("by_tensor.npz", t1=np.float32([1]), t0=np.float32([5]))
    for options, key in [
        ("by_signature.npz", "y0"),
        ("by_signature.npz --output-names tensor", "t2"),
        ("by_tensor.npz", "t2"),
        ("by_tensor.npz --output-names signature", "y0"),
    ]:
        run(f"sub.tflite --output y.npz --input {options}")
        assert dict(np.load("y.npz")) == {key: 4}


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ("--report model.tflite", "the input model.tflite"),
        ("--trace soft.json", "the input model.tflite"),
        ("--trace hard.json", "the input model.tflite"),
        ("--labels labels.txt --report here/labels.txt", "the input labels.txt"),
        ("--input x.npy --output x.npy", "the input x.npy"),
        ("--trace new --report here/new", "the output new"),
        ("--output y.npz --trace y.npz", "the output y.npz"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(run, options, lost):
    np.save("x.npy", np.zeros(sample_files.SHAPE))
    Path("soft.json").symlink_to("model.tflite")
    Path("hard.json").hardlink_to("model.tflite")
    Path("here").symlink_to(".")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert f"would replace {lost};" in run(f"model.tflite {options}", status=1)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_warning_is_a_note_of_one_line(run):
    Image.new("RGBA", (8, 8)).save("clear.png")
    note = "gpu-run: note: the picture has transparent parts, which become white"
    assert run("model.tflite --input clear.png").splitlines()[-1] == note
