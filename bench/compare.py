"""Times tflgpu beside other runtimes, from NumPy inputs to NumPy outputs.

Prints a JSON line for each model and runtime, which bench/chart.py turns into a table and a chart.
`error` is the largest relative distance of an output from that of LiteRT on the CPU.
"""

import argparse
import importlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from language import LANGUAGE_RUNTIMES, is_language_model, measure_language
from timing import CPU_THREADS, distance, median_milliseconds

from tflgpu.api import compile_model
from tflgpu.dialects.tensors import Array
from tflgpu.tools.files.pictures import in_shape, input_layout, read_pixels
from tflgpu.tools.gpu_bench.litert import open_model

Call = Callable[[], list[Array]]


def ours(path: Path, precision: str, inputs: Sequence[Array]) -> Call:
    model = compile_model(path, precision=precision)
    return lambda: model(*inputs)


def litert_cpu(path: Path, _precision: str, inputs: Sequence[Array]) -> Call:
    interpreter = open_model(path, CPU_THREADS)
    interpreter.allocate_tensors()
    sources = interpreter.get_input_details()
    results = interpreter.get_output_details()

    def call() -> list[Array]:
        for detail, x in zip(sources, inputs, strict=True):
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in results]

    return call


def litert_gpu(path: Path, precision: str, inputs: Sequence[Array]) -> Call:
    runtime: Any = importlib.import_module("ai_edge_litert.compiled_model")
    settings: Any = importlib.import_module("ai_edge_litert.options")
    gpu = settings.GpuOptions(enforce_f32=precision == "f32")
    options = settings.Options(runtime.HardwareAccelerator.GPU, gpu_options=gpu)
    model = runtime.CompiledModel.from_file(str(path), options=options)
    sources = model.create_input_buffers(0)
    results = model.create_output_buffers(0)
    details = open_model(path, 1).get_output_details()
    reads = [(y, int(d["shape"].prod()), d["dtype"]) for y, d in zip(results, details, strict=True)]

    def call() -> list[Array]:
        for source, x in zip(sources, inputs, strict=True):
            source.write(x)
        model.run_by_index(0, sources, results)
        return [y.read(count, dtype) for y, count, dtype in reads]

    return call


def inductor(path: Path, precision: str, inputs: Sequence[Array]) -> Call:
    return importlib.import_module("torch_graph").prepare(path, precision, inputs)


RUNTIMES = {"litert-cpu": (litert_cpu, "f32")} | {
    f"{name}-{precision}": (prepare, precision)
    for precision in ("f32", "f16")
    for name, prepare in (("tflgpu", ours), ("litert-gpu", litert_gpu), ("inductor", inductor))
}


def sample(detail: dict[str, Any], photo: Path | None) -> Array:
    """A photo makes the errors telling: on noise, detectors give little but zeros."""
    shape = tuple(detail["shape"].tolist())
    dtype = detail["dtype"]
    if "mask" in detail["name"]:
        return np.ones(shape, dtype)
    if photo and (layout := input_layout(shape)):
        pixels = in_shape(read_pixels(photo, layout), layout, shape)
    else:
        pixels = np.random.default_rng(0).integers(0, 256, shape)
    return np.ascontiguousarray(pixels / 255 if dtype is np.float32 else pixels, dtype)


def measure(
    path: Path, name: str, seconds: float, photo: Path | None
) -> Iterator[tuple[str, float, float]]:
    """What was timed, its milliseconds and its error."""
    inputs = [sample(detail, photo) for detail in open_model(path, 1).get_input_details()]
    prepare, precision = RUNTIMES[name]
    call = prepare(path, precision, inputs)
    error = max(map(distance, call(), litert_cpu(path, "f32", inputs)()))
    yield path.stem, median_milliseconds(call, seconds), error


def compare(path: Path, only: Sequence[str] | None, seconds: float, photo: Path | None) -> None:
    is_language = is_language_model(path)
    for name in only or (LANGUAGE_RUNTIMES if is_language else RUNTIMES):
        rows = (
            measure_language(path, name, seconds)
            if is_language
            else measure(path, name, seconds, photo)
        )
        try:
            for model, milliseconds, error in rows:
                figures = {"ms": round(milliseconds, 3), "error": round(error, 8)}
                print(json.dumps({"model": model, "peer": name, **figures}), flush=True)
        except Exception as problem:
            print(f"{name} can't run {path.name}: {problem!r}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument(
        "--only", action="append", choices=RUNTIMES | LANGUAGE_RUNTIMES, help="may be repeated"
    )
    parser.add_argument("--seconds", type=float, default=1.0, help="for each model and runtime")
    parser.add_argument("--photo", type=Path, help="the input, in place of noise")
    args = parser.parse_args()
    for path in args.models:
        compare(path, args.only, args.seconds, args.photo)


if __name__ == "__main__":
    main()
