"""`-t c` and `-t delegate`: runs the passes for each target, and writes the folder."""

import argparse

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.opencl import find_program
from ...frontend.mlir.text import make_context
from ...lowering import SetTargetPass
from ...lowering.vendors import TARGETS
from ...runtime.c_export import export_c, export_delegate
from ..common import UsageError
from .running import run_as_asked


def write_c_folder(
    module: ModuleOp, passes: list[ModulePass], prefix: str, arguments: argparse.Namespace
) -> None:
    modules = _for_each_target(module, passes, arguments)
    keywords = {name: target.vendor.keywords for name, target in TARGETS.items()}
    if arguments.emit == "delegate":
        export_delegate(modules, arguments.output, keywords)
    else:
        export_c(modules, arguments.output, prefix, keywords)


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
