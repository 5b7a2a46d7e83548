"""A classifier's best guesses, by name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError
from ...runtime.programs.program import Tensor
from ..reports.wording import counted, printable, tensor_text
from .output_files import real_values

_SHOWN = 5


def read_labels(path: Path) -> list[str]:
    """One a line. Blank lines count as classes, except at the end."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as such") from None
    if not text.strip():
        raise InputError(f"{path} is empty; it needs one label for each class")
    return [line.strip() for line in text.rstrip().split("\n")]


def top_labels(
    labels: Sequence[str], arrays: Sequence[Array], tensors: Sequence[Tensor]
) -> Iterator[str]:
    """Lines for each item of a batch, from the first output that has a score for each label."""
    for array, tensor in zip(arrays, tensors, strict=True):
        sizes = [size for size in tensor.shape if size != 1] or [1]
        if len(sizes) <= 2 and sizes[-1] == len(labels):
            rows = real_values(array, tensor).astype(np.float64).reshape(-1, len(labels))
            for item, scores in enumerate(rows):
                yield f"top of {tensor.name!r}" + (f", item {item}:" if len(rows) > 1 else ":")
                for index in map(int, np.argsort(-scores, kind="stable")[:_SHOWN]):
                    yield f"  {scores[index]:9.4f}  {printable(labels[index])} ({index})"
            return
    raise InputError(
        f"the file has {counted(len(labels), 'label')}, but no output has as many scores "
        f"({', '.join(map(tensor_text, tensors))}). It needs one line for each class, a background "
        "class included, and no header or blank line"
    )
