"""Which files of a folder are done, so that a second run takes up where the first stopped.

The first line describes the job. Each later one is a file whose output is in place.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...common import UsageError
from ...files.labels import Guess
from .job import Row

NAME = ".gpu-run.jsonl"


class Entry(NamedTuple):
    stamp: str
    """Changes with the input file, and with the labels."""
    rows: Sequence[Row]


class Journal:
    def __init__(self, folder: Path, job: dict[str, str]) -> None:
        self.entries: dict[str, Entry] = {}
        """By the file's path within its folder."""
        self._path = folder / NAME
        self._job = job
        text = self._path.read_text("ascii", "replace") if self._path.exists() else ""
        first, *lines = text.split("\n")
        for line in lines:
            # A run that was killed may have left half a line.
            with suppress(ValueError, TypeError):
                name, stamp, rows = json.loads(line)
                self.entries[name] = Entry(stamp, [_row(*row) for row in rows])
        if self.entries and (different := _differences(first, job)):
            raise UsageError(
                f"{folder} holds the results of a run with another {' and '.join(different)}; "
                "choose another folder, or delete this one"
            )

    def add(self, name: str, entry: Entry) -> None:
        if not self.entries:
            self._path.write_text(json.dumps(self._job), "ascii")
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([name, *entry]))
        self.entries[name] = entry


def _row(output: str, item: int, guesses: list[Any]) -> Row:
    return Row(output, item, [Guess(*guess) for guess in guesses])


def _differences(line: str, job: dict[str, str]) -> list[str]:
    try:
        earlier = dict[str, str](json.loads(line))
    except (ValueError, TypeError):
        earlier = {}
    return [name for name, value in job.items() if earlier.get(name) != value]
