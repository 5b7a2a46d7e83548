"""Weights in a safetensors file beside the text. This is a stored format.

A tensor's key is the start of the SHA-256 of its bytes. So equal weights are stored once, and the
text pins its data: any change of the file shows.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ...atomic import atomic_output
from ...dialects.attributes import Bytes
from ...dialects.external import Reference, Store
from ...dialects.tensors import Array
from ...errors import CompileError

SUFFIX = ".safetensors"
_FORMAT_KEY = "tflgpu.weights"
_FORMAT_VERSION = "1"
_METADATA = {_FORMAT_KEY: _FORMAT_VERSION}
_KEY_DIGITS = 32
_REFERENCE = re.compile(rb'external\s*"((?:[^"\\\n]|\\[0-9A-Fa-f]{2})++)"\s*"(\w++)"')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2})")

_safetensors: Any = safetensors.numpy
"""Its annotations are incomplete."""


def _raw(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data.toreadonly()


def _key(array: Array) -> str:
    return hashlib.sha256(_raw(array)).hexdigest()[:_KEY_DIGITS]


def _open(path: Path) -> Any:
    # A mapping would kill the process if the file were truncated meanwhile.
    return safetensors.safe_open(path, "numpy", backend="pread")


def _version(file: Any) -> str | None:
    metadata: dict[str, str] = file.metadata() or {}
    return metadata.get(_FORMAT_KEY)


class WeightWriter(Store):
    """Gathers the data of the modules that are printed, for the text at `path`."""

    def __init__(self, text: Path) -> None:
        if text.exists() and not text.is_file():
            raise CompileError(f"weights go beside a file, and {text} is none")
        self.path = text.resolve().with_suffix(SUFFIX)
        self._arrays: dict[str, Array] = {}
        if self.path.exists() and not self._is_ours():
            raise CompileError(
                f"the weights would replace {self.path}, which tflgpu did not write; "
                "choose another name for the output"
            )

    def _is_ours(self) -> bool:
        try:
            with _open(self.path) as file:
                return _version(file) is not None
        except (OSError, safetensors.SafetensorError):
            return False

    def put(self, array: Array) -> Reference:
        key = _key(array)
        self._arrays.setdefault(key, np.ascontiguousarray(array))
        return Reference(self.path.name, key)

    def to_bytes(self) -> bytes:
        return _safetensors.save(self._arrays, _METADATA)

    def save(self) -> None:
        with atomic_output(self.path) as draft:
            draft.touch()
            usual_mode = draft.stat().st_mode
            try:
                _safetensors.save_file(self._arrays, draft, _METADATA)
            except safetensors.SafetensorError as error:
                raise OSError(f"can't write {self.path}: {error}") from None
            draft.chmod(usual_mode)  # safetensors leaves a file that only its owner can read.


class Weights(Store):
    """A checked copy of all that a text refers to. Later changes of the files don't reach it."""

    def __init__(self, text: bytes | memoryview, folder: Path) -> None:
        self.paths: list[Path] = []
        self._found: dict[Reference, Bytes] = {}
        self._problems: dict[Reference, str] = {}
        keys = defaultdict[str, set[str]](set)
        for match in _REFERENCE.finditer(text):
            file = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), match[1])
            keys[file.decode(errors="replace")].add(match[2].decode())
        for file, wanted in keys.items():
            if problem := self._read(folder, file, wanted):
                self._problems |= {Reference(file, key): problem for key in wanted}

    @property
    def is_whole(self) -> bool:
        return not self._problems

    def _read(self, folder: Path, name: str, keys: Collection[str]) -> str | None:
        """What is wrong with the file, if anything."""
        if Path(name).name != name or not name.isprintable():
            return f"the weights {name!r} must be a file beside the text, named without a folder"
        self.paths.append(path := folder / name)
        if not path.is_file():
            return f"the weights {path} are missing; keep that file beside the text"
        again = "restore it, or write both files again"
        try:
            with _open(path) as file:
                if _version(file) not in (None, _FORMAT_VERSION):
                    return f"the weights {path} need a newer tflgpu"
                if not set(keys) <= set(file.keys()):
                    return f"{path} holds other weights than the text was written with; {again}"
                for key in keys:
                    array = file.get_tensor(key)
                    if _key(array) != key:
                        return f"the weights {path} have changed since they were written; {again}"
                    self._found[Reference(name, key)] = Bytes(_raw(array))
        except (OSError, TypeError, safetensors.SafetensorError) as error:
            return f"can't read the weights {path} ({error}); {again}"
        return None

    def get(self, reference: Reference) -> bytes | memoryview:
        if reference not in self._found:
            raise LookupError(self._problems.get(reference, "expected a file's name and a key"))
        return self._found[reference].data
