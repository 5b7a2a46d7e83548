"""Settings for PoCL, the CPU driver that the install brings.

PoCL runs kernels from files in its cache, and aborts the process if one is damaged. So each
process gives it a new folder, which it fills from the checked binaries of our own cache.
"""

import atexit
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PLATFORM = "Portable Computing Language"
_FOLDER = "POCL_CACHE_DIR"
_PREFIX = "tflgpu-process-"
_SECONDS_TO_LOCK = 60
"""A younger folder may belong to a process that is about to lock it."""


def _lock(folder: Path) -> int:
    """The lock lasts until the descriptor is closed, or its process ends in any way."""
    if sys.platform == "win32":
        raise OSError("a folder can't be locked")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove_abandoned(parent: Path) -> None:
    """The folders of processes that were killed."""
    for folder in parent.glob(_PREFIX + "*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK:
                os.close(_lock(folder))
                shutil.rmtree(folder)


def _own_folder(parent: Path) -> Path:
    _remove_abandoned(parent)
    folder, owner = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)), os.getpid()
    with suppress(OSError):
        _lock(folder)
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))
    return folder


@cache
def _settings() -> dict[str, str]:
    usual = Path(os.environ.get(_FOLDER) or user_cache_path("pocl"))
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    # Without a folder that it can write to, PoCL offers no device.
    is_writable = usual.is_dir() and os.access(usual, os.W_OK)
    if is_writable and os.environ.get("POCL_KERNEL_CACHE") == "1":
        return {}
    try:
        return {_FOLDER: str(_own_folder(usual if is_writable else Path(tempfile.gettempdir())))}
    except OSError:
        return {}


def worker_environment() -> dict[str, str]:
    """For a process that builds kernels for this one."""
    return dict(os.environ) | _settings()


@contextmanager
def starting() -> Generator[None]:
    """Surrounds the drivers' start. Other processes must not inherit a folder that ends with us."""
    # Our kernels fix their group size. Specialising them would compile each a second time.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    users = os.environ.get(_FOLDER)
    os.environ.update(_settings())
    try:
        yield
    finally:
        os.environ.pop(_FOLDER, None)
        if users is not None:
            os.environ[_FOLDER] = users
