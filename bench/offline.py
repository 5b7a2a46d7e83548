"""Builds models' kernels with AMD's and Intel's GPU compilers, and reports registers and spills.

It needs no GPU, only Debian's clang-19, rocm-device-libs and intel-opencl-icd. The exit status is 1
if a kernel does not build, or spills vector registers.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from xdsl.context import Context

from tflgpu.api import load_module
from tflgpu.dialects.opencl import KernelOp
from tflgpu.lowering import CompilePass

ROCM_LIBRARIES = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"


@dataclass(frozen=True)
class Usage:
    registers: int
    """Vector registers of a thread. Intel's compiler tells only how many it was allowed."""
    spills: int


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern + r":\s+(\d+)", text)
    if not found:
        raise ValueError(f"the compiler's output has no {pattern}")
    return int(found[1])


def _output(*command: str | Path, folder: Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def on_amd(chip: str, file: Path) -> Usage:
    assembly = _output(
        *("clang-19", "-x", "cl", "-cl-std=CL1.2", "-O3", "-S", "-o", "-", file),
        *("-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-mcode-object-version=4"),
        f"--rocm-device-lib-path={ROCM_LIBRARIES}",
        folder=file.parent,
    )
    return Usage(_number(r"\.vgpr_count", assembly), _number(r"\.vgpr_spill_count", assembly))


def on_intel(chip: str, file: Path) -> Usage:
    command = ("ocloc", "compile", "-file", file, "-device", chip, "--format", "zebin")
    log = _output(*command, folder=file.parent)
    (binary,) = file.parent.glob("*.bin")
    spilled = re.search(r"spilled around (\d+)", log)
    registers = _number("grf_count", binary.read_text("latin-1"))
    return Usage(registers, int(spilled[1]) if spilled else 0)


@dataclass(frozen=True)
class Chip:
    target: str
    program: str
    build: Callable[[str, Path], Usage]


CHIPS = {
    "gfx900": Chip("amd", "clang-19", on_amd),
    "gfx1030": Chip("amd", "clang-19", on_amd),
    "tgllp": Chip("intel", "ocloc", on_intel),
}


def usage_of(chip: str, source: str) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.cl")
        file.write_text(source)
        return CHIPS[chip].build(chip, file)


def report(model: Path, chip: str, precision: str, pool: ThreadPoolExecutor) -> bool:
    """Prints a line for the model, and one for each kernel that spills. True if none does."""
    module = load_module(model)
    CompilePass(target=CHIPS[chip].target, precision=precision).apply(Context(), module)
    kernels = [op for op in module.walk() if isinstance(op, KernelOp)]
    usages = list(pool.map(partial(usage_of, chip), (op.record.source for op in kernels)))
    spilling = [(i, usage) for i, usage in enumerate(usages) if usage.spills]
    most = max((usage.registers for usage in usages), default=0)
    print(
        f"{model.stem:32}{chip:9}{precision:9}{len(kernels):4} kernels, "
        f"up to {most:3} registers, {len(spilling)} spilling",
        flush=True,
    )
    for index, usage in spilling:
        print(f"    kernel {index}, {kernels[index].entry.data}, spills {usage.spills} registers")
    return not spilling


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite or .mlir graphs")
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=["gfx1030", "tgllp"])
    parser.add_argument("--precisions", nargs="+", default=["f32", "f16-fast"])
    args = parser.parse_args()
    for chip in args.chips:
        if not shutil.which(CHIPS[chip].program):
            parser.error(f"{chip} needs {CHIPS[chip].program}; see --help for the packages")
    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = product(args.models, args.chips, args.precisions)
            clean = [report(*job, pool) for job in jobs]
    except subprocess.CalledProcessError as error:
        sys.exit(f"a kernel did not build:\n{error.stdout}{error.stderr}")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
