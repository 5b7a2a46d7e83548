"""A model's best guesses, by name. The labels are the user's, or those packed into the model."""

import codecs
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError
from ...frontend.tflite.metadata import Metadata
from ...runtime.programs.program import Tensor
from ..reports.wording import counted, printable, tensor_text
from .output_files import real_values

TOP = 5


class Guess(NamedTuple):
    number: int
    label: str
    score: float


@dataclass(frozen=True)
class Classes:
    """The labels of one output."""

    position: int
    tensor: Tensor
    labels: Sequence[str]
    names_values: bool = False
    """Whether it holds class numbers, as a detector's does, and not a score for each class."""

    def top(self, outputs: Sequence[Array]) -> list[list[Guess]]:
        """For each item of a batch, the best first."""
        scores = real_values(outputs[self.position], self.tensor).astype(np.float64)
        rows = scores.reshape(-1, len(self.labels))
        best: list[list[int]] = np.argsort(-rows, kind="stable")[:, :TOP].tolist()
        return [
            [Guess(index, self.labels[index], float(row[index])) for index in indices]
            for row, indices in zip(rows, best, strict=True)
        ]

    def lines(self, outputs: Sequence[Array]) -> Iterator[str]:
        if self.names_values:
            numbers = real_values(outputs[self.position], self.tensor).reshape(-1)[:TOP]
            yield f"first of {self.tensor.name!r}: {', '.join(map(self._name, numbers.tolist()))}"
            return
        items = self.top(outputs)
        for item, guesses in enumerate(items):
            yield f"top of {self.tensor.name!r}" + (f", item {item}:" if len(items) > 1 else ":")
            for guess in guesses:
                yield f"  {guess.score:9.4f}  {self._name(guess.number)}"

    def _name(self, number: float) -> str:
        label = self.labels[int(number)] if 0 <= number < len(self.labels) else "?"
        return f"{printable(label)} ({number:.0f})"


def read_labels(path: Path) -> list[str]:
    return _parse(path.read_bytes(), str(path))


def _parse(data: bytes, name: str) -> list[str]:
    """One a line. Blank lines count as classes, except at the end."""
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf_16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as such") from None
    if not text.strip():
        raise InputError(f"{name} is empty; it needs one label for each class")
    return [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]


def _class_count(tensor: Tensor) -> int | None:
    """If it can be a classifier's scores, for one item or a batch."""
    sizes = [size for size in tensor.shape if size != 1] or [1]
    return sizes[-1] if len(sizes) <= 2 else None


def given_classes(labels: Sequence[str], outputs: Sequence[Tensor]) -> Classes:
    """For the first output that has a score for each label."""
    for position, tensor in enumerate(outputs):
        if _class_count(tensor) == len(labels):
            return Classes(position, tensor, labels)
    raise InputError(
        f"the file has {counted(len(labels), 'label')}, but no output has as many scores "
        f"({', '.join(map(tensor_text, outputs))}). It needs one line for each class, a background "
        "class included, and no header or blank line"
    )


def packed_classes(metadata: Metadata, outputs: Sequence[Tensor]) -> Iterator[Classes]:
    """Nobody asked for these, so a fault in them costs only a note."""
    for position, tensor in enumerate(outputs):
        try:
            if file := metadata.labels(position):
                labels = _parse(file.data, file.name)
                if file.names_values or _class_count(tensor) == len(labels):
                    yield Classes(position, tensor, labels, file.names_values)
        except (ModelError, InputError) as error:
            warnings.warn(f"the model's own labels are left out: {error}", stacklevel=2)
