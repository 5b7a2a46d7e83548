"""Runs a job on a Dask cluster. Files travel as bytes, so the machines need no shared disk."""

import copy
import secrets
import tempfile
import threading
import warnings
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....errors import TflgpuError
from ....extras import import_extra
from ....frontend.loading import companions_of, read_file
from ...common import UsageError
from .job import Job, Row, Runner, SkippedError

_distributed = import_extra("distributed", "cluster")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300
"""A batch queue may be slow to start the first worker."""
_FILES_FOR_A_THREAD = 2
"""One that runs, and one on its way."""


class _Setup(_distributed.WorkerPlugin):
    """Dask sends this to every worker, also to those that join later. Each compiles for itself."""

    def __init__(self, job: Job) -> None:
        self.name = f"gpu-run-{secrets.token_hex(8)}"
        self._job = job
        arguments = job.arguments
        model = read_file(arguments.model)
        beside = companions_of(model, str(arguments.model)).paths
        self._model_files = {arguments.model.name: bytes(model)}
        self._model_files |= {path.name: path.read_bytes() for path in beside}
        self._fixed = {path: path.read_bytes() for path in arguments.input if not path.is_dir()}

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._runner: Runner | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="gpu-run-", dir=worker.local_directory)

    def teardown(self, worker: Any) -> None:
        self._folder.cleanup()

    def runner(self) -> Runner:
        with self._lock:
            self._runner = self._runner or Runner(self._local_job(Path(self._folder.name)))
            return self._runner

    def _local_job(self, folder: Path) -> Job:
        arguments = copy.copy(self._job.arguments)
        _write_all(folder / "model", self._model_files)
        arguments.model = folder / "model" / arguments.model.name
        names = {path: f"{index}{path.suffix}" for index, path in enumerate(self._fixed)}
        _write_all(folder / "inputs", {names[path]: data for path, data in self._fixed.items()})
        arguments.input = [
            folder / "inputs" / names[path] if path in names else path for path in arguments.input
        ]
        return replace(self._job, arguments=arguments)


def _write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


def _run_on_worker(setup: str, file: str, data: bytes, suffix: str) -> tuple[bytes, list[Row]]:
    worker = _distributed.get_worker()
    runner: Runner = worker.plugins[setup].runner()
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
        local = Path(folder, f"input{Path(file).suffix}")
        local.write_bytes(data)
        output = Path(folder, f"output{suffix}")
        try:
            rows = runner.run(local, output)
        except SkippedError as error:
            raise SkippedError(str(error).replace(str(local), file)) from None
        return output.read_bytes(), rows


class ClusterRunner:
    def __init__(self, client: Any, setup: str) -> None:
        self._client = client
        self._setup = setup
        threads: dict[str, int] = client.nthreads()
        self.workers = len(threads)
        self.files_at_once = _FILES_FOR_A_THREAD * sum(threads.values())

    def run(self, file: Path, output: Path) -> list[Row]:
        try:
            data = file.read_bytes()
        except OSError as error:
            raise SkippedError(f"{file}: {error.strerror}") from None
        task = self._client.submit(
            _run_on_worker, self._setup, str(file), data, output.suffix, pure=False
        )
        try:
            result, rows = task.result()
        except _distributed.KilledWorker:
            raise SkippedError(f"{file}: it ended every worker that tried it") from None
        except TflgpuError:
            raise
        except Exception as error:  # Dask raises whatever a worker or a connection did.
            raise UsageError(f"the cluster failed: {type(error).__name__}: {error}") from None
        output.write_bytes(result)
        return rows


@contextmanager
def on_cluster(address: str, job: Job) -> Generator[ClusterRunner]:
    try:
        client = _distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"can't reach a Dask scheduler at {address}: {error}") from None
    with client, warnings.catch_warnings():
        # Dask would have large arguments sent apart, but then a lost worker could not be replaced.
        warnings.filterwarnings("ignore", "Sending large graph")
        setup = _Setup(job)
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
            client.register_plugin(setup)
        except TimeoutError:
            raise UsageError(f"the cluster at {address} has no workers") from None
        except Exception as error:  # Dask raises whatever the scheduler or a worker did.
            raise UsageError(
                f"the cluster refused the job ({type(error).__name__}: {error}); "
                "its scheduler and workers need this version of tflgpu"
            ) from None
        try:
            yield ClusterRunner(client, setup.name)
        finally:
            with suppress(OSError):
                client.unregister_worker_plugin(setup.name)
