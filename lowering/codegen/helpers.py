"""Collects the text ahead of a kernel's body, and the names that the text declares.

A joint kernel holds the helpers of many kernels, so it must keep their names apart. A text lists
its functions and types in a line `#pragma symbols NAME...`; its macros are its `#define` lines.
A line `AWAIT_INPUTS;` parts a kernel's prologue from its body.
"""

from functools import lru_cache
from typing import NamedTuple

_BODY_MARKER = "KERNEL_BODY {\n"
_PROLOGUE_END = "AWAIT_INPUTS;"


class Helper(NamedTuple):
    text: str
    symbols: tuple[str, ...]
    macros: tuple[str, ...]


@lru_cache(maxsize=1024)
def helper_of(text: str) -> Helper:
    kept: list[str] = []
    symbols: list[str] = []
    macros: list[str] = []
    for line in text.splitlines(keepends=True):
        match line.split():
            case ["#pragma", "symbols", *names]:
                symbols += names
                continue
            case ["#define", name, *_]:
                macros.append(name.partition("(")[0])
            case _:
                pass
        kept.append(line)
    return Helper("".join(kept), tuple(symbols), tuple(macros))


def split_kernel(text: str) -> tuple[Helper, Helper, Helper]:
    """A kernel's own helpers, prologue and body. The last two are in its `KERNEL_BODY { ... }`."""
    helpers, _, statements = text.partition(_BODY_MARKER)
    prologue, _, body = statements.rstrip().removesuffix("}").rpartition(_PROLOGUE_END)
    return helper_of(helpers), helper_of(prologue), helper_of(body)
