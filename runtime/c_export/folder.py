"""Puts the exported files into a folder: all of them or none, and over nothing of the user's."""

import errno
import hashlib
import os
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ...atomic import scratch_folder
from .weights import MAGIC

Writer = Callable[[BinaryIO], object]

_STAMP = re.compile(
    rb"(?:#|//|/\*) Written by tflgpu, with the checksum (\w+)[^\n]*\n(.*)", re.DOTALL
)
_STARTING_POINTS = ("main.c", "CMakeLists.txt")
"""Any export works with the user's own versions of these."""


def _digest(body: bytes) -> bytes:
    # Version control may have changed the line ends.
    return hashlib.sha256(body.replace(b"\r\n", b"\n")).hexdigest()[:16].encode()


def stamped(text: str, comment: bytes = b"/* %s */") -> Writer:
    """Its first line lets a later export tell whether the file has been edited."""
    stamp = comment % (b"Written by tflgpu, with the checksum " + _digest(text.encode()))
    return lambda file: file.write(stamp + b"\n" + text.encode())


def is_exported(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    with path.open("rb") as file:
        if (start := file.read(len(MAGIC))) == MAGIC.encode():
            return True
        stamp = b"Written by" in start and _STAMP.fullmatch(start + file.read())
    return bool(stamp) and stamp[1] == _digest(stamp[2])


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.old{number or ''}") for number in count())
    return next(name for name in names if not os.path.lexists(name))


def _move(source: Path, destination: Path, undo: ExitStack) -> None:
    source.rename(destination)
    undo.callback(destination.rename, source)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for path in (*reversed(folder.parents), folder):
        if not path.is_dir():
            if path.exists():
                raise NotADirectoryError(errno.ENOTDIR, "is a file, not a folder", str(path))
            path.mkdir()
            undo.callback(path.rmdir)


def write_folder(
    folder: Path, files: Mapping[str, Writer], replaceable: Collection[str] = ()
) -> None:
    """A warning tells of each file of the user's that had one of these names.

    The caller knows that the files called `replaceable` are an earlier export's.
    """
    notes: list[str] = []
    with ExitStack() as undo:
        _make_folder(folder, undo)
        scratch = undo.enter_context(ExitStack())
        staging = scratch.enter_context(scratch_folder(folder))
        for name, write in files.items():
            if (folder / name).is_dir():
                raise IsADirectoryError(errno.EISDIR, "is a folder", str(folder / name))
            with (staging / name).open("wb") as file:
                write(file)
        for name in files:
            path = folder / name
            if is_exported(path) or (name in replaceable and path.exists()):
                _move(path, staging / f"old-{name}", undo)
            elif os.path.lexists(path) and name in _STARTING_POINTS:
                notes.append(f"{path} is yours, and stays as it is; remove it to get a new one")
                continue
            elif os.path.lexists(path):
                _move(path, spare := _free_name(path), undo)
                notes.append(f"{path} was not as an export left it, and is now {spare}")
            _move(staging / name, path, undo)
        undo.pop_all()
    scratch.close()
    for note in notes:
        warnings.warn(note, stacklevel=3)
