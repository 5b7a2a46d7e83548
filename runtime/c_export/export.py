"""Writes a compiled module as a folder of C: the runtime in `runtime/c/`, and its tables."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.opencl import programs_of
from ...errors import CompileError
from ..programs.program import Program, from_ir
from .folder import Writer, stamped, write_folder
from .plan import plan_of
from .search import Search, search_of
from .tables import tables_of
from .weights import WeightsFile

DEFAULT_PREFIX = "model"
_PUBLIC_NAME = re.compile(r"\b(model|MODEL)(?=_\w)")
_PART = re.compile(r'^#include "(?!model\.h")(.+)"\n', re.MULTILINE)
_GENERATED_PART = re.compile(r'^#include "(\w+\.inc)"\n', re.MULTILINE)
_RUNTIME = Path(__file__).parents[1] / "c"

Keywords = Mapping[str, Sequence[str]]
"""By target, the words in a device's vendor or name that choose it."""


def _source(name: str | Path, without: Collection[str] = ()) -> str:
    """With the parts that it includes in their places, less the generated ones."""

    def included(part: re.Match[str]) -> str:
        if part[1] in without:
            return ""
        return part[0] if _GENERATED_PART.match(part[0]) else _source(folder / part[1], without)

    folder = Path(name).parent
    return _PART.sub(included, (_RUNTIME / name).read_text(encoding="utf-8"))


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


def _programs(modules: Sequence[ModuleOp]) -> list[list[Program]]:
    targets = [[from_ir(program) for program in programs_of(module)] for module in modules]
    if not all(targets):
        raise CompileError("C is written from a compiled module: add --compile=target=NAME")
    return targets


def _model_files(
    source: str,
    targets: Sequence[Sequence[Program]],
    keywords: Keywords,
    prefix: str,
    more_parts: Mapping[str, str],
) -> dict[str, Writer]:
    weights = WeightsFile()
    tables, header = tables_of(targets, keywords, weights)
    generated = {"tables.inc": tables, "search.inc": search_of(None), **more_parts}
    has_host_steps = any(program.host_steps for programs in targets for program in programs)
    runtime = _renamed(_source(source, without=() if has_host_steps else ["suppress.c"]), prefix)
    return {
        "model.h": stamped(_renamed(_source("model.h"), prefix)),
        # Last and in one pass, so that the model's own names are not taken for ours.
        "model.c": stamped(_GENERATED_PART.sub(lambda part: generated[part[1]], runtime)),
        "model.bin": partial(weights.write, header),
    }


def export_c(
    modules: ModuleOp | Sequence[ModuleOp],
    folder: str | os.PathLike[str],
    prefix: str = DEFAULT_PREFIX,
    keywords: Keywords | None = None,
) -> None:
    """Write model.h, model.c, model.bin, main.c and CMakeLists.txt, for all of the programs.

    Several modules are one model for several targets. `prefix` starts every public name, so that
    two models can link into one app.
    """
    check_prefix(prefix)
    targets = _programs([modules] if isinstance(modules, ModuleOp) else modules)
    _write_app(_model_files("model.c", targets, keywords or {}, prefix, {}), folder, prefix)


def export_candidates(
    search: Search, folder: str | os.PathLike[str], prefix: str = DEFAULT_PREFIX
) -> None:
    """As `export_c`, with all that its `model_tune` will time."""
    check_prefix(prefix)
    parts = {"search.inc": search_of(search)}
    _write_app(_model_files("model.c", search.variants(), {}, prefix, parts), folder, prefix)


def _write_app(files: dict[str, Writer], folder: str | os.PathLike[str], prefix: str) -> None:
    files["main.c"] = stamped(_renamed(_source("main.c"), prefix))
    files["CMakeLists.txt"] = stamped(_renamed(_source("CMakeLists.txt"), prefix), b"# %s")
    write_folder(Path(folder), files)


def export_delegate(
    modules: Sequence[ModuleOp], folder: str | os.PathLike[str], keywords: Keywords
) -> None:
    """As `export_c` for a partitioned model, with TFLite's interface for delegates as its own."""
    targets = _programs(modules)
    plan = {"plan.inc": plan_of(modules[0], targets[0])}
    files = _model_files("delegate/model.c", targets, keywords, DEFAULT_PREFIX, plan)
    files["CMakeLists.txt"] = stamped(_source("delegate/CMakeLists.txt"), b"# %s")
    write_folder(Path(folder), files)
