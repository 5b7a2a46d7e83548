"""Which device is chosen, and what a faulty driver or its leftovers may cost."""

import gc
import linecache
import os
import sys
import threading
from importlib import import_module
from types import SimpleNamespace

import pytest
from support import scripts
from support.fake_devices import device, worst_first

from tflgpu.api import DeviceError, compile_model
from tflgpu.runtime.compiling import building
from tflgpu.runtime.drivers import devices, enqueue, pocl, self_test
from tflgpu.runtime.drivers.intel_cpu import offer_intel_cpu_driver


@pytest.fixture
def offer(monkeypatch):
    """Makes these the machine's devices. One with "faulty" in its name fails the self-test."""

    def offer(*listed):
        monkeypatch.setattr(devices, "list_devices", lambda: list(listed))
        return listed

    devices._warn_once.cache_clear()
    monkeypatch.setattr(self_test, "fault_of", lambda name, _: "it is off" * ("faulty" in name))
    return offer


@pytest.mark.parametrize("count", range(1, len(worst_first()) + 1))
def test_the_best_device_is_the_default(offer, count):
    listed = worst_first()[:count]
    for order in (listed, listed[::-1]):
        offer(*order)
        assert devices.select_device() is listed[-1]


def test_a_device_by_index_or_by_part_of_its_name(offer):
    offer(*worst_first())
    chosen = [devices.select_device(wanted).name for wanted in (2, "5", "RTX", "pocl")]
    assert chosen == ["old PoCL", "Iris Xe", "RTX 3060", "new PoCL"]
    for wanted in (11, -1, "voodoo"):
        with pytest.raises(DeviceError, match=r"there is no device .* 10: gfx1100"):
            devices.select_device(wanted)


@pytest.mark.parametrize(
    ("gpu", "reason"),
    [(device("faulty", "GPU"), "it is off"), (device("Clover", "GPU", c="1.1"), "1.2 is needed")],
)
def test_an_unfit_device_is_passed_over_aloud(offer, gpu, reason):
    _, cpu = offer(gpu, device("sound", "CPU"))
    with pytest.warns(UserWarning, match=f"using sound .*, not {gpu.name} .*{reason}"):
        assert devices.select_device() is cpu
    offer(gpu)
    with pytest.raises(DeviceError, match=f"no OpenCL device is fit for use.*{reason}"):
        devices.select_device()


def test_a_faulty_device_that_is_asked_for_comes_with_one_warning(offer):
    gpu, _ = offer(device("faulty", "GPU"), device("sound", "CPU"))
    with pytest.warns(UserWarning, match="results on faulty .* may be wrong: it is off") as caught:
        assert devices.select_device(0) is devices.select_device("faulty") is gpu
    assert len(caught) == 1


def test_only_a_lone_device_is_compiled_for_before_its_verdict(offer, monkeypatch):
    _, cpu = offer(device("faulty", "GPU"), device("sound", "CPU"))
    with pytest.warns(UserWarning, match="using sound"):
        assert devices.device_to_compile_for() is cpu
    (lone,), compiled = offer(device("lone", "GPU")), threading.Event()
    monkeypatch.setattr(self_test, "fault_of", lambda *_: "it is off" * compiled.wait(60))
    assert devices.device_to_compile_for() is lone
    compiled.set()
    with pytest.raises(DeviceError, match="it is off"):
        devices.select_device()


@pytest.mark.parametrize("tune", [False, 1])
def test_no_kernel_is_built_for_a_lone_device_that_fails(offer, monkeypatch, tune):
    real = devices.select_device()
    offer(devices.Device(real.handle, real.address))
    monkeypatch.setattr(self_test, "fault_of", lambda *_: "it is off")
    monkeypatch.setattr(building, "build", lambda *_: pytest.fail("it built a kernel"))
    with pytest.raises(DeviceError, match="it is off"):
        compile_model(scripts.NEGATE.encode(), tune=tune)


def test_opencl_1_1_is_refused_before_any_kernel_is_built():
    with pytest.raises(DeviceError, match=r"it has OpenCL C 1\.1, and 1\.2 is needed"):
        _ = device("Clover", "GPU", c="1.1").queue


@pytest.fixture
def miscompile(tmp_path, monkeypatch, empty_cache):
    """A changed source stands for a driver that miscompiles the real one. Gives the fault."""

    def miscompile(right, wrong):
        real, source = devices.select_device(), tmp_path / "test.cl"
        source.write_text(self_test.SOURCE.read_text().replace(right, wrong))
        monkeypatch.setattr(self_test, "SOURCE", source)
        return self_test.fault_of(real.identity, real.address)

    return miscompile


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("", "", ""),
        ("tile[31 - id]", "tile[id]", "failed its self-test at the step 'local_memory'"),
    ],
    ids=["sound", "wrong answer"],
)
def test_the_answers_of_the_self_test_are_remembered(miscompile, monkeypatch, right, wrong, fault):
    real, found = devices.select_device(), miscompile(right, wrong)
    assert fault in found if fault else found == ""
    monkeypatch.setattr(self_test, "_run", lambda _: self_test._Verdict("it ran again", True))
    assert self_test.fault_of(real.identity, real.address) == found
    assert "it ran again" in self_test.fault_of("an updated driver", real.address)


