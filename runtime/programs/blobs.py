"""Constant bytes, of which a process keeps one copy, and each device one more."""

from __future__ import annotations

import hashlib
import mmap
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar
from weakref import WeakValueDictionary

_PIECE = 16 << 20
"""Takes ten times longer to hash than a thread takes to start."""


def digest_of(data: bytes | memoryview) -> bytes:
    """A hash of the content, on all cores. A mapped file does not stay in the process's memory."""
    view = memoryview(data)

    def of_piece(start: int) -> bytes:
        digest = hashlib.sha256(view[start : start + _PIECE]).digest()
        if (
            isinstance(view.obj, mmap.mmap)
            and memoryview(view.obj).readonly
            and sys.platform != "win32"
        ):
            view.obj.madvise(mmap.MADV_DONTNEED)
        return digest

    if len(view) <= _PIECE:
        return hashlib.sha256(view).digest()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return hashlib.sha256(b"".join(pool.map(of_piece, range(0, len(view), _PIECE)))).digest()


class Blob:
    """Programs with equal weights, such as two signatures of a model, hold the same object."""

    _live: ClassVar[WeakValueDictionary[str, Blob]] = WeakValueDictionary()

    def __init__(self, data: bytes | memoryview, digest: str) -> None:
        self.data, self.digest = data, digest
        self.buffers: dict[object, Any] = {}
        """By device."""

    @classmethod
    def find(cls, digest: str) -> Blob | None:
        return cls._live.get(digest)

    @classmethod
    def of(cls, data: bytes | memoryview, digest: str | None = None) -> Blob:
        digest = digest or digest_of(data).hex()
        return cls._live.setdefault(digest, cls(data, digest))

    def __reduce__(self) -> tuple[Any, ...]:
        return Blob.of, (bytes(self.data), self.digest)
