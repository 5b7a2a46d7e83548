"""`gpu-opt`: reads a module, runs the passes, and prints the result."""

import argparse
import re
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TextIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from ...atomic import atomic_output
from ...dialects.opencl import KernelOp, ProgramOp
from ...dialects.verification import verify_module
from ...errors import CompileError, TflgpuError
from ...frontend.export import write_tflite
from ...frontend.loading import check_fixed_shapes, is_text, parse_module, read_file
from ...frontend.mlir.printing import Style, write_mlir
from ...frontend.mlir.text import make_context, parse_mlir
from ...passes import ConvertToTflgpuPass
from ...passes.remarks import collect_remarks
from ...plugins import PluginError, load_plugins
from ...runtime.c_export import DEFAULT_PREFIX, check_prefix, export_c
from ..common import ArgumentParser, UsageError, add_model_arguments, check_outputs
from .diagnostics import check_expectations
from .dot import to_dot
from .passes import expand_pass_flags, parse_passes, passes_help

_Data = bytes | memoryview
_SEPARATOR = re.compile(rb"^[ \t]*// -----[ \t]*\r?$", re.MULTILINE)

_FORMATS = {
    ".tflite": "tflite",
    ".lite": "tflite",
    ".tfl": "tflite",
    ".dot": "dot",
    ".gv": "dot",
    ".cl": "opencl",
}
_OTHER_FORMATS = {
    ".litertlm": "a LiteRT-LM bundle",
    ".task": "a MediaPipe bundle",
    ".mlirbc": "MLIR bytecode",
    ".onnx": "an ONNX model",
    ".pb": "a TensorFlow graph",
    ".gguf": "a GGUF model",
    ".safetensors": "weights",
    **dict.fromkeys((".keras", ".h5"), "a Keras model"),
    **dict.fromkeys((".pt", ".pth", ".pte"), "a PyTorch model"),
    **dict.fromkeys((".npy", ".npz"), "NumPy arrays"),
    **dict.fromkeys((".png", ".svg", ".pdf"), "a drawing, which Graphviz makes from -t dot"),
}
"""Text under such a name would pass for what it is not."""

_SWITCHES = {
    "--all-signatures": "load each signature of a .tflite as a function, as -t tflite and c do",
    "--elide-constants": "print long constants as dense<elided>, which does not parse back",
    "--print-debuginfo": "print each op's location, which holds the model's tensor name",
    "--print-op-generic": "print ops in MLIR's generic syntax",
    "--remarks": "say why a near match was declined, and why each kernel was chosen",
    "--print-between-passes": "print the module to standard error after each pass",
    "--time-passes": "print each pass's time and op counts to standard error",
    "--split-input-file": "treat the parts between lines of '// -----' as separate files",
    "--allow-unregistered-dialect": "keep ops and types of unknown dialects, in the generic syntax",
}
_DIAGNOSTICS = {
    "--verify-diagnostics": "print errors as output, and fail only on an unmet expected-error",
    "--verify-diagnostics=all": "fail also on an error that no comment expects",
}


class _Parser(ArgumentParser):
    def format_help(self) -> str:
        return f"{super().format_help()}\n{passes_help()}"


def _format(asked: str | None, output: Path) -> str:
    suffix = output.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise UsageError(
            f"can't write {output}, since its name stands for {_OTHER_FORMATS[suffix]}; "
            "write a .mlir or a .tflite"
        )
    named = _FORMATS.get(suffix)
    if asked and named and asked != named:
        raise UsageError(f"-t {asked} does not write a {suffix}; choose another name than {output}")
    return asked or named or "mlir"


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        "gpu-opt",
        "Run passes on a .tflite model or on MLIR text, and print the result.",
        "gpu-opt [passes] [options] [FILE]",
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="by default, standard input")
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
        choices=("mlir", "opencl", "dot", "tflite", "c"),
        help="write the module as text, a compiled module's kernel sources, a Graphviz drawing, a "
        "model or a folder of C; by default mlir, or what the output's suffix names",
    )
    add("--prefix", metavar="NAME", help=f"starts the names of -t c; by default {DEFAULT_PREFIX}")
    add_model_arguments(parser)
    for flag, summary in _SWITCHES.items():
        add(flag, action="store_true", help=summary)
    # Each is an option of its own, so that the bare one never takes the file for its value.
    for flag, summary in _DIAGNOSTICS.items():
        add(flag, dest="verify_diagnostics", action="store_const", const=flag, help=summary)
    versions = f"gpu-opt {version('tflgpu')} (xDSL {version('xdsl')})"
    add("--version", action="version", version=versions)
    arguments = parser.parse_args(expand_pass_flags(argv))
    if arguments.elide_constants and arguments.print_op_generic:
        parser.error("the generic syntax can't elide constants")
    arguments.emit = _format(arguments.emit, Path(arguments.output))
    if arguments.all_signatures and arguments.signature is not None:
        parser.error("--all-signatures and --signature exclude each other")
    if arguments.prefix is not None and arguments.emit != "c":
        parser.error("--prefix needs -t c")
    if arguments.emit == "c" and arguments.output in ("-", ""):
        parser.error("-t c writes a folder: name it with -o")
    if arguments.emit in ("tflite", "c"):
        arguments.all_signatures = arguments.signature is None
        if arguments.split_input_file or arguments.verify_diagnostics:
            parser.error("--split-input-file and --verify-diagnostics print text, not a model")
        if arguments.output == "-" and sys.stdout.isatty():
            parser.error("a model is binary: name a file with -o, or pipe it")
    return arguments


