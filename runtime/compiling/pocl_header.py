"""The declarations of the built-ins in the PoCL that the install brings, a few at a time."""

import string
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .build_worker import BUNDLED_POCL

_WIDE = {"float16", "int16", "uint16"} | {
    f"{type_}{lanes}" for type_ in ("long", "ulong", "double") for lanes in (8, 16)
}
_HALVES = {f"half{lanes}" for lanes in (2, 3, 4, 8, 16)}
_NEVER_SPLIT = ("long", "double", "shuffle", "vloada", "vstorea")
_SPACED = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_"
OPTION = b" -D_OPENCL_H_"
"""Keeps the driver from reading its header itself."""


@cache
def _path() -> Path | None:
    spec = find_spec("pocl_binary_distribution")
    found = Path(spec.origin).parent.glob("**/opencl-c.h") if spec and spec.origin else ()
    return next(iter(found), None)


def is_bundled(platform_version: str) -> bool:
    return BUNDLED_POCL in platform_version and _path() is not None


def _words(text: str) -> list[str]:
    return text.translate(_SPACED).split()


def _lines_without_comments(text: str) -> Iterator[str]:
    first, *comments = text.split("/*")
    text = first + "".join(comment.partition("*/")[2] for comment in comments)
    return filter(None, (line.partition("//")[0].strip() for line in text.splitlines()))


@cache
def _pieces() -> list[tuple[str, str]]:
    """Each declaration with its function's name less any width, and the lines between them."""
    path = _path()
    assert path is not None
    text = path.read_text("utf-8").replace('#include "', f'#include "{path.parent}/')
    lines = _lines_without_comments(text)
    pieces = [("", "#undef _OPENCL_H_")]
    for line in lines:
        if "__ovld" not in line.partition("(")[0] or line.startswith("#"):
            pieces.append(("", line))
            continue
        while not line.endswith(";"):
            line += " " + next(lines)
        name = line.partition("(")[0].split()[-1].lstrip("*")
        pieces.append((name.rstrip(string.digits), line))
    return pieces


def _type_of(parameter: str) -> str:
    """Some declarations name their parameters, and some don't."""
    return parameter.strip().rstrip(_NAME_CHARACTERS).strip() or parameter.strip()


@cache
def _without_wide_vectors(declaration: str) -> str:
    """A built-in of sixteen lanes as two of eight, or nothing, so that a call does not build."""
    words = set(_words(declaration))
    if not words & _WIDE:
        return declaration
    if words & _HALVES or any(part in declaration for part in _NEVER_SPLIT):
        return ""
    head, _, listed = declaration.removesuffix(");").partition("(")
    result, *_, name = _words(head)
    types = [_type_of(parameter) for parameter in listed.split(",")]
    low, high = (
        f"{name.replace('16', '8')}({', '.join(_half_of(name, types, part))})"
        for part in ("lo", "hi")
    )
    if name == f"convert_{result}":
        body = f"return __builtin_convertvector(a0, {result});"
    elif name in ("any", "all"):
        body = f"return {low} {'|' if name == 'any' else '&'} {high};"
    elif name.startswith("vstore"):
        body = f"{low}, {high};"
    elif name.startswith("vload") or "*" not in listed:
        body = f"return ({result})({low}, {high});"
    else:
        return ""
    parameters = ", ".join(f"{type_} a{index}" for index, type_ in enumerate(types))
    return f"static inline {result} __ovld {name}({parameters}) {{ {body} }}"


def _half_of(name: str, types: list[str], part: str) -> list[str]:
    def argument(index: int, type_: str) -> str:
        if type_ == "size_t" and name.startswith(("vload", "vstore")):
            return f"2 * a{index} + {int(part == 'hi')}"
        return f"a{index}.{part}" if type_.endswith("16") else f"a{index}"

    return [argument(index, type_) for index, type_ in enumerate(types)]


def header_for(source: str, declares_all: bool, splits_wide: bool) -> str:
    """Only the built-ins that the source names, since all fourteen thousand take 0.1 s to parse.

    `splits_wide` is for an LLVM that would pass 64 bytes in memory, to a built-in that expects
    them in a register.
    """
    if splits_wide:
        source += source.replace("16_", "8_")  # As in convert_int16_sat, whose halves need a stem.
    stems = {"", *(word.rstrip(string.digits) for word in _words(source))}
    return "\n".join(
        _without_wide_vectors(text) if stem and splits_wide else text
        for stem, text in _pieces()
        if declares_all or stem in stems
    )
