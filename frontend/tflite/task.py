"""Reads the .task file of a language model: a zip archive, whose members are seldom compressed."""

import io
import re
import struct
import zipfile
import zlib

from ...errors import ModelError
from .model import Source

_FIRST_MEMBER = re.compile(rb"(?s)\0{0,16}PK\x03\x04.{26}(TF_LITE_|TOKENIZER_MODEL|METADATA)")
"""Other .task files hold the several models of a vision or audio pipeline."""
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and of the extra field, which come before the data."""


def is_task(source: Source) -> bool:
    return _FIRST_MEMBER.match(bytes(source[:64])) is not None


class _Stream(io.RawIOBase):
    """`io.BytesIO` would copy the gigabytes."""

    def __init__(self, file: memoryview) -> None:
        self._file = file
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, len(self._file))[whence] + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._file[self._position : self._position + size if size >= 0 else None])
        self._position += len(data)
        return data


def task_members(file: memoryview) -> list[tuple[str, memoryview, int | None]]:
    """Each one's name and data; and its offset, if the data is a view of the file."""

    def member(entry: zipfile.ZipInfo) -> tuple[str, memoryview, int | None]:
        if entry.compress_type != zipfile.ZIP_STORED:
            return entry.filename, memoryview(archive.read(entry)), None
        lengths = _LOCAL_HEADER.unpack_from(file, entry.header_offset)
        start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        if start + entry.file_size > len(file):
            raise zipfile.BadZipFile(f"{entry.filename} lies past its end")
        return entry.filename, file[start : start + entry.file_size], start

    try:
        with zipfile.ZipFile(_Stream(file)) as archive:
            return list(map(member, archive.infolist()))
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise ModelError(f"the bundle is truncated or damaged: {error}") from None
