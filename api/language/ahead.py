"""Lowers a language model's signatures side by side, each in a process of its own.

Such a process only fills the cache. Whatever goes wrong there, the loader then finds no program
and compiles it itself.
"""

import operator
import os
from collections.abc import Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

from ...frontend.tflite.model import ModelParts
from ...runtime import cache
from ...runtime.compiling.builders import core_count
from ...runtime.drivers import pocl
from ...runtime.drivers.devices import select_device
from ...runtime.worker import Worker, WorkerEndedError
from ..fingerprint import fingerprint
from ..pipeline import start_signature
from .files import ModelFiles

Options = Mapping[str, Any]
"""The keywords of `start_signature`."""

_CORES_A_PROCESS = 4
"""The others build kernels."""
_FILES_A_PROCESS = 4
"""Free memory for each, in sizes of the file. It holds the file, and the weights that it merges."""
_SMALLEST_FILE = 16 << 20
"""In bytes. The passes of a smaller model take less time than a process takes to start."""


def _free_memory() -> int:
    """In bytes; 0 where the system does not say."""
    if "SC_AVPHYS_PAGES" not in getattr(os, "sysconf_names", ()):
        return 0
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _process_count(parts: ModelParts, signatures: Mapping[str, Options]) -> int:
    size = len(parts.file) + len(parts.weights or b"")
    if size < _SMALLEST_FILE or not cache.has_room(size) or fingerprint() is None:
        return 0
    by_memory = _free_memory() // (_FILES_A_PROCESS * size)
    return min(len(signatures), core_count() // _CORES_A_PROCESS, by_memory)


def _is_first_time(parts: ModelParts, signatures: Mapping[str, Options]) -> bool:
    """A guess, since a program's own key needs the probe's figures. False if there is no cache."""
    mark = cache.key("ahead", cache.compiler_version(), len(parts.file), parts.lengths, signatures)
    if cache.has(mark):
        return False
    cache.store(mark, b"")
    return cache.has(mark)


def _import_compiler() -> None:
    """A worker has, once it has unpickled this function."""


def _lower(path: str, lengths: tuple[int, int] | None, name: str, options: Options) -> None:
    start_signature(replace(ModelFiles(path).model(), lengths=lengths), name, **options)


def _ask(worker: Worker, path: str, parts: ModelParts, name: str, options: Options) -> None:
    worker(_import_compiler)
    # The worker then finds the self-test's verdict and the probe's figures in the cache.
    select_device(options["device"]).start_probe().result()
    worker(_lower, path, parts.lengths, name, options)


@contextmanager
def lowering_ahead(
    path: str | None, parts: ModelParts, signatures: Mapping[str, Options]
) -> Generator[dict[str, Future[None]]]:
    """Gives the signatures that other processes have taken on: all of them, or none.

    `parts` are the main model of the file at `path`.
    """
    count = _process_count(parts, signatures) if path else 0
    if not (path and count and _is_first_time(parts, signatures)):
        yield {}
        return
    with ExitStack() as stack:
        workers: list[tuple[Worker, ThreadPoolExecutor]] = []
        with suppress(WorkerEndedError):
            for _ in range(count):
                environment = pocl.worker_environment()
                worker = Worker(partial, operator.call, environment=environment, is_quiet=True)
                stack.enter_context(worker)
                workers.append((worker, stack.enter_context(ThreadPoolExecutor(1))))
                stack.callback(worker.kill)
        yield {
            name: thread.submit(_ask, worker, path, parts, name, options)
            for (name, options), (worker, thread) in zip(signatures.items(), cycle(workers))
        }
