"""Opens a language model's file, and reads only the parts of a bundle that are used."""

import mmap
import os
import stat
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import ModelError
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import MAIN_MODEL, Bundle, Section, is_bundle, read_bundle
from ...frontend.tflite.model import ModelParts

TEXT_ENCODER = "tf_lite_text_encoder"
EMBEDDERS = {"embeddings": "tf_lite_embedder", "per_layer_embeddings": "tf_lite_per_layer_embedder"}
"""The model that makes each of these inputs from tokens."""

LARGE_EMBEDDER = 256 << 20
"""In bytes. Only the rows that a text needs are read of so large a table."""


class OpenFile:
    """Reads from a file, as long as that is what it was when it was opened."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        try:
            self._file = Path(path).open("rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise ModelError(f"can't read {self.name}: {error.strerror}") from None
        weakref.finalize(self, self._file.close)
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def mapped(self) -> memoryview:
        """For a brief look: a mapping kills the process that reads it after a truncation."""
        return memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))

    def read(self, offset: int, size: int) -> memoryview:
        content = rest = np.empty(size, np.uint8).data
        self._file.seek(offset)
        while rest and (count := self._file.readinto(rest)):
            rest = rest[count:]
        self._check_version()
        return content.toreadonly()

    def read_rows(self, offsets: list[int], size: int) -> bytes:
        """A few bytes from each offset, one after the other. The system calls are all the cost."""
        if sys.platform == "win32":
            return b"".join([self.read(offset, size) for offset in offsets])
        descriptor = self._file.fileno()
        rows = [os.pread(descriptor, size, offset) for offset in offsets]
        self._check_version()
        return b"".join(rows)

    def _check_version(self) -> None:
        if self._current_version() != self._version:
            raise ModelError(f"{self.name} has changed since it was opened; load the model again")


class ModelFiles:
    """A model's parts. Nothing made from them may outlast this object as a view of `mapping`."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self.file: OpenFile | None = None
        self.mapping = memoryview(b"")
        self.path: str | None = None
        """By which another process can read it. None for bytes, or for a pipe."""
        if isinstance(source, str | os.PathLike) and Path(source).is_file():
            self.path = str(Path(source).resolve())
        if not isinstance(source, str | os.PathLike):
            self._whole = memoryview(bytes(source))  # A copy, unless it is immutable.
        elif starts_as_bundle(source):
            self.file = OpenFile(source)
            self._whole = self.mapping = self.file.mapped()
        else:
            self._whole = read_file(source)
        self.bundle = read_bundle(self._whole) if is_bundle(self._whole) else None
        if self.bundle:
            sections = (self._copied(s) if _is_read_whole(s) else s for s in self.bundle.sections)
            self.bundle = Bundle(tuple(sections))

    def _copied(self, section: Section) -> Section:
        if self.file is None or section.offset is None:
            return section
        return replace(section, data=self.file.read(section.offset, len(section.data)), offset=None)

    def has_model(self, model_type: str) -> bool:
        return self.bundle.has_model(model_type) if self.bundle else model_type == MAIN_MODEL

    def model(self, model_type: str = MAIN_MODEL) -> ModelParts:
        """It does not depend on the file."""
        if self.bundle is None:
            return ModelParts(self._whole)
        sections = self.bundle.sections
        copied = (self._copied(s) if s.model_type == model_type else s for s in sections)
        return Bundle(tuple(copied)).model(model_type)


def starts_as_bundle(path: str | os.PathLike[str]) -> bool:
    """False for a pipe, which can be read only once, and for a file that can't be read."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            return False
        with Path(path).open("rb") as file:
            return is_bundle(file.read(64))
    except OSError:
        return False


def _is_read_whole(section: Section) -> bool:
    if section.model_type in EMBEDDERS.values():
        return len(section.data) < LARGE_EMBEDDER
    return section.model_type in (MAIN_MODEL, TEXT_ENCODER)
