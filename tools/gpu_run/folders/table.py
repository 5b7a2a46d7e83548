"""The top classes of a folder's files, as CSV."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from ....atomic import atomic_output
from .job import Row

NAME = "top.csv"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_DIGITS = 7
"""All that a float32 has."""


def _text(name: str) -> str:
    """A spreadsheet would run `=...` as a formula, even in quotes."""
    return f"'{name}" if name.lstrip(" ").startswith(_FORMULA_STARTS) else name


def write_table(path: Path, files: Mapping[str, Sequence[Row]]) -> None:
    ranks = max(len(row.guesses) for rows in files.values() for row in rows)
    header = ["file", "output", "item"]
    for rank in range(1, ranks + 1):
        header += [f"label_{rank}", f"class_{rank}", f"score_{rank}"]
    # Without the byte-order mark, Excel misreads all names beyond ASCII.
    with (
        atomic_output(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerow(header)
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for name, rows in files.items():
            for row in rows:
                cells: list[object] = [_text(name), _text(row.output), row.item]
                for guess in row.guesses:
                    cells += [_text(guess.label), guess.number, float(f"{guess.score:.{_DIGITS}g}")]
                writer.writerow(cells)
