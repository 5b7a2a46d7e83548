"""The declarations of the built-ins in the PoCL that the install brings, a few at a time."""

import re
import string
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .build_worker import BUNDLED_POCL

_DECLARATION = re.compile(r"^([^#(\n]*__ovld[^(#]*?(\w+?)\d* ?\([^#;]*\);)$", re.MULTILINE)
_SIGNATURE = re.compile(r"(\w+) .*?(\w+) ?\((.*)\);")
_WIDE = re.compile(r"\b((float|u?int)16|(u?long|double)(8|16))\b")
_NEVER_SPLIT = re.compile(r"long|double|\bhalf\d|shuffle|vloada|vstorea")
_SPACED = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
OPTION = b" -D_OPENCL_H_"
"""Keeps the driver from reading its header itself."""


@cache
def _path() -> Path | None:
    spec = find_spec("pocl_binary_distribution")
    found = Path(spec.origin).parent.glob("**/opencl-c.h") if spec and spec.origin else ()
    return next(iter(found), None)


def is_bundled(platform_version: str) -> bool:
    return BUNDLED_POCL in platform_version and _path() is not None


@cache
def _pieces() -> list[tuple[str, str]]:
    """Each declaration with its function's name less any width, and the text between them."""
    path = _path()
    assert path is not None
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text("utf-8"), flags=re.DOTALL)
    first, *parts = _DECLARATION.split(text.replace('#include "', f'#include "{path.parent}/'))
    pieces = [("", "#undef _OPENCL_H_"), ("", first)]
    for declaration, stem, between in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        pieces += [(stem, declaration)] + [("", between)] * bool(between.strip())
    return pieces


@cache
def _in_halves(declaration: str) -> str:
    """A built-in of sixteen lanes as two of eight, or nothing, so that a call does not build."""
    signature = _SIGNATURE.fullmatch(declaration.strip())
    if not signature or _NEVER_SPLIT.search(declaration):
        return ""
    result, name, listed = signature.groups()
    # Some declarations name their parameters, and some don't.
    types = [re.sub(r"(?<=[ *])\w+$", "", each.strip()).strip() for each in listed.split(",")]
    low, high = (
        f"{name.replace('16', '8')}({', '.join(_half_of(name, types, part))})"
        for part in ("lo", "hi")
    )
    if re.fullmatch(r"convert_[a-z]+16", name):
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
    stems = {"", *(word.rstrip("0123456789") for word in source.translate(_SPACED).split())}
    return "\n".join(
        _in_halves(text) if stem and splits_wide and _WIDE.search(text) else text
        for stem, text in _pieces()
        if declares_all or stem in stems
    )
