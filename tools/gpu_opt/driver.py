"""`gpu-opt`: reads a module, runs the passes, and prints the result."""

import argparse
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...atomic import atomic_output
from ...dialects.delegate import ModelOp
from ...dialects.opencl import KernelOp, ProgramOp
from ...errors import CompileError, TflgpuError, UnsupportedModelError
from ...frontend.export import write_tflite
from ...frontend.loading import (
    check_fixed_shapes,
    companions_of,
    is_text,
    parse_module,
    read_file,
)
from ...frontend.mlir.companions import PROGRAM, Companions
from ...frontend.mlir.printing import save_mlir, write_mlir
from ...frontend.mlir.text import make_context, parse_mlir
from ...frontend.mlir.weights import WeightWriter
from ...passes import ConvertToTflgpuPass, LegalizeForDelegatePass, PartitionPass
from ...plugins import PluginError, load_plugins
from ...runtime.c_export import DEFAULT_PREFIX, check_prefix
from ...runtime.programs.program import kernel_record
from ..common import UsageError, check_outputs
from .diagnostics import check_expectations
from .dot import to_dot
from .options import C_FORMATS, parse_arguments, style_of
from .passes import parse_passes
from .running import run_as_asked

_Data = bytes | memoryview
_SEPARATOR = re.compile(rb"^[ \t]*// -----[ \t]*\r?$", re.MULTILINE)


def run(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    load_plugins()
    passes = [each for pipeline in arguments.passes for each in parse_passes(pipeline)]
    if arguments.emit in C_FORMATS:
        _export_c(passes, arguments)
        return 0
    if arguments.output != "-":
        source = "/dev/stdin" if arguments.file == "-" else arguments.file
        tunings = [Path(name) for each in passes if (name := getattr(each, "tuning", None))]
        check_outputs([Path(arguments.output)], [Path(source), *arguments.input, *tunings])
    if arguments.writes_kernel_folder:
        _write_kernels(passes, arguments)
        return 0
    if arguments.external_weights:
        _write_with_weights(passes, arguments)
        return 0
    with _output(arguments.output) as output:
        name, parts = _read(arguments)
        while parts:
            if arguments.verify_diagnostics:
                _process_expecting_errors(parts.pop(0), name, passes, arguments, output)
            else:
                # Unnamed, so that the file's bytes are freed before the passes run.
                _process(_load(parts.pop(0), name, passes, arguments), passes, arguments, output)
            output.write("// -----\n" if parts else "")
    return 0


def _export_c(passes: list[ModulePass], arguments: argparse.Namespace) -> None:
    from .c_folder import write_c_folder  # The lowering is slow to import.

    check_prefix(prefix := DEFAULT_PREFIX if arguments.prefix is None else arguments.prefix)
    name, (data,) = _read(arguments)
    is_delegate = arguments.emit == "delegate"
    is_partitioned = any(isinstance(each, PartitionPass) for each in passes)
    if is_delegate and not is_partitioned and not is_text(data, name):
        passes = [PartitionPass(), *passes]
    write_c_folder(_load(data, name, passes, arguments), passes, prefix, arguments)


def _write_kernels(passes: list[ModulePass], arguments: argparse.Namespace) -> None:
    from .kernel_folder import write_kernel_folder  # The lowering is slow to import.

    folder = Path(arguments.output)
    check_outputs([folder / PROGRAM], [Path(arguments.file)])
    name, (data,) = _read(arguments)
    companions = companions_of(data, name)
    check_outputs([WeightWriter(folder / PROGRAM).path], companions.paths)
    module = _load(data, name, passes, arguments, companions)
    run_as_asked(module, passes, arguments)
    _check_compiled(module)
    write_kernel_folder(module, folder)


def _write_with_weights(passes: list[ModulePass], arguments: argparse.Namespace) -> None:
    output = Path(arguments.output)
    name, (data,) = _read(arguments)
    companions = companions_of(data, name)
    check_outputs([WeightWriter(output).path], companions.paths)
    module = _load(data, name, passes, arguments, companions)
    run_as_asked(module, passes, arguments)
    save_mlir(module, output, style_of(arguments), external_weights=True)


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
        name = arguments.file
        data = read_file(arguments.file)
    elif sys.stdin.isatty():
        raise UsageError("name a .tflite or .mlir file, or pipe one in (see gpu-opt --help)")
    else:
        name = "<stdin>"
        data = sys.stdin.buffer.read()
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


def _load(
    data: _Data,
    name: str,
    passes: list[ModulePass],
    arguments: argparse.Namespace,
    companions: Companions | None = None,
) -> ModuleOp:
    shapes = arguments.input_shapes
    signature = arguments.signature
    if passes and isinstance(passes[0], PartitionPass) and not is_text(data, name):
        if signature is not None:
            raise UsageError("--partition splits all signatures, so it takes no --signature")
        return ModuleOp([ModelOp.of(data, shapes)])
    if arguments.allow_unregistered_dialect and is_text(data, name) and not signature:
        module = parse_mlir(bytes(data), name, allow_unregistered=True, companions=companions)
        check_fixed_shapes(module, shapes)
        return module
    is_for_delegate = passes[:1] == [LegalizeForDelegatePass()]
    may_split = is_for_delegate and signature is None and not is_text(data, name)
    try:
        module = parse_module(data, name, shapes, signature, arguments.all_signatures, companions)
        if not (may_split and LegalizeForDelegatePass.needs_the_file(module)):
            return module
    except UnsupportedModelError:
        if not may_split:
            raise
    return ModuleOp([ModelOp.of(data, shapes)])


def _process(
    module: ModuleOp, passes: list[ModulePass], arguments: argparse.Namespace, output: TextIO
) -> None:
    run_as_asked(module, passes, arguments)
    if arguments.emit == "opencl":
        output.write(_kernel_sources(module))
    elif arguments.emit == "dot":
        output.write(to_dot(module))
    elif arguments.emit == "tflite":
        ConvertToTflgpuPass().apply(make_context(), module)
        write_tflite(module, output.buffer)
    else:
        write_mlir(module, output, style_of(arguments))


def _process_expecting_errors(
    data: _Data, name: str, passes: list[ModulePass], arguments: argparse.Namespace, output: TextIO
) -> None:
    found = ""
    try:
        _process(_load(data, name, passes, arguments), passes, arguments, output)
    except PluginError:
        raise
    except TflgpuError as error:
        print(error, file=output)
        found = str(error).partition("\n")[0]
    check_expectations(bytes(data), name, found, arguments.verify_diagnostics.endswith("=all"))


def _check_compiled(module: ModuleOp) -> None:
    if not any(isinstance(op, ProgramOp) for op in module.ops):
        raise CompileError("-t opencl needs a compiled module: add --compile=target=NAME")


def _kernel_sources(module: ModuleOp) -> str:
    _check_compiled(module)
    kernels = [op for op in module.walk() if isinstance(op, KernelOp)]
    return "\n".join(
        f"// ---- {op.entry.bare()} ----\n{kernel_record(op).source}\n" for op in kernels
    )
