"""`gpu-run` on a folder, here and on a local Dask cluster; and other ways to give inputs."""

import csv
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import sample_files
from support.tflite_builder import build, given, op

from tflgpu.api import InputError, ModelError, compile_model, load_module
from tflgpu.tools import gpu_opt, gpu_run
from tflgpu.tools.gpu_run.folders import job

COLOURS = {"a.png": "red", "a.JPG": "lime", 'sub/grün, "b".png': "blue", "=cmd.png": "red"}
LINE = "model.tflite --input photos --output results --labels labels.txt --input-range -1,1"
STATEFUL = """func.func @main(%x: tensor<2xf32>, %k: tensor<2xf32>) -> tensor<2xf32> {
  %s = tflgpu.read_state id "s" : () -> tensor<2xf32>
  %a = tflgpu.add %s, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tflgpu.write_state %s, %a : (tensor<2xf32>, tensor<2xf32>) -> ()
  %y = tflgpu.sub %a, %k : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return %y : tensor<2xf32>
}"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(sample_files.classifier())
    Path("labels.txt").write_text("\n".join(sample_files.LABELS))
    Path("photos/sub").mkdir(parents=True)
    for name, colour in COLOURS.items():
        Image.new("RGB", (20, 10), colour).save(f"photos/{name}")

    def run_line(line=LINE, status=0):
        found = gpu_run.main(shlex.split(line))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run_line


def table():
    with Path("results/top.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_each_file_gets_what_it_would_alone(run):
    Path("photos/._a.png").write_text("a Mac's")
    Path("photos/notes.txt").write_text("no picture")
    Path("photos/sub/loop").symlink_to("..")
    printed = run()
    assert "ran 4 files" in printed and "leaving out 1 file" in printed and "4/4" in printed
    for name in COLOURS:
        run(f"model.tflite --input 'photos/{name}' --input-range -1,1 -o y.npy --no-timing")
        np.testing.assert_array_equal(np.load(f"results/{name}.npz")["scores"], np.load("y.npy"))
    assert table()["a.png"]["label_1"] == sample_files.LABELS[np.load("y.npy").argmax()]
    assert float(table()["a.png"]["score_1"]) == pytest.approx(np.load("y.npy").max())


def test_names_stay_text_in_the_table(run):
    Path("labels.txt").write_text('=HYPERLINK("x"),1\n' * 6)
    run()
    assert table().keys() == {*COLOURS} - {"=cmd.png"} | {"'=cmd.png"}
    assert table()["a.png"]["label_5"] == '\'=HYPERLINK("x"),1'


def test_a_bad_file_is_skipped_and_a_second_run_does_only_the_rest(run):
    good = Path("photos/a.JPG").read_bytes()
    Path("photos/0.jpg").write_bytes(good[:300])
    np.save("photos/wrong.npy", np.zeros(3))
    printed = run(status=1)
    assert "0.jpg" in printed and "wrong.npy holds" in printed and "skipped 2 files" in printed
    assert len(table()) == 4
    Path("photos/0.jpg").write_bytes(good)
    Path("photos/wrong.npy").unlink()
    Path("results/a.JPG.npz").unlink()
    Image.new("RGB", (30, 10), "lime").save("photos/a.png")
    assert "2 of 5 files were done before" in run()
    assert table()["a.png"]["class_1"] == table()["a.JPG"]["class_1"] and len(table()) == 5
    assert "device" not in run()


def test_an_interrupted_run_is_taken_up(run, monkeypatch):
    real = job.Runner.run

    def stop_at_the_last(self, file, output):
        if file.parent.name == "sub":
            output.write_text("half")
            raise KeyboardInterrupt
        return real(self, file, output)

    with monkeypatch.context() as patch:
        patch.setattr(job.Runner, "run", stop_at_the_last)
        patch.setattr(os, "cpu_count", lambda: 1)
        run(status=130)
    with Path("results/.gpu-run.jsonl").open("a") as journal:
        journal.write('\n["half a li')
    assert not Path("results/sub").exists()
    assert "of 4 files were done before" in run()
    assert "4 of 4 files were done before" in run() and len(table()) == 4


def test_results_of_another_job_are_neither_reused_nor_lost(run):
    run()
    before = Path("results/a.png.npz").read_bytes()
    assert "another scaling or crop" in run(f"{LINE} --center-crop", 1)
    assert Path("results/a.png.npz").read_bytes() == before
    Path("labels.txt").write_text("new\n" * 6)
    run()
    assert table()["a.png"]["label_1"] == "new"


def test_results_inside_the_folder_are_no_inputs(run):
    for results in ("photos/out", "photos/out", "photos/other"):
        assert "skipped" not in run(f"model.tflite -i photos -o {results} --output-format npy")
    assert len(list(Path("photos/other").rglob("*.npy"))) == 4


def write_arrays():
    Path("state.mlir").write_text(STATEFUL)
    Path("arrays").mkdir()
    np.save("k.npy", [0.5, 0.25])
    for index in range(5):
        np.save(f"arrays/{index}.npy", [index, 1.0])


def assert_arrays_ran():
    found = [np.load(f"out/{index}.npy.npz")["output_0"].tolist() for index in range(5)]
    assert found == [[index - 0.5, 0.75] for index in range(5)]


def test_a_fixed_input_goes_with_each_file_and_state_starts_afresh(run):
    write_arrays()
    run("state.mlir -i arrays -i k.npy -o out")
    assert_arrays_ran()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-i photos", "name one folder for the results"),
        ("-i photos -o y.npz", "names a file"),
        ("-i photos -o photos/.", "a folder of their own"),
        ("-i photos -o out --check", "--check takes one set of inputs"),
        ("-i photo -o out", "photo: No such file"),
        ("-i photos/a.png --dask here", "--dask is for a folder"),
        ("-i photos -o out --mean 1,2", "skipped 4 files"),
    ],
)
def test_mistakes_fail_before_the_compiling(run, line, message):
    printed = run(f"model.tflite {line}", 1)
    assert message in printed and "device" not in printed and not Path("out").exists()


def test_timing_can_be_turned_off(run):
    assert "time:" in run("model.tflite") and "time:" not in run("model.tflite --no-timing")


@pytest.mark.slow
def test_a_cluster_gives_the_same(run, tmp_path):
    from distributed import LocalCluster

    run()
    Path("results").rename("local")
    Path("photos/bad.png").write_text("no picture")
    write_arrays()
    gpu_opt.main(["--external-weights", "model.tflite", "-o", "model.mlir"])
    options = {"dashboard_address": None, "local_directory": tmp_path / "workers"}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options) as cluster:
        cluster.get_client().run(os.chdir, tmp_path / "workers")  # As if on other machines.
        dask = f"--dask {cluster.scheduler_address}"
        printed = run(f"{LINE.replace('.tflite', '.mlir')} {dask}", 1)
        run(f"state.mlir -i arrays -i k.npy -o out {dask}")
    assert "cluster: 2 workers" in printed and "photos/bad.png is not a" in printed
    for name in ["top.csv", *(f"{name}.npz" for name in COLOURS)]:
        assert Path("results", name).read_bytes() == Path("local", name).read_bytes()
    assert_arrays_ran()


def test_a_compiled_model_takes_inputs_by_name():
    a, b = (given(np.float32([0])) for _ in range(2))
    model = compile_model(build(op("SUB", a, b), signatures=["serve"]))
    five, one = np.float32([5]), np.float32([1])
    assert model(x1=one, t0=five) == model({"t1": one, "x0": five}) == model(five, x1=one) == [4]
    with pytest.raises(InputError, match="no input 'z'; it has 't0' or 'x0', 't1' or 'x1'"):
        model(z=one)
    with pytest.raises(InputError, match="'x0' is given twice"):
        model(five, x0=one)
    with pytest.raises(InputError, match="lacks 't0'"):
        model(x1=one)


def test_a_resize_that_meets_a_baked_size_says_what_to_do():
    x = given(np.zeros((1, 6), np.float32))
    with pytest.raises(
        ModelError, match=r"RESHAPE.*baked in.*\[\[1, 6\]\].*convert the model again"
    ):
        load_module(build(op("RESHAPE", x, [2, 3])), [(2, 6)])
    with pytest.raises(ModelError) as raised:
        load_module(build(op("RESHAPE", x, [2, 4])), [(2, 6)])
    assert "baked" not in str(raised.value)