def run(argv: Sequence[str]) -> int:
    arguments = _parse_arguments(argv)
    load_plugins()
    passes = [each for pipeline in arguments.passes for each in parse_passes(pipeline)]
    if arguments.emit == "c":
        _export_c(passes, arguments)
        return 0
    if arguments.output != "-":
        source = "/dev/stdin" if arguments.file == "-" else arguments.file
        check_outputs([Path(arguments.output)], [Path(source)])
    with _output(arguments.output) as output:
        name, parts = _read(arguments)
        while parts:
            if arguments.verify_diagnostics:
                _process_expecting_errors(parts.pop(0), name, passes, arguments, output)
            else:
                # Unnamed, so that the file's bytes are freed before the passes run.
                _process(_load(parts.pop(0), name, arguments), passes, arguments, output)
            output.write("// -----\n" if parts else "")
    return 0


def _export_c(passes: list[ModulePass], arguments: argparse.Namespace) -> None:
    check_prefix(prefix := DEFAULT_PREFIX if arguments.prefix is None else arguments.prefix)
    name, parts = _read(arguments)
    module = _load(parts.pop(), name, arguments)
    for each in passes:
        _run_pass(each, module, arguments)
    export_c(module, arguments.output, prefix)


@contextmanager
def _output(name: str) -> Generator[TextIO]:
    if name == "-":
        yield sys.stdout
    else:
        with atomic_output(Path(name)) as path, path.open("w", encoding="utf-8") as file:
            yield file


def _read(arguments: argparse.Namespace) -> tuple[str, list[_Data]]:
    """The input's name, and its parts."""
    if arguments.file != "-":
        name, data = arguments.file, read_file(arguments.file)
    elif sys.stdin.isatty():
        raise UsageError("name a .tflite or .mlir file, or pipe one in (see gpu-opt --help)")
    else:
        name, data = "<stdin>", sys.stdin.buffer.read()
    if not arguments.split_input_file:
        return name, [data]
    if not is_text(data, name):
        raise UsageError("--split-input-file takes MLIR text, not a .tflite model")
    return name, list(_split(bytes(data)))


def _split(data: bytes) -> Iterator[bytes]:
    """Blank lines in front keep each part's line numbers those of the file."""
    lines_before = 0
    for part in _SEPARATOR.split(data):
        yield b"\n" * lines_before + part
        lines_before += part.count(b"\n")


def _load(data: _Data, name: str, arguments: argparse.Namespace) -> ModuleOp:
    shapes, signature = arguments.input_shapes, arguments.signature
    if arguments.allow_unregistered_dialect and is_text(data, name) and not signature:
        module = parse_mlir(bytes(data), name, allow_unregistered=True)
        check_fixed_shapes(module, shapes)
        return module
    return parse_module(data, name, shapes, signature, arguments.all_signatures)


def _process(
    module: ModuleOp, passes: list[ModulePass], arguments: argparse.Namespace, output: TextIO
) -> None:
    for each in passes:
        _run_pass(each, module, arguments)
    if arguments.emit == "opencl":
        output.write(_kernel_sources(module))
    elif arguments.emit == "dot":
        output.write(to_dot(module))
    elif arguments.emit == "tflite":
        ConvertToTflgpuPass().apply(make_context(), module)
        write_tflite(module, output.buffer)
    else:
        _print(module, arguments, output)


def _process_expecting_errors(
    data: _Data, name: str, passes: list[ModulePass], arguments: argparse.Namespace, output: TextIO
) -> None:
    found = ""
    try:
        _process(_load(data, name, arguments), passes, arguments, output)
    except PluginError:
        raise
    except TflgpuError as error:
        print(error, file=output)
        found = str(error).partition("\n")[0]
    check_expectations(bytes(data), name, found, arguments.verify_diagnostics.endswith("=all"))


def _run_pass(each: ModulePass, module: ModuleOp, arguments: argparse.Namespace) -> None:
    ops_before, start = _count_ops(module), time.perf_counter()
    with collect_remarks() if arguments.remarks else nullcontext(list[str]()) as remarks:
        try:
            each.apply(make_context(arguments.allow_unregistered_dialect), module)
        except DiagnosticException as error:
            raise CompileError(f"{each.name} failed: {error}") from None
    milliseconds = (time.perf_counter() - start) * 1000
    for remark in remarks:
        print(remark, file=sys.stderr)
    if arguments.time_passes:
        counts = f"{ops_before} -> {_count_ops(module)} ops"
        print(f"{milliseconds:9.1f} ms  {each.name:<24} {counts}", file=sys.stderr)
    verify_module(module)
    if arguments.print_between_passes:
        print(f"// IR after {each}", file=sys.stderr)
        _print(module, arguments, sys.stderr)


def _count_ops(module: ModuleOp) -> int:
    return sum(op.dialect_name() not in ("builtin", "func") for op in module.walk())


def _print(module: ModuleOp, arguments: argparse.Namespace, stream: TextIO) -> None:
    style = Style(arguments.elide_constants, arguments.print_debuginfo, arguments.print_op_generic)
    write_mlir(module, stream, style)


def _kernel_sources(module: ModuleOp) -> str:
    if not any(isinstance(op, ProgramOp) for op in module.ops):
        raise CompileError("-t opencl needs a compiled module: add --compile=target=NAME")
    kernels = [op for op in module.walk() if isinstance(op, KernelOp)]
    return "\n".join(f"// ---- {op.entry.bare()} ----\n{op.source.data}\n" for op in kernels)
