"""Holds the error of a run against the `expected-error` comments of its input."""

import re

from ...errors import CompileError

_EXPECTED_ERROR = re.compile(rb"//\s*expected-error\s*(?:@([+-]\d+|below|above))?\s*\{\{(.*)\}\}")


def check_expectations(data: bytes, name: str, found: str, expect_all: bool) -> None:
    """Raise `CompileError` on a mismatch. `found` is the error's first line, or empty for none."""
    expectations = list(_EXPECTED_ERROR.finditer(data))
    for match in expectations:
        line = data.count(b"\n", 0, match.start()) + 1
        text = match[2].decode(errors="replace")
        offset = (match[1] or b"0").replace(b"below", b"1").replace(b"above", b"-1")
        if not found.startswith(f"{name}:{line + int(offset)}:") or text not in found:
            instead = f"got: {found}" if found else "there was none"
            raise CompileError(
                f"{name}:{line}:1: error: expected the error {text!r}, but {instead}"
            )
    if found and expect_all and not expectations:
        place, _, message = found.partition("error: ") if "error: " in found else ("", "", found)
        raise CompileError(f"{place}error: unexpected error: {message}")
