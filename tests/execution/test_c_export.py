"""`gpu-opt -t c`: the folder that it writes, and the command that builds from that."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import c_programs as c
from support.graphs import Graph
from support.sample_files import SHAPE, classifier

from tflgpu import dialects as d
from tflgpu.api import compile_model
from tflgpu.dialects.interface import set_ports
from tflgpu.runtime.c_export import export_c
from tflgpu.runtime.c_export.weights import WeightsFile
from tflgpu.tools.gpu_opt import main

FILES = {"model.h", "model.c", "model.bin", "main.c", "CMakeLists.txt"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "m.tflite").write_bytes(classifier())
    assert main(["--compile=target=adreno", f"{folder}/m.tflite", "-o", f"{folder}/m.mlir"]) == 0
    return folder / "m.mlir"


def export(source, folder, *options):
    return main(["-t", "c", str(source), "-o", str(folder), *options])


def contents(folder):
    return {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def run(stored):
    out = stored.parent / "out"
    assert export(stored.with_suffix(".tflite"), out, "--compile=target=adreno") == 0
    assert contents(out).keys() == FILES
    program = c.build(stored.parent / "run", *c.STRICT, *c.SANITIZERS, *out.glob("*.c"))
    return lambda *words: c.execute(program, out / "model.bin", *words)


@c.needs_cc
@pytest.mark.slow
def test_run_takes_raw_files_times_kernels_and_caches_them(run, stored, tmp_path):
    (x := Graph().random(SHAPE)).tofile(tmp_path / "x")
    (expected,), cache = compile_model(stored)(x), tmp_path / "new/cache"
    words = tmp_path / "x", tmp_path / "y", "--cache", cache

    def check(*more):
        (tmp_path / "y").unlink(missing_ok=True)
        done = run(*words, *more)
        assert (done.returncode, (tmp_path / "y").read_bytes()) == (0, expected.tobytes())
        return done.stdout.decode()

    printed = check("--runs", "3", "--signature=serve")
    assert re.search(r"(?s)^device: \S.*\ncall: median [\d.]+ ms.* of 3 runs", printed)
    assert float(re.search(r"([\d.]+)  softmax \[1, 6\]", printed)[1]) > 0
    damaged, short, *others = sorted(cache.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-64] + bytes(range(64)))
    short.write_bytes(short.read_bytes()[:100])
    before = {path: path.stat().st_ino for path in cache.iterdir()}
    check()
    assert [
        path for path in sorted(cache.iterdir()) if before[path] == path.stat().st_ino
    ] == others
    assert others


@c.needs_cc
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x", "expected 3 files"),
        ("short y", "short is too short: input 'image' takes 3072 bytes of float32"),
        ("long y", "long is too long"),
        ("x ./x", "writing ./x would replace x"),
        ("x y --runs 0", "--runs takes a number"),
        ("x y --signature other", "there is no signature 'other'"),
        ("x y --device abacus", "there is no device 'abacus'. The devices are 0: "),
    ],
)
def test_run_refuses(run, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name, size in {"x": 3072, "short": 3071, "long": 3073, "y": 1}.items():
        Path(name).write_bytes(b"\1" * size)
    before, done = contents(tmp_path), run(*words.split())
    assert done.returncode == 1 and f"run: error: {message}" in done.stderr.decode()
    assert contents(tmp_path) == before


APP = """#include <stdio.h>
#include "a/model.h"
#include "b/model.h"
int main(void) {
  face_instance *face;
  Hand_2_instance *hand;
  if (face_create("a/model.bin", NULL, &face) != FACE_OK) return 1;
  if (Hand_2_create("b/model.bin", NULL, &hand) != HAND_2_OK) return 2;
  *(float *)Hand_2_input(hand, 0, 0) = 7;
  if (face_run(face, 0) || Hand_2_run(hand, 0)) return 3;
  printf("%.3f %g %s", *(const float *)face_output(face, 0, 0),
         *(const float *)Hand_2_output(hand, 0, 0), Hand_2_describe(0)->inputs[0].name);
  face_destroy(face);
  Hand_2_destroy(hand);
  return 0;
}
"""
NAME = '*/ } "größe" \\\n#include "tables.inc"\n??/ %s%n \x017 model_run\r'


@c.needs_cc
def test_two_models_link_into_one_app_and_names_stay_text(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = Graph()
    g.returning(g(d.NegOp, g.input(1)))
    set_ports(d.main_function(g.module), [d.Port(NAME, 0)], [d.Port(NAME, 1)])
    assert export(stored, "a", "--prefix", "face") == 0
    export_c(c.compiled(g.module), "b", "Hand_2")
    Path("app.c").write_text(APP)
    done = c.execute(c.build("./app", *c.STRICT, "app.c", "a/model.c", "b/model.c"))
    assert (done.returncode, done.stdout.decode()) == (0, f"0.167 -7 {NAME}")


@pytest.mark.skipif(not shutil.which("cmake"), reason="there is no CMake")
def test_cmake_builds_it(stored, tmp_path):
    assert export(stored, tmp_path, "--prefix", "face") == 0
    for step in (["-S", ".", "-B", "build"], ["--build", "build"]):
        subprocess.run(["cmake", *step], cwd=tmp_path, check=True)
    assert b"input 'x0': float32 [1, 16, 16, 3]" in c.execute(tmp_path / "build/run").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-t c m.tflite -o new/out", "add --compile"),
        ("-t c m.mlir", "name it with -o"),
        ("-t c m.mlir -o /dev/null", "/dev/null: is a file, not a folder"),
        ("-t c m.mlir -o out --prefix 2d", "must be a C identifier"),
        ("-t c m.mlir -o out --prefix a-b", "must be a C identifier"),
        ("-t c m.mlir -o out --prefix find", "would make the name find_signature"),
        ("-t c m.mlir -o out --targets mali", "the model is compiled for adreno"),
        ("-t c m.tflite -o out --compile --targets voodoo", "unknown target 'voodoo'"),
        ("-t delegate m.mlir -o out", "a module that --partition made"),
        ("m.mlir --targets mali", "--targets needs -t c"),
        ("m.mlir --prefix a", "--prefix needs -t c"),
    ],
)
def test_refusals(stored, monkeypatch, capsys, words, message):
    monkeypatch.chdir(stored.parent)
    before = contents(stored.parent)
    assert main(words.split()) == 1
    assert message in capsys.readouterr().err
    assert contents(stored.parent) == before


def test_no_file_of_the_users_is_lost(stored, tmp_path, capsys):
    assert export(stored, tmp_path) == 0
    assert export(stored, tmp_path, "--prefix", "face") == 0
    fresh = contents(tmp_path)
    assert fresh.keys() == FILES and b"face_run" in fresh["main.c"]
    assert not capsys.readouterr().err
    own = {"notes": b"1", "main.c": fresh["main.c"] + b"\n", "model.h.old": b"2"}
    for name, content in (own | {"model.h": b"3", "model.bin": b"4"}).items():
        (tmp_path / name).write_bytes(content)
    assert export(stored, tmp_path, "--prefix", "face") == 0
    assert contents(tmp_path) == fresh | own | {"model.h.old1": b"3", "model.bin.old": b"4"}
    assert capsys.readouterr().err.count("gpu-opt: note: ") == 3


@pytest.mark.parametrize("failing", ["write", "rename"])
def test_a_failure_leaves_the_folder_as_it_was(stored, tmp_path, monkeypatch, failing):
    assert export(stored, tmp_path) == 0
    (tmp_path / "model.c").write_text("mine")
    before, rename = contents(tmp_path), Path.rename

    def fail(*_arguments):
        raise OSError(28, "No space left on device")

    def fail_last(path, to):
        return fail() if path.name == to.name == "CMakeLists.txt" else rename(path, to)

    if failing == "write":
        monkeypatch.setattr(WeightsFile, "write", fail)
    else:
        monkeypatch.setattr(Path, "rename", fail_last)
    for folder in (tmp_path, tmp_path / "new/out"):
        assert export(stored, folder, "--prefix", "face") == 1
        assert contents(tmp_path) == before
