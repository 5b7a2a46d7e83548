"""Exports models as C and builds them, then compares results and call times with Python's.

Both sides run the same program on the same random inputs. It fails if a result differs in any bit.
`CC` and `CFLAGS` choose the C compiler and its options.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from xdsl.context import Context

from tflgpu.api import CompiledModel, load_module
from tflgpu.api.pipeline import compiler_for
from tflgpu.dialects.opencl import programs_of
from tflgpu.dialects.tensors import Array
from tflgpu.runtime.c.__main__ import bundled_environment
from tflgpu.runtime.c_export import export_c
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.programs.program import Program, Tensor, from_ir


def sample(tensor: Tensor, random: np.random.Generator) -> Array:
    """Wide integers stay small, since they may be indices."""
    if tensor.dtype.kind == "f":
        return np.asarray(random.random(tensor.shape), tensor.dtype)
    limit = 128 if tensor.dtype.itemsize == 1 else 4
    return np.asarray(random.integers(0, limit, tensor.shape)).astype(tensor.dtype)


def in_python(program: Program, inputs: Sequence[Array], runs: int) -> tuple[list[bytes], float]:
    """The outputs of the first call, and the median of the later ones in milliseconds."""
    model = CompiledModel(program, None)
    times = list[float]()
    outputs = [y.tobytes() for y in model(*inputs)]
    for _ in range(runs):
        start = time.perf_counter()
        model(*inputs)
        times.append(1000 * (time.perf_counter() - start))
    return outputs, statistics.median(times)


def in_c(
    folder: Path, program: Program, inputs: Sequence[Array], runs: int
) -> tuple[list[bytes], float]:
    sources = [folder / f"input{index}" for index in range(len(inputs))]
    results = [folder / f"output{index}" for index in range(len(program.outputs))]
    for path, x in zip(sources, inputs, strict=True):
        path.write_bytes(x.tobytes())
    options = {"signature": program.signature, "device": select_device().name, "runs": runs}
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [
        folder / "run",
        folder / "model.bin",
        *sources,
        *results,
        f"--cache={folder}",
        *flags,
    ]
    printed = subprocess.check_output(command, env=bundled_environment(), text=True)
    (median,) = re.findall(r"^call: median (\S+) ms", printed, re.MULTILINE)
    return [path.read_bytes() for path in results], float(median)


def compare(path: Path, args: argparse.Namespace) -> bool:
    module = load_module(path, all_signatures=True)
    is_same = True
    compiler = compiler_for(select_device(), args.target, args.precision)
    # Only the Python runtime can give PoCL the sixteen lanes that its LLVM does not see.
    if select_device().has_wide_functions and compiler.lanes == 16:
        compiler = replace(compiler, lanes=8)
    compiler.apply(Context(), module)
    with tempfile.TemporaryDirectory() as name:
        export_c(module, folder := Path(name))
        cc = [os.environ.get("CC", "cc"), *shlex.split(os.environ.get("CFLAGS", "-O2"))]
        subprocess.run([*cc, *folder.glob("*.c"), "-ldl", "-o", folder / "run"], check=True)
        for program in map(from_ir, programs_of(module)):
            random = np.random.default_rng(0)
            inputs = [sample(tensor, random) for tensor in program.inputs]
            expected, python_time = in_python(program, inputs, args.runs)
            found, c_time = in_c(folder, program, inputs, args.runs)
            verdict = "same" if found == expected else "DIFFER"
            label = program.signature
            print(f"{python_time:9.4f} {c_time:9.4f}  {verdict:7} {path.stem} {label}", flush=True)
            is_same &= found == expected
    return is_same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--precision", default="f32")
    parser.add_argument("--target")
    parser.add_argument("--runs", type=int, default=200)
    args = parser.parse_args()
    print(f"{select_device()}\nPython ms      C ms  results model")
    verdicts = [compare(path, args) for path in args.models]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
