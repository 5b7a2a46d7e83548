"""Replaces a file whole or not at all, and clears away the drafts of processes that were killed."""

import atexit
import os
import secrets
import shutil
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

_PREFIX = ".tflgpu-partial-"


def _lock_of(folder: Path) -> FileLock:
    """The system releases it when its process ends in any way."""
    return FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


@cache
def _remove_abandoned(parent: Path) -> None:
    """Once a process, since a folder may hold very many files."""
    for path in list(parent.glob(_PREFIX + "*")):
        folder = path.with_suffix("")
        # filelock's Timeout is an OSError, and means that the owner is alive.
        with suppress(OSError):
            lock = _lock_of(folder)
            lock.acquire()
            _remove(folder, lock)


@contextmanager
def scratch_folder(parent: Path) -> Generator[Path]:
    """An empty folder that goes with the block, or else when another process needs one here."""
    parent.stat()  # filelock would create a parent that is missing.
    _remove_abandoned(parent)
    folder = parent.absolute() / (_PREFIX + secrets.token_hex(8))
    owner = os.getpid()
    # The lock comes first, so that a folder in use is never without one.
    lock = _lock_of(folder)

    def remove() -> None:
        if os.getpid() == owner:  # And not a forked child.
            _remove(folder, lock)

    atexit.register(remove)  # Ctrl-C may cut the removal below short.
    try:
        lock.acquire(blocking=True)
        folder.mkdir(0o700)
        yield folder
    finally:
        remove()
        atexit.unregister(remove)


def check_writable(path: Path) -> None:
    """Raise the `OSError` that `atomic_output` would, before long work is done for nothing."""
    if not _is_stream(path):
        with _folder_beside(path):
            pass


def _is_stream(path: Path) -> bool:
    """A pipe or a device can't be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def _folder_beside(path: Path) -> Generator[Path]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch_folder(path.resolve().parent))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield folder


@contextmanager
def atomic_output(path: Path) -> Generator[Path]:
    """A path to write, with the same name, that becomes `path` only if the block succeeds."""
    if _is_stream(path):
        yield path
        return
    final = path.resolve()
    with _folder_beside(path) as folder:
        draft = folder / path.name
        yield draft
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
