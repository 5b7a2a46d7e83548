"""`--candidates`: an export that times other choices on its device."""

import argparse
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...api.tuning.export import candidates_to_export
from ...dialects.opencl import find_program
from ...lowering import CompilePass
from ...runtime.c_export import export_candidates
from ..common import UsageError
from .running import run_as_asked


def write_candidates(
    module: ModuleOp, passes: Sequence[ModulePass], prefix: str, arguments: argparse.Namespace
) -> None:
    if not passes or not isinstance(compiler := passes[-1], CompilePass):
        raise UsageError("--candidates needs --compile as the last pass")
    run_as_asked(module, passes[:-1], arguments)
    if find_program(module):
        raise UsageError("--candidates needs the graph, which a compiled program no longer holds")
    search = candidates_to_export(module, compiler, arguments.candidates)
    export_candidates(search, arguments.output, prefix)
