"""A bounded folder of checksummed entries. Any trouble with it costs time and nothing else."""

import hashlib
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import cast

from platformdirs import user_cache_path

from ..atomic import atomic_output

DEFAULT_MEGABYTES = 2048
_CHECKSUM_BYTES = 4
_SUFFIX = ".tflgpu"
_SOURCE_FOLDERS = ("dialects", "reference", "frontend", "passes", "lowering", "runtime", "api")


def folder() -> Path:
    return Path(os.environ.get("TFLGPU_CACHE_DIR") or user_cache_path("tflgpu"))


def _limit() -> int:
    given = os.environ.get("TFLGPU_CACHE_MB", "")
    return (int(given) if given.isdecimal() else DEFAULT_MEGABYTES) << 20


@cache
def compiler_version() -> str:
    """Changes with any file of the compiler, which a version number does not in a checkout."""
    root = Path(__file__).parents[1]
    files = [f for name in _SOURCE_FOLDERS for f in (root / name).rglob("*.[pc][yl]")]
    return key(*(f.read_bytes() for f in sorted(files)))


def _digest(part: object) -> bytes:
    if isinstance(part, bytes | memoryview):
        return hashlib.sha256(cast("bytes | memoryview", part)).digest()
    return hashlib.sha256(repr(part).encode()).digest()


def key(*parts: object) -> str:
    return hashlib.sha256(b"".join(map(_digest, parts))).hexdigest()


def _checksum(name: str, pieces: Iterable[bytes | memoryview]) -> bytes:
    total = zlib.crc32(name.encode())
    for piece in pieces:
        total = zlib.crc32(piece, total)
    return total.to_bytes(_CHECKSUM_BYTES)


def has(name: str) -> bool:
    """Without reading it, so `load` may still find it damaged."""
    return os.access(folder() / (name + _SUFFIX), os.R_OK)


def load(name: str) -> bytes | None:
    path = folder() / (name + _SUFFIX)
    try:
        with path.open("rb", buffering=0) as file:
            checksum = file.read(_CHECKSUM_BYTES)
            content = file.readall()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return content if checksum == _checksum(name, [content]) else None


def has_room(size: int) -> bool:
    """An entry above the limit by itself is not stored, since it would evict all others."""
    return _CHECKSUM_BYTES + size <= _limit()


def store(name: str, *pieces: bytes | memoryview) -> None:
    if not has_room(sum(memoryview(piece).nbytes for piece in pieces)):
        return
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        with atomic_output(folder() / (name + _SUFFIX)) as draft, draft.open("wb") as file:
            file.writelines([_checksum(name, pieces), *pieces])


def trim() -> None:
    """Remove the entries used longest ago, until the rest are within the limit."""
    entries: list[tuple[float, int, Path]] = []
    with suppress(OSError):
        for path in folder().glob("*" + _SUFFIX):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
    excess = sum(size for _, size, _ in entries) - _limit()
    for _, size, path in sorted(entries):
        if excess <= 0:
            break
        with suppress(OSError):
            path.unlink()
        excess -= size