def test_a_failed_build_counts_but_is_not_remembered(miscompile, empty_cache):
    assert "could not build its self-test" in miscompile("static inline", "static static 1")
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("os.kill(os.getpid(), signal.SIGBUS)", "crashed in its self-test at the step 'build'"),
        ("os._exit(5)", "crashed in its self-test at the step 'build'"),
        pytest.param("time.sleep(60)", "stalled", marks=pytest.mark.slow),
    ],
    ids=["signal", "status", "stall"],
)
def test_a_crash_or_a_stall_counts_but_is_not_remembered(
    empty_cache, tmp_path, monkeypatch, step, fault
):
    tester = f"import os, signal, time\ndef Tester(*_): return lambda step: {step}"
    (tmp_path / "faulty_tester.py").write_text(tester)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("faulty_tester", None)
    monkeypatch.setattr(self_test, "_Tester", import_module("faulty_tester").Tester)
    monkeypatch.setattr(self_test, "_PATIENCE_SECONDS", 3 if fault == "stalled" else 60)
    assert fault in self_test.fault_of("a driver", (0, 0))
    assert not empty_cache.exists()


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_same_process_goes_on_once_there_is_room(
    empty_cache, pocl_cache
):
    code = """
        import resource
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, most))
        try:
            negate()
        except DeviceError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        negate()
    """
    refusal, result = scripts.run(code).splitlines()
    assert "no room on the disk" in refusal and "driver" not in refusal
    assert result == "-10.0"


def test_a_self_test_that_cannot_start_gives_no_verdict(empty_cache, monkeypatch):
    monkeypatch.setattr(sys, "executable", os.devnull)
    assert self_test.fault_of("a driver", (0, 0)) == ""
    assert not empty_cache.exists()


def test_pocl_needs_no_linker_on_windows(monkeypatch):
    monkeypatch.setattr(devices.shutil, "which", lambda _: None)
    assert "linker" in device("cpu", "CPU", pocl.PLATFORM).obstacle
    monkeypatch.setattr(sys, "platform", "win32")
    assert not device("cpu", "CPU", pocl.PLATFORM).obstacle


def test_windows_calls_the_loader_that_pyopencl_does(tmp_path):
    module = tmp_path / "pyopencl" / "_cl.pyd"
    assert enqueue._loader_of(module, "win32") == "OpenCL.dll"
    (tmp_path / "pyopencl.libs").mkdir()
    for name in ("msvcp140-a4c2.dll", "opencl-9c0d.dll"):
        (tmp_path / "pyopencl.libs" / name).touch()
    assert enqueue._loader_of(module, "win32") == str(tmp_path / "pyopencl.libs/opencl-9c0d.dll")


def test_intels_wheel_is_named_to_the_loader_once(tmp_path, monkeypatch):
    record = tmp_path / "site/intel_opencl_rt-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: intel-opencl-rt\nVersion: 1\n")
    (record / "RECORD").write_text("../bin/OpenCL.dll,,\n../bin/intelocl64.dll,,\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/intelocl64.dll").touch()
    monkeypatch.syspath_prepend(record.parent)
    environment = {"PATH": "first"}
    for _ in range(2):
        offer_intel_cpu_driver(environment)
    assert environment == {
        "OCL_ICD_FILENAMES": str(tmp_path / "bin/intelocl64.dll"),
        "PATH": os.pathsep.join(["first", str(tmp_path / "bin")]),
    }


@pytest.mark.parametrize(
    ("capability", "half"), [((5, 2), 0), ((6, 0), 1), ((6, 1), 0), ((7, 5), 1)]
)
def test_nvidia_computes_in_halves_only_where_that_is_fast(capability, half):
    class Card:
        extensions = "cl_nv_device_attribute_query"
        platform = SimpleNamespace(name="NVIDIA CUDA", version="")
        compute_capability_major_nv, compute_capability_minor_nv = capability

        def __getattr__(self, name):
            return getattr(devices.select_device().handle, name)

    assert devices.Device(Card(), (0, 0)).features["half"] == half


def test_loading_a_model_again_keeps_nothing_more(monkeypatch):
    for _ in range(2):
        compile_model(scripts.NEGATE.encode())
    sources = len(linecache.cache)
    monkeypatch.setattr(building, "build", lambda *_: pytest.fail("drivers leak at each build"))
    compile_model(scripts.NEGATE.encode())
    gc.collect()
    assert len(linecache.cache) == sources


@pytest.fixture
def pocl_cache(tmp_path, monkeypatch):
    if not devices.select_device().is_pocl:
        pytest.skip("the device is not PoCL's")
    monkeypatch.delenv("POCL_KERNEL_CACHE")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    return tmp_path / "pocl"


def test_truncated_files_in_the_cache_of_pocl_do_no_harm(pocl_cache):
    assert scripts.run("negate()", POCL_KERNEL_CACHE=1) == "-10.0"
    files = [path for path in pocl_cache.rglob("*") if path.is_file()]
    assert any(path.suffix == ".so" for path in files)
    for path in files:
        os.truncate(path, path.stat().st_size // 8)
    before = set(pocl_cache.iterdir())
    found = scripts.run("negate(); import os; print(os.environ['POCL_CACHE_DIR'])")
    assert found.splitlines() == ["-10.0", str(pocl_cache)]
    assert set(pocl_cache.iterdir()) == before


def test_the_folder_of_a_killed_process_is_removed_by_the_next(pocl_cache):
    assert scripts.start("negate(); import os; os._exit(0)").communicate()
    assert list(pocl_cache.iterdir())
    assert scripts.run("negate()") == "-10.0"
    assert not list(pocl_cache.iterdir())
