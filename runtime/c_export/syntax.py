"""Python values as C99 initialisers."""

import math
import re
from collections.abc import Sequence

_UNSAFE = re.compile(rb'[^ -~]|["\\]|(?<=\?)\?')
"""A second question mark could make a trigraph."""
_ESCAPES = {b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\"}


def string(text: str) -> str:
    """Whatever the text holds, it stays inside the quotes. Each of its lines gets a line."""

    def escape(match: re.Match[bytes]) -> bytes:
        return _ESCAPES.get(match[0]) or b"\\%03o" % match[0][0]

    lines = text.encode().splitlines(keepends=True) or [b""]
    return "\n     ".join(f'"{_UNSAFE.sub(escape, line).decode()}"' for line in lines)


def real(value: float) -> str:
    if math.isfinite(value):
        return f"{float(value)!r}f"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def braces(items: Sequence[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def struct(**fields: str | int) -> str:
    """It leaves out zeros and null pointers, which C fills in."""
    given = {name: value for name, value in fields.items() if value and value != "NULL"}
    listed = [f".{name} = {'true' if value is True else value}" for name, value in given.items()]
    return braces(listed or [f".{next(iter(fields))} = 0"])


def array(element: str, items: Sequence[object]) -> str:
    """One without a name, for a few numbers. C has no empty arrays."""
    return f"(const {element}[]){braces(items)}" if items else "NULL"


class Definitions:
    """Named arrays, each defined before whatever refers to it."""

    def __init__(self) -> None:
        self.text: list[str] = []

    def array(self, element: str, name: str, rows: Sequence[str]) -> str:
        """Gives the expression for it."""
        if not rows:
            return "NULL"
        body = "".join(f"    {row},\n" for row in rows)
        self.text.append(f"static {element} const {name}[] = {{\n{body}}};\n")
        return name
