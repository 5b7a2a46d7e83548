"""What a cold start does side by side, and that nothing of it outlives the start."""

import gc
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from support import scripts
from support.fake_devices import device
from support.graphs import Graph
from support.language_models import TinyModel

from tflgpu import dialects as d
from tflgpu.api import LanguageModel, PassError, compile_model, pipeline
from tflgpu.api.language import ahead, loader
from tflgpu.dialects.kernel import KernelRecord
from tflgpu.runtime.compiling import builders, building
from tflgpu.runtime.drivers import devices, probe, self_test

KERNELS = [KernelRecord("k", f"kernel void k(global int *x) {{ *x = {n}; }}") for n in (1, 22, 333)]


@pytest.fixture
def workers(monkeypatch, empty_cache):
    """The processes that build kernels. Any graph now gets one ahead of its passes."""
    started = []

    class Worker(builders.Worker):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self._process)

    monkeypatch.setattr(builders, "Worker", Worker)
    monkeypatch.setattr(building, "core_count", lambda: 3)
    monkeypatch.setattr(building, "_OPS_PER_WORKER", 1)
    return started


@pytest.fixture
def fake_workers(monkeypatch):
    """The first fails at its first kernel. The others give a source's length as its binary."""
    failed = threading.Event()
    failures = [builders.WorkerEndedError()]

    class Worker:
        def __init__(self, *_arguments, **_options):
            self.failure = failures.pop() if failures else None

        def __enter__(self):
            return self

        def __exit__(self, *_exception):
            failed.set()

        def kill(self):
            pass

        def __call__(self, source, _options, _is_for_sm_90a):
            if "warm_up" in source:
                return b""
            if self.failure:
                raise self.failure
            assert failed.wait(60)
            return b"%d" % len(source)

    monkeypatch.setattr(builders, "Worker", Worker)
    monkeypatch.setattr(builders, "attempts", lambda _device, k: iter([(k.source, b"")]))


def test_naming_compile_model_imports_no_compiler():
    code = "import sys; from tflgpu.api import compile_model; print('xdsl' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "False\n"


def test_the_probe_and_the_self_test_run_side_by_side(monkeypatch):
    gpu, cpu = device("sound", "GPU"), device("other", "CPU")
    vars(gpu)["features"] = {"half": False, "compute_units": 2}
    both = threading.Barrier(2, timeout=20)
    monkeypatch.setattr(devices, "list_devices", lambda: [gpu, cpu])
    monkeypatch.setattr(self_test, "fault_of", lambda *_: (both.wait(), "")[1])
    monkeypatch.setattr(probe, "figures_of", lambda *_: (both.wait(), {"launch_us": 4})[1])
    assert devices.device_to_compile_for() is gpu
    assert gpu.speed == {"launch_us": 4}


def test_a_graph_is_imported_once_and_while_the_device_is_tested(monkeypatch, empty_cache):
    real = devices.select_device()
    listed = [devices.Device(real.handle, real.address), device("faulty", "CPU", c="1.1")]
    imported = threading.Semaphore(0)
    parse = pipeline.parse_module
    monkeypatch.setattr(devices, "_ranked", lambda _wanted: listed)
    monkeypatch.setattr(
        self_test, "fault_of", lambda *_: "" if imported.acquire(timeout=20) else "late"
    )
    monkeypatch.setattr(
        pipeline, "parse_module", lambda *a, **k: imported.release() or parse(*a, **k)
    )
    assert compile_model(scripts.NEGATE.encode())(np.ones((1, 10), np.float32))[0].sum() == -10
    assert not imported.acquire(blocking=False)


def test_a_worker_that_started_early_builds_the_kernels(workers, monkeypatch):
    monkeypatch.setattr(building, "_from_source", lambda *_: pytest.fail("it was built here"))
    g = Graph()
    model = compile_model(g.returning(g(d.NegOp, g.input(3, 89))).module)
    g.assert_right(model(*g.inputs))
    assert [process.poll() is not None for process in workers] == [True]


def test_a_pass_that_fails_leaves_no_worker(workers, monkeypatch):
    def fail(*_arguments):
        raise PassError("legalize", "failed")

    monkeypatch.setattr(pipeline, "configure", fail)
    with pytest.raises(PassError):
        compile_model(scripts.NEGATE.encode())
    assert [process.poll() is not None for process in workers] == [True]


@pytest.mark.parametrize(("count", "built"), [(1, 0), (2, 2)])
def test_a_worker_that_dies_leaves_the_rest_to_the_others(fake_workers, count, built):
    pool = builders.Builders(SimpleNamespace(address=(0, 0)))
    with pool._changed:  # Or a worker would take a kernel before all wait.
        pool.hire(count)
        pool.submit(KERNELS)
    pool.finish()
    found = {kernel: binary.result(0) for kernel, binary in pool.binaries.items()}
    assert len(found) == 3
    assert sum(binary == b"%d" % len(k.source) for k, binary in found.items()) == built
    assert sum(binary is None for binary in found.values()) == 3 - built


def test_a_program_that_may_fill_the_device_waits_for_the_workers_to_end(fake_workers):
    card = type("Card", (), {"address": (0, 0), "handle": SimpleNamespace(global_mem_size=100)})()
    before = threading.active_count()
    with builders.shared_builders():
        builders.builders_of(card).hire(2)
        building.make_room(card, 50)
        assert threading.active_count() == before + 2
        building.make_room(card, 51)
        assert threading.active_count() == before


def test_the_garbage_collector_is_left_as_it_was():
    usual = gc.get_threshold()
    gc.set_threshold(701, 11, 12)
    try:
        compile_model(scripts.NEGATE.encode())
        assert gc.get_threshold() == (701, 11, 12)
    finally:
        gc.set_threshold(*usual)


@pytest.fixture
def lowered_here(monkeypatch, empty_cache):
    """The signatures whose passes ran in this process, on a machine with cores to spare."""
    names = []
    compile_graph = pipeline._Request.compile

    def record(request, *arguments):
        names.append(request.signature)
        return compile_graph(request, *arguments)

    monkeypatch.setattr(pipeline._Request, "compile", record)
    monkeypatch.setattr(ahead, "core_count", lambda: 4)
    monkeypatch.setattr(ahead, "_free_memory", lambda: 1 << 30)
    monkeypatch.setattr(ahead, "_SMALLEST_FILE", 0)
    return names


def assert_answers(tiny, path):
    tokens = list(range(3, 12))
    expected = tiny.logits(tokens)
    found = LanguageModel(path).feed(tokens)
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.slow
def test_another_process_lowers_the_prefill_once(lowered_here, tmp_path, monkeypatch):
    tiny = TinyModel(prefills=(8,))
    (path := tmp_path / "m.tflite").write_bytes(bytes(tiny))
    assert_answers(tiny, path)
    assert lowered_here == ["decode"]
    monkeypatch.setattr(ahead, "Worker", None)
    assert_answers(tiny, path)
    assert lowered_here == ["decode"]


@pytest.mark.slow
def test_a_file_that_changes_under_that_process_only_costs_time(
    lowered_here, tmp_path, monkeypatch
):
    tiny = TinyModel(prefills=(8,))
    (path := tmp_path / "m.tflite").write_bytes(bytes(tiny))

    def overwrite_first(*arguments):
        path.write_bytes(bytes(TinyModel(weights="int8", prefills=(8,))))
        return ahead.lowering_ahead(*arguments)

    monkeypatch.setattr(loader, "lowering_ahead", overwrite_first)
    assert_answers(tiny, path)
    assert lowered_here == ["decode", "prefill_8"]
