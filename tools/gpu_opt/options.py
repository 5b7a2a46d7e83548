"""The command line of `gpu-opt`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ...frontend.mlir.companions import model_path
from ...frontend.mlir.printing import Style
from ...frontend.naming import check_output_name
from ...plugins import load_plugins
from ...runtime.c_export import DEFAULT_PREFIX
from ..common import ArgumentParser, UsageError, add_model_arguments
from .passes import expand_pass_flags, pass_names, passes_help

C_FORMATS = ("c", "delegate")
_FORMATS = {
    ".tflite": "tflite",
    ".lite": "tflite",
    ".tfl": "tflite",
    ".dot": "dot",
    ".gv": "dot",
    ".cl": "opencl",
}

_SWITCHES = {
    "--all-signatures": "load each signature of a .tflite as a function, as -t tflite and c do",
    "--elide-constants": "print long constants as dense<elided>, which does not parse back",
    "--external-weights": "keep the weights in a .safetensors file beside the text of -o",
    "--print-debuginfo": "print each op's location, which holds the model's tensor name",
    "--print-op-generic": "print ops in MLIR's generic syntax",
    "--split-input-file": "treat the parts between lines of '// -----' as separate files",
    "--allow-unregistered-dialect": "keep ops and types of unknown dialects, in the generic syntax",
}
_DEBUGGING_SWITCHES = {
    "--remarks": "say why a near match was declined, and why each kernel was chosen",
    "--print-between-passes": "print the module after each pass, inside pipelines too",
    "--print-after-change": "print it only after the passes that changed it",
    "--time-passes": "print each pass's time and op counts",
    "--count-rewrites": "print how often each pattern rewrote an op",
    "--check-passes": "run the reference after each pass, and stop at one that changes a result",
}
_DIAGNOSTICS = {
    "--verify-diagnostics": "print errors as output, and fail only on an unmet expected-error",
    "--verify-diagnostics=all": "fail also on an error that no comment expects",
}


class _Parser(ArgumentParser):
    def format_help(self) -> str:
        from ...lowering.vendors import TARGETS  # Slow to import, and not needed by graph passes.

        load_plugins()
        return f"{super().format_help()}\n{passes_help()}\ntargets: {', '.join(TARGETS)}\n"


def _format(asked: str | None, output: Path) -> str:
    check_output_name(output)
    suffix = output.suffix.lower()
    named = _FORMATS.get(suffix)
    if asked and named and asked != named:
        raise UsageError(f"-t {asked} does not write a {suffix}; choose another name than {output}")
    return asked or named or "mlir"


def _is_folder(output: str) -> bool:
    """One that exists, or a new name with a slash at its end or with no suffix."""
    path = Path(output)
    is_new = output != "-" and not path.exists()
    return path.is_dir() or (is_new and (output.endswith(("/", os.sep)) or not path.suffix))


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def _add_debugging_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("seeing into passes, on standard error").add_argument
    for flag, summary in _DEBUGGING_SWITCHES.items():
        add(flag, action="store_true", help=summary)
    add(
        "--input",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="the inputs of --check-passes, as for gpu-run; by default seeded ones",
    )
    add(
        "--disable",
        action="extend",
        type=pass_names,
        default=[],
        metavar="PASS",
        help="skip these passes, inside pipelines too",
    )
    add("--rewrite-limit", type=count, metavar="N", help="make only the first N rewrites")


def style_of(arguments: argparse.Namespace) -> Style:
    return Style(arguments.elide_constants, arguments.print_debuginfo, arguments.print_op_generic)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        "gpu-opt",
        "Run passes on a .tflite model or on MLIR text, and print the result.",
        "gpu-opt [passes] [options] [FILE]",
    )
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        default="-",
        type=model_path,
        metavar="FILE",
        help="by default, standard input",
    )
    add("-o", "--output", default="-", metavar="FILE", help="write here, if all goes well")
    add(
        "-p",
        "--passes",
        "--pass-pipeline",
        action="append",
        default=[],
        help="a pipeline: first,second{name=value}, bare or within builtin.module(...)",
    )
    add(
        "-t",
        "--emit",
        choices=("mlir", "opencl", "dot", "tflite", *C_FORMATS),
        help="write the module as text, its kernels (a file each, if -o is a folder), a Graphviz "
        "drawing, a model, or a folder of C for an app or for a TFLite delegate; by default mlir, "
        "or what the output's suffix names",
    )
    add(
        "--targets",
        type=lambda text: text.split(","),
        metavar="A,B",
        help="run the passes for each of these, and put all into the C, which picks at run time",
    )
    add(
        "--candidates",
        type=count,
        metavar="ROUNDS",
        help="also put other blocks, storage and so many kernels a layer into -t c, whose "
        "run --tune times them and writes a tuning file",
    )
    add("--prefix", metavar="NAME", help=f"starts the names of -t c; by default {DEFAULT_PREFIX}")
    add_model_arguments(parser)
    for flag, summary in _SWITCHES.items():
        add(flag, action="store_true", help=summary)
    # Each is an option of its own, so that the bare one never takes the file for its value.
    for flag, summary in _DIAGNOSTICS.items():
        add(flag, dest="verify_diagnostics", action="store_const", const=flag, help=summary)
    _add_debugging_arguments(parser)
    versions = f"gpu-opt {version('tflgpu')} (xDSL {version('xdsl')})"
    add("--version", action="version", version=versions)
    arguments = parser.parse_args(expand_pass_flags(argv))
    if arguments.elide_constants and arguments.print_op_generic:
        parser.error("the generic syntax can't elide constants")
    arguments.emit = _format(arguments.emit, Path(arguments.output))
    if arguments.all_signatures and arguments.signature is not None:
        parser.error("--all-signatures and --signature exclude each other")
    arguments.writes_kernel_folder = arguments.emit == "opencl" and _is_folder(arguments.output)
    if arguments.writes_kernel_folder and (
        arguments.split_input_file or arguments.verify_diagnostics
    ):
        parser.error("--split-input-file and --verify-diagnostics print text, not a folder")
    if arguments.external_weights and (arguments.emit != "mlir" or arguments.output == "-"):
        parser.error("--external-weights writes beside MLIR text: name that file with -o")
    if arguments.external_weights and (
        arguments.elide_constants or arguments.split_input_file or arguments.verify_diagnostics
    ):
        parser.error("--external-weights writes one whole module, with all its constants")
    if arguments.input and not arguments.check_passes:
        parser.error("--input is for --check-passes; the model is named without a flag")
    if arguments.prefix is not None and arguments.emit != "c":
        parser.error("--prefix needs -t c")
    if arguments.candidates is not None and (arguments.emit != "c" or arguments.targets):
        parser.error("--candidates needs -t c, and one target")
    if arguments.candidates == 0:
        parser.error("--candidates takes at least 1 round")
    if arguments.candidates and (arguments.disable or arguments.rewrite_limit is not None):
        parser.error("--candidates takes neither --disable nor --rewrite-limit")
    if arguments.targets and arguments.emit not in C_FORMATS:
        parser.error("--targets needs -t c or -t delegate")
    if arguments.emit in C_FORMATS and arguments.output in ("-", ""):
        parser.error(f"-t {arguments.emit} writes a folder: name it with -o")
    if arguments.emit == "delegate" and arguments.signature is not None:
        parser.error("a delegate serves all signatures, so it takes no --signature")
    if arguments.emit in ("tflite", *C_FORMATS):
        arguments.all_signatures = arguments.signature is None
        if arguments.split_input_file or arguments.verify_diagnostics:
            parser.error("--split-input-file and --verify-diagnostics print text, not a model")
        if arguments.output == "-" and sys.stdout.isatty():
            parser.error("a model is binary: name a file with -o, or pipe it")
    return arguments
