"""What is missing, too large or interrupted ends in a sentence on what to do."""

import os
import signal
import sys
import time

import numpy as np
import pyopencl as cl
import pytest
from support import scripts
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import CompileError, DeviceError, compile_model
from tflgpu.runtime import worker
from tflgpu.runtime.compiling import building
from tflgpu.runtime.drivers import enqueue
from tflgpu.runtime.drivers.devices import select_device

NEGATE = scripts.NEGATE.encode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "f8"}, "unknown precision 'f8': choose from f32, f16, f16-fast"),
        ({"target": "voodoo"}, "unknown target 'voodoo': choose from adreno"),
        ({"tune": -1}, "tune must be True, False or a number of seconds"),
    ],
)
def test_a_bad_option(options, message):
    with pytest.raises(CompileError, match=message):
        compile_model(NEGATE, **options)


def test_no_driver(tmp_path):
    # Importing pyopencl points the loader at the wheel's own folder of drivers.
    code = f"""
        import os, pyopencl
        os.environ["PYOPENCL_HOME"] = {str(tmp_path)!r}
        negate()
    """
    found = scripts.run(code, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES="")
    assert "DeviceError: no OpenCL device was found. Install" in found


def test_vectors_that_the_driver_gets_wrong_are_neither_chosen_nor_loaded(monkeypatch):
    """PoCL 3 on a Zen 4 hangs on eight lanes of int64, and aborts on sixteen of float."""
    monkeypatch.setitem(select_device().features, "wide_vectors", False)
    g = Graph()
    g.returning(g(d.AbsOp, g.input(3, 19, dtype=np.int64)), g(d.ExpOp, g.input(3, 19)))
    g.returning(g(d.SumOp, g.input(3, 19, dtype=np.int32), [0])).check(target="cpu")
    with pytest.raises(DeviceError, match=r"lacks .*: wide_vectors"):
        g.run(target="cpu", lanes=16, wide_vectors=True)


def test_no_linker(tmp_path):
    if not select_device().is_pocl:
        pytest.skip("only PoCL needs a linker")
    assert "needs the linker `ld` on the PATH. Install" in scripts.run("negate()", PATH=tmp_path)


def huge_outputs(count):
    type_ = "tensor<1024x1024x1024xf32>"
    lines = [
        f"%c{i} = tflgpu.constant dense<{i + 2}.0> : tensor<f32>\n"
        f"%y{i} = tflgpu.pow %x, %c{i} : ({type_}, tensor<f32>) -> {type_}"
        for i in range(count)
    ]
    names, types = ", ".join(f"%y{i}" for i in range(count)), ", ".join([type_] * count)
    body = "\n".join([*lines, f"func.return {names} : {types}"])
    return f"func.func @main(%x: {type_}) -> ({types}) {{\n{body}\n}}"


def huge_runtime_weights():
    weights, x = "tensor<1x16384x65536xf32>", "tensor<1x65536x16384xf32>"
    return f"""
    func.func @main(%x: {x}, %w: {weights}) -> tensor<1x16384x16384xf32> {{
      %y = tflgpu.matmul %w, %x : ({weights}, {x}) -> tensor<1x16384x16384xf32>
      func.return %y : tensor<1x16384x16384xf32>
    }}"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_limits_are_refused_under_a_cap_on_memory_and_time():
    cases = {
        scripts.NEGATE.replace("1x10x", "1x" * 9): "above the limit of 8",
        scripts.NEGATE.replace("1x10x", "65536x65536x"): "above the limit of 1,073,741,824",
        huge_outputs(100): "MB of device memory",
        huge_runtime_weights(): "not constant are above the limit of 67,108,864",
    }
    code = f"""
        import os, resource
        negate()
        mapped = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        for text in {list(cases)!r}:
            try:
                compile_model(text.encode(), target="cpu")
            except TflgpuError as error:
                print(str(error).splitlines()[0])
    """
    _, *refusals = scripts.run(code).splitlines()
    for refusal, expected in zip(refusals, cases.values(), strict=True):
        assert expected in refusal


def test_memory_that_runs_out_at_allocation(monkeypatch):
    def exhausted(*_arguments):
        raise cl.MemoryError(cl._cl._ErrorRecord("clCreateBuffer", -4, "as on a busy GPU"))

    compile_model(NEGATE)
    monkeypatch.setattr(cl, "Buffer", exhausted)
    with pytest.raises(DeviceError, match=r"ran out of memory.*Close other programs"):
        compile_model(NEGATE)


def test_memory_that_runs_out_at_a_launch(monkeypatch):
    """Most drivers allocate only then. The model is usable afterwards."""
    g, statuses, launch = Graph(), [-4], enqueue.launch

    def failing_once(*arguments):
        function, bound = launch(*arguments)
        return (lambda *given: statuses.pop() if statuses else function(*given)), bound

    monkeypatch.setattr(enqueue, "launch", failing_once)
    model = compile_model(g.returning(g(d.NegOp, g.input(1, 10))).module)
    with pytest.raises(DeviceError, match="ran out of memory"):
        model(*g.inputs)
    g.assert_right(model(*g.inputs))


def test_workers_build_the_kernels(empty_cache, monkeypatch):
    monkeypatch.setattr(building, "_worker_count", lambda _kernels: 1)
    monkeypatch.setattr(building, "_from_source", lambda *_: pytest.fail("it was built here"))
    g = Graph()
    g.returning(g(d.NegOp, g.input(3, 97))).check()


def test_workers_that_die_only_cost_time(empty_cache, monkeypatch):
    monkeypatch.setattr(building, "_worker_count", lambda _kernels: 2)
    monkeypatch.setattr(worker, "__file__", os.devnull)
    g = Graph()
    g.returning(g(d.NegOp, g.input(1, 10))).check()


@pytest.mark.usefixtures("hears_ctrl_c")
@pytest.mark.slow
def test_ctrl_c_during_a_build_leaves_no_process_and_no_partial_entry(empty_cache, tmp_path):
    """It checks children, not the process group: a killed worker's linker may be a zombie there."""
    code = """
        import os
        from tflgpu.runtime.compiling import building
        from tflgpu.runtime.drivers import devices
        from tflgpu.dialects.kernel import KernelRecord
        building._worker_count = lambda kernels: 2
        source = "kernel void k(global int *x) {{ *x = {}; }}".format
        try:
            building.build_kernels(
                devices.select_device(), [KernelRecord("k", source(i)) for i in range(5000)]
            )
        except KeyboardInterrupt:
            try:
                os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                print("interrupted, with no child left")
    """
    process = scripts.start(code, POCL_CACHE_DIR=tmp_path / "pocl")
    # The first entry is the verdict of the self-test.
    while process.poll() is None and len(list(empty_cache.glob("*.tflgpu"))) < 2:
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    assert scripts.finish(process) == "interrupted, with no child left"
    assert not list(empty_cache.glob(".tflgpu-partial-*"))
