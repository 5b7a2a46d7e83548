"""`gpu-bench`: times a model's start, its first call and its steady calls."""

import argparse
import csv
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...api.language.files import starts_as_bundle
from ...api.model import executable_of
from ...atomic import atomic_output
from ...dialects.tensors import Array
from ...runtime.drivers.devices import list_devices, select_device
from ...runtime.profiling.inspection import Profile, profile
from ...runtime.programs.program import Program
from ..common import UsageError, check_outputs
from ..gpu_run.steps import compile_as_asked
from ..reports.profile_table import KernelRow, kernel_rows, profile_text
from ..reports.wording import counted, program_text, size_text, table_text
from . import language, litert
from .inputs import input_shapes, input_values, value_files
from .options import parse_arguments

Record = dict[str, Any]

_COLUMNS = {
    "init": "init_ms",
    "first run": "warmup_first_ms",
    "min": "min_ms",
    "median": "median_ms",
    "p95": "p95_ms",
    "max": "max_ms",
    "avg": "avg_ms",
    "std": "std_ms",
}


def _since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def _times(
    call: Callable[[], object], runs: int, min_secs: float, arguments: argparse.Namespace
) -> list[float]:
    """In milliseconds."""
    times = list[float]()
    begun = time.perf_counter()
    while len(times) < runs or _since(begun) < 1000 * min_secs:
        if arguments.run_delay > 0:
            time.sleep(arguments.run_delay)
        start = time.perf_counter()
        call()
        times.append(_since(start))
        if _since(begun) > 1000 * arguments.max_secs:
            break
    return times


def _latency(init: float, call: Callable[[], object], arguments: argparse.Namespace) -> Record:
    """With the keys of litert-benchmark."""
    if arguments.dry_run:
        return {"init_ms": init}
    warmup = _times(call, 1, 0, arguments)
    warmup += _times(call, arguments.warmup_runs, arguments.warmup_min_secs, arguments)
    times = np.array(_times(call, arguments.num_runs, arguments.min_secs, arguments))
    percentiles = {"min": 0, "p5": 5, "median": 50, "p95": 95, "max": 100}
    return {
        "init_ms": init,
        "warmup_first_ms": warmup[0],
        "warmup_avg_ms": sum(warmup) / len(warmup),
        **{f"{name}_ms": float(np.percentile(times, at)) for name, at in percentiles.items()},
        "avg_ms": float(times.mean()),
        "std_ms": float(times.std()),
        "num_runs": len(times),
        "num_warmup_runs": len(warmup),
    }


def _time_litert(
    program: Program, inputs: Sequence[Array], arguments: argparse.Namespace
) -> Record:
    threads = arguments.num_threads if arguments.num_threads > 0 else os.cpu_count() or 1
    start = time.perf_counter()
    try:
        interpreter = litert.open_model(arguments.graph, threads)
        call = litert.prepare(interpreter, arguments.signature, program.inputs, inputs)
        return {"num_threads": threads, "latency": _latency(_since(start), call, arguments)}
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"LiteRT can't run {arguments.graph}: {error}") from None


def _device(arguments: argparse.Namespace) -> str | None:
    if arguments.use_gpu is False and arguments.device is None:
        if not any(device.is_cpu for device in list_devices()):
            raise UsageError("--use_gpu=false needs an OpenCL driver for the CPU, such as PoCL")
        return str(list_devices().index(select_device("(CPU,")))
    if arguments.use_gpu and select_device(arguments.device).is_cpu:
        print("gpu-bench: note: --use_gpu is set, but the device is a CPU", file=sys.stderr)
    return arguments.device


