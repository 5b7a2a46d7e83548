"""`-t c` and `-t delegate`: runs the passes for each target, and writes the folder."""

import argparse
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.opencl import find_program
from ...frontend.mlir.text import make_context
from ...lowering import CompilePass, SetTargetPass
from ...lowering.tuning.use_tuning import heeded_options, read_checked
from ...lowering.vendors import TARGETS
from ...runtime.c_export import export_c, export_delegate
from ..common import UsageError
from .running import run_as_asked


def write_c_folder(
    module: ModuleOp, passes: list[ModulePass], prefix: str, arguments: argparse.Namespace
) -> None:
    passes = [*map(_without_wide_functions, passes)]
    if arguments.candidates:
        from .candidates import write_candidates  # It imports the whole runtime.

        write_candidates(module, passes, prefix, arguments)
        return
    modules = _for_each_target(module, passes, arguments)
    keywords = {name: target.vendor.keywords for name, target in TARGETS.items()}
    if arguments.emit == "delegate":
        export_delegate(modules, arguments.output, keywords)
    else:
        export_c(modules, arguments.output, prefix, keywords)


def _without_wide_functions(each: ModulePass) -> ModulePass:
    """A tuning file may describe a PoCL to which only the Python runtime can give sixteen lanes."""
    if not (isinstance(each, CompilePass) and each.tuning and each.lanes is None):
        return each
    options = heeded_options(read_checked(each.tuning).options, each.target or "generic")
    needs_them = options.get("lanes") == 16 and options.get("wide_vectors") is False
    return replace(each, lanes=8) if needs_them else each


def _for_each_target(
    module: ModuleOp, passes: list[ModulePass], arguments: argparse.Namespace
) -> list[ModuleOp]:
    """The module after the passes; with `--targets`, one for each of those."""
    if not arguments.targets:
        run_as_asked(module, passes, arguments)
        return [module]
    modules = {target: module.clone() for target in arguments.targets}
    for target, each in modules.items():
        SetTargetPass(target=target).apply(make_context(), each)
    for target, each in modules.items():
        run_as_asked(each, passes, arguments)
        if (program := find_program(each)) and program.target.data != target:
            raise UsageError(
                f"--targets names {target}, but the model is compiled for {program.target.data}; "
                "give it a graph, and --compile without a target"
            )
    return list(modules.values())
