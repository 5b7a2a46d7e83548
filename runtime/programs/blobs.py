"""Constant bytes, of which a process keeps one copy, and each device one more."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

_PIECE = 16 << 20
"""Takes ten times longer to hash than a thread takes to start."""
_WORTH_A_THREAD = 256 << 10


def digest_of(data: bytes | memoryview) -> bytes:
    """A hash of the content, on all cores."""
    view = memoryview(data)

    def of_piece(start: int) -> bytes:
        return hashlib.sha256(view[start : start + _PIECE]).digest()

    if len(view) <= _PIECE:
        return hashlib.sha256(view).digest()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return hashlib.sha256(b"".join(pool.map(of_piece, range(0, len(view), _PIECE)))).digest()


def _address(data: bytes | memoryview) -> int:
    return np.frombuffer(data, np.uint8).ctypes.data


class Blob:
    """Programs with equal weights, such as two signatures of a model, hold the same object."""

    _live: ClassVar[WeakValueDictionary[str, Blob]] = WeakValueDictionary()

    def __init__(self, data: bytes | memoryview, digest: str) -> None:
        self.data = data
        self.digest = digest
        self.buffers: dict[object, Any] = {}
        """By device, and by whether it was read as scaled data."""

    @classmethod
    def find(cls, digest: str) -> Blob | None:
        return cls._live.get(digest)

    @classmethod
    def of(cls, data: bytes | memoryview, digest: str | None = None) -> Blob:
        digest = digest or digest_of(data).hex()
        return cls._live.setdefault(digest, cls(data, digest))

    @classmethod
    def of_each(cls, contents: Sequence[bytes | memoryview]) -> list[Blob]:
        """Hashes the large ones side by side."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            digests = {
                index: pool.submit(digest_of, data)
                for index, data in enumerate(contents)
                if len(data) >= _WORTH_A_THREAD
            }
        return [
            cls.of(data, digests[index].result().hex() if index in digests else None)
            for index, data in enumerate(contents)
        ]

    def offset_in(self, whole: Blob) -> int | None:
        """Where its bytes start among those of `whole`, if it is a view of them."""
        offset = _address(self.data) - _address(whole.data)
        return offset if 0 <= offset <= len(whole.data) - len(self.data) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Blob.of, (bytes(self.data), self.digest)


def let_go_of(file: Blob, blobs: Iterable[Blob]) -> None:
    """Copy the views of a file, which keep all of it in memory, unless they are most of it."""
    views = {blob for blob in blobs if blob.offset_in(file) is not None}
    if 2 * sum(len(blob.data) for blob in views) < len(file.data):
        for blob in views:
            blob.data = bytes(blob.data)
