"""Writes a compiled module as a folder of C: the runtime in `runtime/c/`, and its tables."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.opencl import programs_of
from ...errors import CompileError
from ..programs.program import from_ir
from .folder import stamped, write_folder
from .tables import tables_of
from .weights import WeightsFile

DEFAULT_PREFIX = "model"
_PUBLIC_NAME = re.compile(r"\b(model|MODEL)(?=_\w)")
_PART = re.compile(r'^#include "(?!model\.h")(.+)"\n', re.MULTILINE)
_TABLES = "tables.inc"


def _source(name: str, without: Collection[str] = ()) -> str:
    """With the parts that it includes in their places, less the tables."""

    def included(part: re.Match[str]) -> str:
        if part[1] in without:
            return ""
        return part[0] if part[1] == _TABLES else _source(part[1])

    text = (Path(__file__).parents[1] / "c" / name).read_text(encoding="utf-8")
    return _PART.sub(included, text)


def _renamed(text: str, prefix: str) -> str:
    return _PUBLIC_NAME.sub(lambda name: prefix if name[0].islower() else prefix.upper(), text)


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", prefix, re.ASCII):
        raise CompileError(f"the prefix must be a C identifier, such as face_net, not {prefix!r}")
    names = set(re.findall(r"\w+", "".join(map(_source, ("model.h", "model.c", "main.c")))))
    public = set(filter(_PUBLIC_NAME.match, names))
    if taken := {_renamed(name, prefix) for name in public} & (names - public):
        raise CompileError(
            f"the prefix {prefix!r} would make the name {min(taken)}, which is taken"
        )


def export_c(
    modules: ModuleOp | Sequence[ModuleOp],
    folder: str | os.PathLike[str],
    prefix: str = DEFAULT_PREFIX,
    keywords: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write model.h, model.c, model.bin, main.c and CMakeLists.txt, for all of the programs.

    Several modules are one model for several targets. `keywords` say, by target, which words in a
    device's vendor or name choose it. `prefix` starts every public name, so that two models can
    link into one app.
    """
    check_prefix(prefix)
    modules = [modules] if isinstance(modules, ModuleOp) else modules
    targets = [[from_ir(program) for program in programs_of(module)] for module in modules]
    if not all(targets):
        raise CompileError("C is written from a compiled module: add --compile=target=NAME")
    weights = WeightsFile()
    tables, header = tables_of(targets, keywords or {}, weights)
    has_host_steps = any(program.host_steps for programs in targets for program in programs)

    def own(name: str) -> str:
        return _renamed(_source(name, without=() if has_host_steps else ["suppress.c"]), prefix)

    contents = {
        "model.h": stamped(own("model.h")),
        # Last, so that the model's own names are not taken for ours.
        "model.c": stamped(own("model.c").replace(f'#include "{_TABLES}"\n', tables)),
        "model.bin": partial(weights.write, header),
        "main.c": stamped(own("main.c")),
        "CMakeLists.txt": stamped(own("CMakeLists.txt"), b"# %s"),
    }
    write_folder(Path(folder), contents)
