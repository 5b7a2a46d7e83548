"""Keeps programs in the cache. Large weights are entries of their own, which programs share."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from .. import cache
from .blobs import Blob
from .program import Program, from_fields

_LARGE = 64 << 10
"""Below this, a file of its own would cost more to open than sharing it could save."""


def store_program(key: str, program: Program) -> None:
    fields = {name: value for name, value in vars(program).items() if name != "data"}
    listed = [(blob.digest, len(blob.data)) for blob in program.data]
    header = json.dumps([fields, listed], default=asdict).encode() + b"\n"
    if not cache.has_room(len(header) + sum(size for _, size in listed)):
        return
    for blob in program.data:
        if len(blob.data) >= _LARGE and cache.load(blob.digest) is None:
            cache.store(blob.digest, blob.data)
    cache.store(key, header, *(blob.data for blob in program.data if len(blob.data) < _LARGE))
    cache.trim()


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: (*value,) if isinstance(value, list) else value for name, value in fields.items()}


def _load_blob(digest: str) -> Blob | None:
    if blob := Blob.find(digest):
        return blob
    content = cache.load(digest)
    return None if content is None else Blob.of(content, digest)


def load_program(key: str) -> Program | None:
    if (stored := cache.load(key)) is None:
        return None
    start = stored.index(b"\n") + 1
    (fields, listed), data = json.loads(stored[:start], object_hook=_with_tuples), list[Blob]()
    large = list({digest for digest, size in listed if size >= _LARGE})
    with ThreadPoolExecutor() as pool:
        blobs = dict(zip(large, pool.map(_load_blob, large), strict=True))
    for digest, size in listed:
        if size < _LARGE:
            data.append(Blob.of(memoryview(stored)[start : start + size], digest))
            start += size
        elif blob := blobs[digest]:
            data.append(blob)
        else:
            return None
    return from_fields(fields, data)