def _peak_megabytes() -> float:
    import resource  # Windows has none, and needs none for the other flags.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def run(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    check_outputs(
        [arguments.result_json, arguments.profiling_output_csv_file],
        [arguments.graph, arguments.tuning, *(path for _, path in value_files(arguments))],
    )
    if arguments.compare:
        litert.interpreter_class()  # Fails early, and keeps the import out of LiteRT's init.
    if arguments.delegate_serialize_dir:
        os.environ["TFLGPU_CACHE_DIR"] = arguments.delegate_serialize_dir
    wants_profile = arguments.enable_op_profiling or arguments.profiling_output_csv_file
    if arguments.signature is None and starts_as_bundle(arguments.graph):
        if not (wants_profile or arguments.compare):
            return _run_language_model(arguments)
        note = "this times one call of the bundle's first signature; choose one with --signature"
        print(f"gpu-bench: note: {note}", file=sys.stderr)
    arguments.input_shapes = input_shapes(arguments)
    start = time.perf_counter()
    arguments.device = _device(arguments)
    model = compile_as_asked(arguments.graph, arguments)
    init = _since(start)
    program = executable_of(model).program
    times = None
    inputs = input_values(program, arguments)
    record: Record = {
        "model": str(arguments.graph),
        "signature": arguments.signature,
        "device": model.device,
        "target": program.target,
        "precision": program.precision,
        "ops": program.source_ops,
        "kernels": len(program.dispatches),
        "input_shapes": [tensor.shape for tensor in program.inputs],
        "device_memory_mb": sum(m.size for m in program.memories if m.kind != "view") / 2**20,
        "latency": _latency(init, lambda: model(*inputs), arguments),
    }
    if arguments.report_peak_memory_footprint:
        record["peak_memory_mb"] = _peak_megabytes()
    if wants_profile and not arguments.dry_run:
        # A call that outgrew half precision has replaced the program.
        program = (executable := executable_of(model)).program
        times = profile(executable, inputs, record["latency"]["num_runs"])
        record["profile"] = [row._asdict() for row in kernel_rows(program, times)]
    if arguments.compare:
        record["litert"] = _time_litert(program, inputs, arguments)
    _write_files(record, arguments)
    lines = [json.dumps(record, indent=2)] if arguments.json else _lines(record, program, times)
    print(*lines, sep="\n")
    return 0


def _run_language_model(arguments: argparse.Namespace) -> int:
    if arguments.tune or arguments.tuning:
        raise UsageError("a bundle is tuned one signature at a time: name one with --signature")
    arguments.device = _device(arguments)
    record = language.measure(arguments)
    if arguments.report_peak_memory_footprint:
        record["peak_memory_mb"] = _peak_megabytes()
    _write_files(record, arguments)
    print(*([json.dumps(record, indent=2)] if arguments.json else language.lines(record)), sep="\n")
    return 0


def _write_files(record: Record, arguments: argparse.Namespace) -> None:
    if arguments.profiling_output_csv_file and "profile" in record:
        _write_csv(record["profile"], arguments.profiling_output_csv_file)
    if arguments.result_json:
        with atomic_output(arguments.result_json) as path:
            path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _as_text(cell: object) -> object:
    """A spreadsheet would run a tensor's name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell


def _write_csv(rows: Sequence[Record], path: Path) -> None:
    with atomic_output(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([KernelRow._fields, *(map(_as_text, r.values()) for r in rows)])


def comparison(ours: float, theirs: float) -> str:
    """Of two medians."""
    if theirs < ours:
        return f"LiteRT on the CPU is faster here: tflgpu takes {ours / theirs:.2f}x its time"
    return f"tflgpu is faster here: LiteRT on the CPU takes {theirs / ours:.2f}x its time"


def _lines(record: Record, program: Program, times: Profile | None) -> Iterator[str]:
    yield f"device: {record['device']}"
    yield f"model: {program_text(program)}"
    memory = f"memory: {size_text(record['device_memory_mb'] * 2**20)} on the device"
    peak = record.get("peak_memory_mb")
    yield memory + (f", and a peak of {peak:,.1f} MB in this process" if peak else "")
    latencies: dict[str, Record] = {"tflgpu": record["latency"]}
    if theirs := record.get("litert"):
        latencies[f"LiteRT, CPU, {counted(theirs['num_threads'], 'thread')}"] = theirs["latency"]
    columns = {title: key for title, key in _COLUMNS.items() if key in record["latency"]}
    rows = [
        [
            name,
            *(f"{latency[key]:.3f}" for key in columns.values()),
            str(latency.get("num_runs", 0)),
        ]
        for name, latency in latencies.items()
    ]
    yield table_text([["ms", *columns, "runs"], *rows], range(1, len(rows[0])))
    if theirs and "median" in columns:
        yield comparison(record["latency"]["median_ms"], theirs["latency"]["median_ms"])
    if times:
        yield profile_text(program, times)
