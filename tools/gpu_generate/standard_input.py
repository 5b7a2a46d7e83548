"""Reads text from standard input, as terminals, shells and editors write it."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import Any

from ..common import UsageError

_ENCODINGS_OF_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # It starts as UTF-16's does.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def is_typed() -> bool:
    return _stream().isatty()


def read_lines() -> Iterator[str]:
    """In the encoding that a byte-order mark names, or else in the locale's."""
    stream = _stream()
    if isinstance(stream, io.TextIOWrapper):
        buffer: Any = sys.stdin.buffer
        start: bytes = buffer.peek() if hasattr(buffer, "peek") and not stream.isatty() else b""
        marked = (name for mark, name in _ENCODINGS_OF_MARKS.items() if start.startswith(mark))
        # A bad byte then spoils only its own line, which is refused as invalid Unicode.
        stream.reconfigure(encoding=next(marked, None), errors="surrogateescape", newline=None)
    try:
        for line in stream:
            yield line.removeprefix("\ufeff")  # Also where files were joined.
    except UnicodeDecodeError as error:
        raise UsageError(f"standard input is not valid {error.encoding}") from None


def _stream() -> io.TextIOBase:
    stream: object = sys.stdin
    if not isinstance(stream, io.TextIOBase) or stream.closed:
        raise UsageError("standard input is closed; give the message with --prompt")
    return stream
