import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache. PoCL keeps its own, which makes reruns quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TFLGPU_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLGPU_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
