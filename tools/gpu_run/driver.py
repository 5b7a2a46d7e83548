"""`gpu-run`: compiles a model, runs it on files, and checks or profiles it."""

import argparse
import shlex
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ...api import CompiledModel, load_module
from ...api.model import executable_of
from ...api.pipeline import compiler_for, target_of
from ...api.tuning import sample_inputs
from ...atomic import atomic_output, check_writable
from ...dialects.tensors import Array
from ...lowering.tuning.file import read_tuning
from ...runtime.drivers.devices import device_to_compile_for, list_devices, select_device
from ...runtime.profiling.inspection import profile
from ...runtime.programs.program import Program
from ..checking import reproducer
from ..checking.check import Checker, Divergence
from ..common import UsageError, check_outputs, reproducer_path
from ..files.labels import read_labels
from ..files.output_files import write_outputs
from ..reports.profile_table import profile_text
from ..reports.report import report_html
from ..reports.trace import trace_json
from ..reports.wording import counted, program_text, tensor_text
from .folders import run_folder
from .options import parse_arguments
from .steps import classes_of, compile_as_asked, input_reader, named_outputs, print_scaling

_MOST_RUNS = 20
_TIMING_SECONDS = 1.0
_MOST_VALUES_SHOWN = 8


def run(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    if arguments.list_devices:
        print_devices()
        return 0
    if arguments.folder:
        return run_folder(arguments)
    labels = arguments.labels and read_labels(arguments.labels)
    check_outputs(_files_written(arguments), _files_read(arguments))
    for path in _files_written(arguments):
        check_writable(path)
    # A wrong input should fail before the compiling, not after.
    reader = input_reader(arguments) if arguments.input else None
    inputs = reader.read(arguments.input) if reader else None
    if reader:
        print_scaling(reader, arguments.input)
    with ExitStack() as files:
        model, checker = _compile(arguments)
        inputs = inputs or _random_inputs(executable_of(model).program)
        # The check and the profile start from the same state as the call that is shown.
        with executable_of(model).state.preserved():
            outputs = model(*inputs)
            runs = 1 if arguments.no_timing else _time_calls(model, inputs)
        tensors = named_outputs(model, arguments.input, arguments.output_names)
        for tensor, array in zip(tensors, outputs, strict=True):
            print(f"output {tensor_text(tensor)}: {_values_text(array)}")
        for classes in classes_of(labels, reader, tensors):
            print(*classes.lines(outputs), sep="\n")
        if checker:
            _check(checker, inputs, outputs, arguments)
        drafts = {p: files.enter_context(atomic_output(p)) for p in _files_written(arguments)}
        contents = {
            path: write_outputs(drafts[path], outputs, tensors, arguments.output_range)
            for path in arguments.output
        }
        if arguments.profile or arguments.trace or arguments.report:
            contents |= _profile(model, inputs, runs, drafts, arguments)
    for path, content in contents.items():
        print(f"wrote {path}: {content}")
    return 0


def _files_read(arguments: argparse.Namespace) -> list[Path]:
    return list(
        filter(None, [arguments.model, *arguments.input, arguments.labels, arguments.tuning])
    )


def _files_written(arguments: argparse.Namespace) -> list[Path]:
    return list(filter(None, [*dict.fromkeys(arguments.output), arguments.trace, arguments.report]))


def print_devices() -> None:
    best = select_device()
    for index, device in enumerate(list_devices()):
        note = ", the default" if device is best else ""
        print(f"{index}: {device}, target {target_of(device)}{note}")
        # Only a precision in halves puts matrix instructions to their trial.
        options = compiler_for(device, None, "f16").options() | {"precision": "f32"}
        listed = ",".join(f"{name}={value}" for name, value in options.items())
        print(f"   gpu-opt --compile={listed.replace('_', '-').lower()}")


def _compile(arguments: argparse.Namespace) -> tuple[CompiledModel, Checker | None]:
    print(f"device: {device_to_compile_for(arguments.device)}", flush=True)
    start = time.perf_counter()
    checker = None
    if arguments.check:
        module = load_module(arguments.model, arguments.input_shapes, arguments.signature)
        options = arguments.device, arguments.target, arguments.precision
        checker = Checker(module, *options, arguments.tune, arguments.tuning)
    model = checker.model if checker else compile_as_asked(arguments.model, arguments)
    print(f"model: {program_text(executable_of(model).program)}")
    if arguments.tune and arguments.tuning:
        count = len(read_tuning(arguments.tuning).results)
        print(f"tuning: {counted(count, 'result')} in {arguments.tuning}")
    print(f"ready after {time.perf_counter() - start:.2f} s")
    return model, checker


def _random_inputs(program: Program) -> list[Array]:
    for tensor in program.inputs:
        print(f"input {tensor_text(tensor)}: random values, since there is no --input")
    return sample_inputs(program)


def _time_calls(model: CompiledModel, inputs: Sequence[Array]) -> int:
    """Gives how many calls fit in a short wait."""
    times: list[float] = []
    while len(times) < _MOST_RUNS and sum(times) < _TIMING_SECONDS:
        start = time.perf_counter()
        model(*inputs)
        times.append(time.perf_counter() - start)
    print(f"time: {1000 * statistics.median(times):.3f} ms a call (median of {len(times)})")
    return len(times)


def _values_text(array: Array) -> str:
    if array.size <= _MOST_VALUES_SHOWN:
        return " ".join(f"{v:.6g}" if array.dtype.kind == "f" else str(v) for v in array.flat)
    with np.errstate(all="ignore"):
        values = array.astype(np.float64)
        return f"min {values.min():.6g}, mean {values.mean():.6g}, max {values.max():.6g}"


def _check(
    checker: Checker, inputs: list[Array], outputs: list[Array], arguments: argparse.Namespace
) -> None:
    verdict = checker.check(inputs, outputs)
    print(*verdict.lines, sep="\n", flush=True)
    if verdict.culprit:
        _reproduce(verdict.culprit, executable_of(checker.model).program, arguments)
    if not verdict.passed:
        raise UsageError("the check failed")
    print("check passed")


def _reproduce(culprit: Divergence, program: Program, arguments: argparse.Namespace) -> None:
    path = reproducer_path(arguments.model, [*_files_read(arguments), *_files_written(arguments)])
    module, inputs = reproducer.extract(culprit)
    inputs_path = reproducer.save(module, inputs, path)
    command = ["gpu-run", f"./{path}", "--input", f"./{inputs_path}", "--check"]
    command += ["--target", program.target, "--precision", program.precision]
    command += ["--device", arguments.device] if arguments.device else []
    alone = Checker(module, arguments.device, program.target, program.precision, 0)
    if alone.check(inputs, alone.model(*inputs)).passed:
        print(f"wrote {path}, but alone that kernel is right: suspect how its tensors are stored")
    else:
        print(f"wrote {path}, which reproduces it")
    print(f"  {shlex.join(command)}", flush=True)


def _profile(
    model: CompiledModel,
    inputs: Sequence[Array],
    runs: int,
    drafts: dict[Path, Path],
    arguments: argparse.Namespace,
) -> dict[Path, str]:
    """Says what each file that it wrote holds."""
    executable = executable_of(model)
    contents = dict[Path, str]()
    program = executable.program
    times = profile(executable, inputs, runs)
    if arguments.profile:
        print(profile_text(program, times))
    if path := arguments.trace:
        drafts[path].write_text(trace_json(program, times, model.device), encoding="utf-8")
        contents[path] = "a trace to open in Perfetto or chrome://tracing"
    if path := arguments.report:
        page = report_html(arguments.model.name, model.device, program, times)
        drafts[path].write_text(page, encoding="utf-8")
        contents[path] = "a page to open in a browser"
    return contents
