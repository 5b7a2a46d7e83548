"""Runs the passes by the options for debugging, and prints what those ask for."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.opencl import find_program
from ...dialects.tensors import Array
from ...frontend.mlir.printing import write_mlir
from ...frontend.mlir.text import make_context
from ...passes.debugging import PassReport, run_passes
from ...passes.remarks import collect_remarks
from ..common import reproducer_path
from ..files.input_files import InputReader
from ..files.interface import module_interface
from ..reports.wording import counted
from .options import style_of


def run_as_asked(
    module: ModuleOp, passes: Sequence[ModulePass], arguments: argparse.Namespace
) -> None:
    if not passes:
        return
    source = Path("stdin" if arguments.file == "-" else arguments.file)

    def print_module(after: ModulePass, module: ModuleOp) -> None:
        print(f"// IR after {after}", file=sys.stderr)
        write_mlir(module, sys.stderr, style_of(arguments))

    prints_all = arguments.print_between_passes
    with collect_remarks(arguments.remarks) as remarks:
        try:
            report = run_passes(
                module,
                passes,
                disable=arguments.disable,
                rewrite_limit=arguments.rewrite_limit,
                check=arguments.check_passes,
                inputs=_given_inputs(module, arguments.input),
                after_pass=print_module if prints_all else None,
                after_change=print_module
                if arguments.print_after_change and not prints_all
                else None,
                reproducer=reproducer_path(source, [Path(arguments.output), *arguments.input]),
                context=make_context(arguments.allow_unregistered_dialect),
            )
        finally:
            for remark in remarks:
                print(remark, file=sys.stderr)
    for line in _summary(report, module, arguments):
        print(line, file=sys.stderr)


def _given_inputs(module: ModuleOp, paths: Sequence[Path]) -> list[Array] | None:
    if not paths:
        return None
    interface = module_interface(module)
    return InputReader(interface.inputs, metadata=interface.metadata).read(paths)


def _summary(report: PassReport, module: ModuleOp, arguments: argparse.Namespace) -> Iterator[str]:
    if arguments.time_passes:
        yield report.times()
    if arguments.count_rewrites:
        yield report.counts()
    if arguments.rewrite_limit is not None:
        if len(report.rewrites) < arguments.rewrite_limit:
            yield f"the passes ended after {counted(len(report.rewrites), 'rewrite')}"
        elif report.rewrites:
            yield f"stopped at the limit: {report.rewrites[-1]}"
    if arguments.check_passes:
        yield f"no pass changed a result ({counted(report.checked, 'comparison')})"
        if find_program(module):
            yield "the reference runs graphs alone, so check the kernels with gpu-run --check"
