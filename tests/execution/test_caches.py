"""Trouble with the cache costs time and nothing else."""

import os

import numpy as np
import pytest
from support import scripts

from tflgpu.api import compile_model, pipeline
from tflgpu.api.model import executable_of
from tflgpu.passes.session import Session
from tflgpu.runtime import cache
from tflgpu.runtime.compiling import building
from tflgpu.runtime.drivers.devices import select_device

NEGATE = scripts.NEGATE.encode()
X = np.arange(10, dtype=np.float32).reshape(1, 10)


def assert_negates(**options):
    np.testing.assert_array_equal(compile_model(NEGATE, **options)(X)[0], -X)


def forbid_compiling(monkeypatch):
    def fail(*_arguments, **_options):
        raise AssertionError("it compiled")

    monkeypatch.setattr(pipeline, "parse_module", fail)
    monkeypatch.setattr(Session, "apply", fail)
    monkeypatch.setattr(building, "_from_source", fail)


def test_a_warm_start_runs_no_pass_and_builds_no_kernel(empty_cache, monkeypatch):
    assert_negates()
    forbid_compiling(monkeypatch)
    assert_negates()


@pytest.mark.parametrize("change", ["source", "precision", "target", "driver", "version"])
def test_an_entry_serves_only_what_it_was_made_for(empty_cache, monkeypatch, change):
    assert_negates()
    forbid_compiling(monkeypatch)
    if change == "driver":
        monkeypatch.setattr(select_device(), "identity", "another driver")
    if change == "version":
        monkeypatch.setattr(cache, "compiler_version", lambda: "another version")
    source = NEGATE.replace(b"neg", b"abs") if change == "source" else NEGATE
    options = {"precision": {"precision": "f16"}, "target": {"target": "amd"}}.get(change, {})
    with pytest.raises(AssertionError, match="it compiled"):
        compile_model(source, **options)


DAMAGE = {
    "emptied": lambda data, other: b"",
    "truncated": lambda data, other: data[:-7],
    "flipped": lambda data, other: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "swapped": lambda data, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_entry_is_rebuilt(empty_cache, monkeypatch, damage):
    assert_negates()
    program, binary = entries = list(empty_cache.iterdir())
    for path, data, other in zip(
        entries, (a := program.read_bytes(), b := binary.read_bytes()), (b, a), strict=True
    ):
        path.write_bytes(DAMAGE[damage](data, other))
        assert cache.load(path.stem) is None
    assert_negates()
    forbid_compiling(monkeypatch)
    assert_negates()


def test_a_binary_that_the_driver_refuses_is_rebuilt(empty_cache):
    (kernel,) = executable_of(compile_model(NEGATE)).program.kernels
    cache.store(building._key(select_device(), kernel), b"from a driver that is gone" * 9)
    assert_negates()


@pytest.mark.slow
def test_no_folder_can_be_written(tmp_path):
    """Not even PoCL's own. A file is in the way, which stops root too."""
    (tmp_path / "file").touch()
    blocked = tmp_path / "file" / "below"
    names = ("TFLGPU_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME", "HOME")
    assert scripts.run("negate()", TMPDIR=tmp_path, **dict.fromkeys(names, blocked)) == "-10.0"


def test_a_full_disk_leaves_the_old_entry_and_nothing_else(empty_cache):
    cache.store("entry", b"old")
    code = """
        import resource
        from tflgpu.runtime import cache
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        cache.store("entry", bytes(100_000))
        print(cache.load("entry"))
    """
    assert scripts.run(code) == "b'old'"
    assert len(list(empty_cache.iterdir())) == 1


@pytest.mark.slow
def test_processes_share_a_folder(empty_cache):
    code = """
        import os
        from tflgpu.runtime import cache
        negate()
        for _ in range(200):
            cache.store("contested", bytes([os.getpid() % 256]) * 50_000)
            assert len(set(cache.load("contested"))) == 1
            cache.trim()
    """
    processes = [scripts.start(code) for _ in range(3)]
    assert list(map(scripts.finish, processes)) == ["-10.0"] * 3
    assert not list(empty_cache.glob(".tflgpu-partial-*"))


def test_the_entries_used_longest_ago_go_first(empty_cache, monkeypatch):
    monkeypatch.setenv("TFLGPU_CACHE_MB", "1")
    for age, name in enumerate("abcd"):
        cache.store(name, bytes(400_000))
        os.utime(empty_cache / f"{name}.tflgpu", (age, age))
    (empty_cache / "notes.txt").write_bytes(bytes(2 << 20))
    cache.load("a")
    assert_negates()
    assert [name for name in "abcd" if cache.load(name)] == ["a", "d"]
    assert (empty_cache / "notes.txt").exists()


def test_an_entry_above_the_limit_evicts_nothing(empty_cache, monkeypatch):
    monkeypatch.setenv("TFLGPU_CACHE_MB", "1")
    cache.store("small", b"kept")
    cache.store("large", bytes(1 << 19), memoryview(np.zeros(1 << 18, np.float32)))
    cache.trim()
    assert (cache.load("small"), cache.load("large")) == (b"kept", None)
