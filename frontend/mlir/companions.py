"""The files beside MLIR text that it refers to: external weights, and kernels."""

import os
import re
from pathlib import Path

from .kernel_files import KERNEL_FILE, SUFFIX
from .weights import Weights

PROGRAM = "program.mlir"
"""The text in a folder of kernels."""


def model_path(path: str | os.PathLike[str]) -> str:
    """A folder of kernels stands for the program in it."""
    program = Path(path, PROGRAM)
    return os.fspath(program if program.is_file() else path)


class Companions:
    """A copy of them all, which later changes of the files don't reach."""

    def __init__(self, text: bytes | memoryview, name: str) -> None:
        """`name` is the text's path. For a name such as `<stdin>` the current folder serves."""
        folder = Path(os.path.realpath(name)).parent
        self.weights = Weights(text, folder)
        has_kernel_files = re.search(re.escape(KERNEL_FILE.encode()), text)
        kernels = sorted(folder.glob(f"*{SUFFIX}")) if has_kernel_files else []
        self.kernels = {path.name: path.read_text("utf-8-sig", "replace") for path in kernels}
        self.paths = [*self.weights.paths, *kernels]

    @property
    def follow_from_text(self) -> bool:
        """Whether the text alone says what the module is, so that it can be a cache's key."""
        return self.weights.is_whole and not self.kernels
