"""`gpu-opt -t opencl -o FOLDER`, and running the folder after an edit."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from tflgpu.api import CompileError, DeviceError, compile_model
from tflgpu.api.model import executable_of
from tflgpu.tools import gpu_opt, gpu_run

T = "tensor<1x8xf32>"
GRAPH = f"""func.func @main(%x: {T}) -> {T} {{
  %p = tflgpu.softmax %x : ({T}) -> {T}
  %s = tflgpu.cumsum %p axis 1 : ({T}) -> {T}
  %y = tflgpu.tanh %s : ({T}) -> {T}
  func.return %y : {T}
}}"""
X = np.zeros((1, 8), np.float32)
SUMS = np.arange(1, 9)[None] / 8


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(GRAPH)

    def run_line(line, status=0):
        found = gpu_opt.main(shlex.split(line))
        captured = capsys.readouterr()
        assert found == status, captured.err
        return captured.out + captured.err

    return run_line


def edit(old, new, **options):
    """In the kernel that ends in a tanh."""
    (path,) = Path("k").glob("*_cumsum.cl")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), **options)
    return path


@pytest.mark.parametrize("target", ["cpu", "nvidia", "adreno"])
def test_the_folder_is_the_program_with_the_prelude_once(run, target):
    run(f"--compile=target={target} m.mlir -o whole.mlir")
    run("-t opencl whole.mlir -o k")
    assert run("k") == run("whole.mlir")
    line = max(Path("k/prelude.cl").read_text().splitlines()[1:], key=len)
    holders = [path.name for path in Path("k").iterdir() if line.encode() in path.read_bytes()]
    assert holders == ["prelude.cl"] and len(list(Path("k").glob("*.cl"))) > 2


def test_an_edit_runs_even_after_a_cached_run(run, capsys):
    run("--compile=target=cpu -t opencl m.mlir -o k")
    np.testing.assert_allclose(compile_model("k")(X)[0], np.tanh(SUMS), rtol=1e-5)
    edit("tanh(", "sqrt(", newline="\r\n", encoding="utf-8-sig")
    np.testing.assert_allclose(compile_model("k")(X)[0], np.sqrt(SUMS), rtol=1e-5)
    np.save("x.npy", X)
    assert gpu_run.main(["k", "-i", "x.npy", "-o", "y.npy"]) == 0
    np.testing.assert_allclose(np.load("y.npy"), np.sqrt(SUMS), rtol=1e-5)


def test_a_joint_kernel_does_not_hide_an_edit(run):
    run("--compile=target=cpu --join-launches=groups=1,threads=1 -t opencl m.mlir -o k")
    assert executable_of(compile_model("k")).program.joins
    edit("tanh(", "sqrt(")
    with pytest.warns(UserWarning, match="launched one by one"):
        np.testing.assert_allclose(compile_model("k")(X)[0], np.sqrt(SUMS), rtol=1e-5)


def test_mistakes_in_a_kernel_are_named(run):
    run("--compile=target=cpu -t opencl m.mlir -o k")
    edit("tanh(", "tanh(oops + ")
    with pytest.raises(
        DeviceError, match=r"(?s)an error in its OpenCL C.*Line \d+ is: .*oops"
    ) as raised:
        compile_model("k")
    assert "driver" not in str(raised.value)
    path = edit("reqd_work_group_size(1,", "reqd_work_group_size(2,")
    with pytest.raises(CompileError, match=f"makes these lines of {path.name}"):
        compile_model("k")
    path.unlink()
    assert f"{path.name}', which is missing" in run("k", 1)


def test_writing_again_loses_no_edit_and_leaves_no_stale_kernel(run):
    run("--compile=target=nvidia -t opencl m.mlir -o k")
    assert run("--compile=target=cpu -t opencl m.mlir -o k") == ""
    run("--compile=target=cpu -t opencl m.mlir -o fresh")
    assert {p.name for p in Path("k").iterdir()} == {p.name for p in Path("fresh").iterdir()}
    path = edit("tanh(", "sqrt(")
    assert "would replace the input" in run("-t opencl k -o k", 1)
    assert f"is now {path}.old" in run("--compile=target=cpu -t opencl m.mlir -o k")
    assert "sqrt(" in Path(f"{path}.old").read_text()
    run("-t opencl k -o all.cl")
    assert Path("all.cl").is_file()
