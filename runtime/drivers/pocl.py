"""Settings for PoCL, the CPU driver that the install brings.

PoCL runs kernels from files in its cache, and aborts the process if one is damaged. So each
process gives it a new folder, which it fills from the checked binaries of our own cache.
"""

import atexit
import os
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ...atomic import scratch_folder

PLATFORM = "Portable Computing Language"
FOLDER = "POCL_CACHE_DIR"


def _own_folder(parent: Path) -> Path:
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    return until_exit.enter_context(scratch_folder(parent))


@cache
def _settings() -> dict[str, str]:
    usual = Path(os.environ.get(FOLDER) or user_cache_path("pocl"))
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    # Without a folder that it can write to, PoCL offers no device.
    is_writable = usual.is_dir() and os.access(usual, os.W_OK)
    if is_writable and os.environ.get("POCL_KERNEL_CACHE") == "1":
        return {}
    try:
        return {FOLDER: str(_own_folder(usual if is_writable else Path(tempfile.gettempdir())))}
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
    # PoCL would start a thread for each core of the machine, even under `taskset`. Its older
    # setting, which all versions know, overrules the newer one.
    if hasattr(os, "sched_getaffinity") and "POCL_CPU_MAX_CU_COUNT" not in os.environ:
        os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", str(len(os.sched_getaffinity(0))))
    users = os.environ.get(FOLDER)
    os.environ.update(_settings())
    try:
        yield
    finally:
        os.environ.pop(FOLDER, None)
        if users is not None:
            os.environ[FOLDER] = users
