"""`gpu-run --input FOLDER --output FOLDER`."""

import argparse
import errno
import hashlib
import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ....api.model import executable_of
from ....atomic import scratch_folder
from ....frontend.loading import companions_of, read_file
from ...common import UsageError, check_outputs
from ...files.input_files import is_picture
from ...files.labels import read_labels
from ...reports.wording import counted, printable, program_text
from ..steps import input_reader, print_scaling
from . import table
from .job import Job, Row, Runner, SkippedError
from .journal import Entry, Journal
from .listing import list_inputs

_MOST_THREADS = 8
"""Each may hold a decoded picture."""

RunFile = Callable[[Path, Path], list[Row]]
"""Takes an input, and where to write its outputs."""


def run_folder(arguments: argparse.Namespace) -> int:
    labels = arguments.labels and read_labels(arguments.labels)
    return _FolderRun(Job(arguments, input_reader(arguments), labels)).run()


def _digest(*contents: bytes | memoryview) -> str:
    parts = [hashlib.sha256(content).digest() for content in contents]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _description(job: Job) -> dict[str, str]:
    """All that the outputs depend on, but for the device's rounding."""
    arguments = job.arguments
    fixed = [b"" if path == arguments.folder else path.read_bytes() for path in arguments.input]
    model = read_file(arguments.model)
    kernels = companions_of(model, str(arguments.model)).kernels
    return {
        "model": _digest(model, repr(kernels).encode()),
        "signature or shape": repr((arguments.signature, arguments.input_shapes)),
        "precision": str(arguments.precision),
        "scaling or crop": repr(job.reader.options),
        "fixed input": _digest(*fixed),
        "naming or range of outputs": repr((arguments.output_names, arguments.output_range)),
    }


class _FolderRun:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder: Path = job.arguments.folder
        self._results: Path = job.arguments.output[0]
        self._journal = Journal(self._results, _description(job))
        self._labels_digest = _digest(repr(job.labels).encode())
        self._skipped = 0

    def run(self) -> int:
        arguments = self._job.arguments
        listing = list_inputs(self._folder, self._results)
        for problem in listing.problems:
            self._skip(problem)
        if not listing.names:
            raise UsageError(f"{self._folder} holds no picture, .npy or .npz")
        check_outputs(
            [*map(self._output, listing.names), self._results / table.NAME],
            [arguments.model, arguments.labels, *arguments.input, *map(self._input, listing.names)],
        )
        if listing.others:
            print(f"leaving out {counted(listing.others, 'file')} of other kinds")
        stamps = {name: self._stamp(name) for name in listing.names}
        waiting = [name for name in listing.names if not self._is_done(name, stamps[name])]
        if earlier := len(listing.names) - len(waiting):
            print(f"{earlier:,} of {counted(len(listing.names), 'file')} were done before")
        start = time.perf_counter()
        if waiting := self._from_first_readable(waiting):
            self._run_all(waiting, stamps)
        done = [name for name in listing.names if self._is_done(name, stamps[name])]
        seconds = time.perf_counter() - start
        print(
            f"ran {counted(len(done) - earlier, 'file')} in {seconds:.1f} s, into {self._results}"
        )
        rows = {name: self._journal.entries[name].rows for name in done}
        if any(rows.values()):
            table.write_table(path := self._results / table.NAME, rows)
            print(f"wrote {path}: the top classes of {counted(len(rows), 'file')}")
        if self._skipped:
            raise UsageError(
                f"skipped {counted(self._skipped, 'file')}; a second run tries those again"
            )
        return 0

    def _input(self, name: str) -> Path:
        return self._folder / name

    def _output(self, name: str) -> Path:
        """The input's suffix stays, or `a.jpg` and `a.png` would share one."""
        return self._results / f"{name}.{self._job.arguments.output_format or 'npz'}"

    def _stamp(self, name: str) -> str:
        status = self._input(name).stat()
        suffix = self._output(name).suffix
        return f"{status.st_size} {status.st_mtime_ns} {self._labels_digest} {suffix}"

    def _is_done(self, name: str, stamp: str) -> bool:
        entry = self._journal.entries.get(name)
        return entry is not None and entry.stamp == stamp and self._output(name).is_file()

    def _skip(self, problem: object) -> None:
        self._skipped += 1
        print(f"gpu-run: skipped: {printable(str(problem))}", file=sys.stderr)

    def _from_first_readable(self, names: Sequence[str]) -> Sequence[str]:
        """Nothing is compiled for a folder in which no file suits the model."""
        for index, name in enumerate(names):
            try:
                self._job.read(self._input(name))
            except SkippedError as error:
                self._skip(error)
            else:
                picture = next((n for n in names[index:] if is_picture(Path(n))), name)
                print_scaling(self._job.reader, self._job.paths_with(self._input(picture)))
                return names[index:]
        return []

    def _run_all(self, names: Sequence[str], stamps: dict[str, str]) -> None:
        self._results.mkdir(parents=True, exist_ok=True)
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with scratch_folder(self._results) as drafts, _runner(self._job) as (run_file, threads):

            def work(index: int) -> list[Row]:
                output = self._output(names[index])
                draft = drafts / f"{index}{output.suffix}"
                rows = run_file(self._input(names[index]), draft)
                _put_in_place(draft, output)
                return rows

            with (
                Progress(*columns, console=console, redirect_stdout=False) as bar,
                closing(_as_finished(work, range(len(names)), threads)) as finished,
            ):
                task = bar.add_task("running", total=len(names))
                for index, future in finished:
                    try:
                        self._journal.add(
                            names[index], Entry(stamps[names[index]], future.result())
                        )
                    except SkippedError as error:
                        self._skip(error)
                    bar.advance(task)


def _put_in_place(draft: Path, output: Path) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(output)
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.EISDIR):
            raise SkippedError(f"can't write {output}: {error.strerror}") from None
        raise


@contextmanager
def _runner(job: Job) -> Generator[tuple[RunFile, int]]:
    """With how many files to have under way."""
    if job.arguments.dask:
        from .cluster import on_cluster  # Dask is an extra.

        with on_cluster(job.arguments.dask, job) as cluster:
            print(f"cluster: {counted(cluster.workers, 'worker')}", flush=True)
            yield cluster.run, cluster.files_at_once
    else:
        runner = Runner(job)
        print(f"device: {runner.model.device}")
        print(f"model: {program_text(executable_of(runner.model).program)}", flush=True)
        yield runner.run, min(_MOST_THREADS, (os.cpu_count() or 1) + 1)


def _as_finished(
    work: Callable[[int], list[Row]], items: Iterable[int], threads: int
) -> Generator[tuple[int, Future[list[Row]]]]:
    """Only a few are queued at a time, so an interrupt or a failure ends the run at once."""
    waiting: Iterator[int] = iter(items)
    with ThreadPoolExecutor(threads) as pool:
        running = {pool.submit(work, item): item for item in islice(waiting, threads)}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
                running |= {pool.submit(work, item): item for item in islice(waiting, 1)}
