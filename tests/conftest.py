import gc
import os
import signal

import pytest

from tflgpu.lowering import FuseBlocksPass
from tflgpu.runtime.drivers.devices import select_device


def pytest_collection_finish():
    """Each compilation collects garbage, which must not walk through thousands of test cases."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def skip_what_is_slow_on_pocl(request):
    if request.node.get_closest_marker("slow_on_pocl") and select_device().is_pocl:
        pytest.skip("PoCL is slow to build it, so `make test-intel` runs it")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache. PoCL keeps its own, which makes reruns quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TFLGPU_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setitem(os.environ, "POCL_KERNEL_CACHE", "1")
        yield


@pytest.fixture
def hears_ctrl_c():
    """A shell's background job ignores it, and so would the processes that a test starts."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    # The self-test's verdict then lands in the session's cache, and not in this one.
    select_device()
    monkeypatch.setenv("TFLGPU_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def without_blocks(monkeypatch):
    """Small layers then pass their tensors through memory, whatever the cost model prefers."""
    monkeypatch.setattr(FuseBlocksPass, "apply", lambda *_: None)
