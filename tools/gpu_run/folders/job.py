"""What is done to each file of a folder, in this process or on a cluster's worker."""

import argparse
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ....dialects.tensors import Array
from ....errors import InputError, PrecisionError, TflgpuError
from ...files.input_files import InputReader
from ...files.labels import Guess
from ...files.output_files import write_outputs
from ..steps import classes_of, compile_as_asked, named_outputs


class SkippedError(TflgpuError):
    """One file can't be run. The others go on."""


class Row(NamedTuple):
    """The best classes of one output, for one item of its batch."""

    output: str
    item: int
    guesses: Sequence[Guess]


@dataclass(frozen=True)
class Job:
    arguments: argparse.Namespace
    reader: InputReader
    labels: Sequence[str] | None

    def paths_with(self, file: Path) -> list[Path]:
        """The model's inputs: this file in the folder's place, and any others as they are."""
        return [file if path == self.arguments.folder else path for path in self.arguments.input]

    def read(self, file: Path) -> list[Array]:
        try:
            return self.reader.read(self.paths_with(file))
        except InputError as error:
            raise SkippedError(error) from None
        except OSError as error:
            raise SkippedError(f"{error.filename or file}: {error.strerror}") from None


class Runner:
    """Threads share one, so that files are decoded and written while the device works."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.model = compile_as_asked(job.arguments.model, job.arguments)
        self._classes = classes_of(job.labels, job.reader, self.model.outputs)
        self._turn = threading.Lock()

    def run(self, file: Path, output: Path) -> list[Row]:
        arguments = self._job.arguments
        inputs = self._job.read(file)
        with self._turn:
            # No result may depend on which files came before it.
            self.model.reset()
            try:
                outputs = self.model(*inputs)
            except PrecisionError as error:
                raise SkippedError(f"{file}: {error}") from None
        tensors = named_outputs(self.model, self._job.paths_with(file), arguments.output_names)
        write_outputs(output, outputs, tensors, arguments.output_range)
        return [
            Row(classes.tensor.name, item, guesses)
            for classes in self._classes
            if not classes.names_values
            for item, guesses in enumerate(classes.top(outputs))
        ]
