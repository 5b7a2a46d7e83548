"""Keeps programs in the cache. Large weights are entries of their own, which programs share.

Weights that a kernel reads as the model's file has them are not stored, only their place in it.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, NamedTuple

from .. import cache
from .blobs import Blob
from .program import Program, from_fields

_LARGE = 64 << 10
"""Below this, a file of its own would cost more to open than sharing it could save."""


class _Listed(NamedTuple):
    digest: str
    size: int
    offset_in_file: int | None


def store_program(key: str, program: Program, file: Blob) -> None:
    """`key` must stand for the file's content."""
    fields = {name: value for name, value in vars(program).items() if name != "data"}
    listed = [_Listed(blob.digest, len(blob.data), blob.offset_in(file)) for blob in program.data]
    header = json.dumps([fields, listed], default=asdict).encode() + b"\n"
    own = [blob for blob in program.data if blob.offset_in(file) is None]
    if not cache.has_room(len(header) + sum(len(blob.data) for blob in own)):
        return
    for blob in own:
        if len(blob.data) >= _LARGE and cache.load(blob.digest) is None:
            cache.store(blob.digest, blob.data)
    cache.store(key, header, *(blob.data for blob in own if len(blob.data) < _LARGE))
    cache.trim()


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: (*value,) if isinstance(value, list) else value for name, value in fields.items()}


def _load_blob(digest: str) -> Blob | None:
    if blob := Blob.find(digest):
        return blob
    content = cache.load(digest)
    return None if content is None else Blob.of(content, digest)


def load_program(key: str, file: Blob) -> Program | None:
    if (stored := cache.load(key)) is None:
        return None
    start = stored.index(b"\n") + 1
    fields, rows = json.loads(stored[:start], object_hook=_with_tuples)
    listed = [_Listed(*row) for row in rows]
    large = list(
        {each.digest for each in listed if each.offset_in_file is None and each.size >= _LARGE}
    )
    with ThreadPoolExecutor() as pool:
        blobs = dict(zip(large, pool.map(_load_blob, large), strict=True))
    data: list[Blob] = []
    for digest, size, offset in listed:
        if offset is not None:
            data.append(Blob.of(memoryview(file.data)[offset : offset + size], digest))
        elif size < _LARGE:
            data.append(Blob.of(memoryview(stored)[start : start + size], digest))
            start += size
        elif blob := blobs[digest]:
            data.append(blob)
        else:
            return None
    return from_fields(fields, data)
