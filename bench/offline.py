"""Builds models' kernels with AMD's and Intel's GPU compilers, and reports registers and spills.

It needs no GPU, only Debian's clang-19, rocm-device-libs and intel-opencl-icd. The exit status is 1
if a kernel does not build, spills vector registers, or lacks the matrix instruction that it spells.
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
from tflgpu.dialects.kernel import KernelRecord
from tflgpu.dialects.opencl import KernelOp
from tflgpu.lowering import CompilePass
from tflgpu.lowering.vendors.options import named_options
from tflgpu.runtime.drivers import matrix_units

ROCM_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")


@dataclass(frozen=True)
class Usage:
    registers: int
    """Vector registers of a thread. Intel's compiler tells only how many it was allowed."""
    spills: int
    matrix_instructions: int


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern + r":\s+(\d+)", text)
    if not found:
        raise ValueError(f"the compiler's output has no {pattern}")
    return int(found[1])


def _output(*command: str | Path, folder: Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def _libraries_for(chip: str, folder: Path) -> Path:
    """Debian's end at gfx10. They are bitcode, and serve a later chip once it has a file's name."""
    for library in ROCM_LIBRARIES.glob("*.bc"):
        (folder / library.name).symlink_to(library)
    version = folder / f"oclc_isa_version_{chip.removeprefix('gfx')}.bc"
    if not version.exists():
        version.symlink_to(ROCM_LIBRARIES / "oclc_isa_version_1030.bc")
    return folder


def on_amd(chip: str, file: Path) -> Usage:
    assembly = _output(
        *("clang-19", "-x", "cl", "-cl-std=CL2.0", "-O3", "-S", "-o", "-", file),
        *("-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-mcode-object-version=4"),
        f"--rocm-device-lib-path={_libraries_for(chip, file.parent)}",
        folder=file.parent,
    )
    return Usage(
        registers=_number(r"\.vgpr_count", assembly),
        spills=_number(r"\.vgpr_spill_count", assembly),
        matrix_instructions=assembly.count("v_wmma_f32_16x16x16_f16"),
    )


def on_intel(chip: str, file: Path) -> Usage:
    folder = file.parent
    dumping = ("env", "IGC_ShaderDumpEnable=1", f"IGC_DumpToCustomDir={folder / 'dump'}")
    command = ("ocloc", "compile", "-file", file, "-device", chip, "--format", "zebin")
    has_dpas = "matrix_mad" in file.read_text()
    log = _output(*(dumping if has_dpas else ()), *command, folder=folder)
    (binary,) = folder.glob("*.bin")
    spilled = re.search(r"spilled around (\d+)", log)
    # It may compile a kernel several times.
    counts = (path.read_text().count("dpas.8x8") for path in folder.glob("dump/*.asm"))
    return Usage(
        registers=_number("grf_count", binary.read_text("latin-1")),
        spills=int(spilled[1]) if spilled else 0,
        matrix_instructions=max(counts, default=0),
    )


@dataclass(frozen=True)
class Chip:
    target: str
    """With its options."""
    program: str
    build: Callable[[str, Path], Usage]


_AMD = "amd,subgroups=true,local-bytes=65536"
_INTEL = "intel,subgroups=true,shuffles=true"
CHIPS = {
    "gfx900": Chip(f"{_AMD},subgroup-size=64", "clang-19", on_amd),
    "gfx1030": Chip(_AMD, "clang-19", on_amd),
    "gfx1100": Chip(f"{_AMD},wmma11=true", "clang-19", on_amd),
    "gfx1201": Chip(f"{_AMD},wmma12=true", "clang-19", on_amd),
    "tgllp": Chip(_INTEL, "ocloc", on_intel),
    "acm-g10": Chip(f"{_INTEL},dpas8=true", "ocloc", on_intel),
    "pvc": Chip(f"{_INTEL},subgroup-size=16,dpas16=true", "ocloc", on_intel),
}
PLAIN_CHIPS = ("gfx1030", "tgllp")
MATRIX_CHIPS = ("gfx1100", "gfx1201", "acm-g10", "pvc")


def usage_of(chip: str, source: str) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.cl")
        file.write_text(source)
        return CHIPS[chip].build(chip, file)


def _fault(kernel: KernelRecord, usage: Usage) -> str:
    if usage.spills:
        return f"spills {usage.spills} registers"
    if set(kernel.needs).intersection(matrix_units.FEATURES) and not usage.matrix_instructions:
        return "has no matrix instruction in its assembly"
    return ""


def report(model: Path, chip: str, precision: str, pool: ThreadPoolExecutor) -> bool:
    """Prints a line for the model, and one for each kernel with a fault. True if none has one."""
    module = load_module(model)
    CompilePass(**named_options(CHIPS[chip].target), precision=precision).apply(Context(), module)
    kernels = [op.record for op in module.walk() if isinstance(op, KernelOp)]
    usages = list(pool.map(partial(usage_of, chip), (kernel.source for kernel in kernels)))
    most = max((usage.registers for usage in usages), default=0)
    print(
        f"{model.stem:32}{chip:9}{precision:9}{len(kernels):4} kernels, up to {most:3} registers, "
        f"{sum(usage.spills > 0 for usage in usages)} spilling, "
        f"{sum(usage.matrix_instructions > 0 for usage in usages)} with matrix instructions",
        flush=True,
    )
    faults = list(map(_fault, kernels, usages))
    for index, fault in enumerate(faults):
        if fault:
            print(f"    kernel {index}, {kernels[index].entry}, {fault}")
    return not any(faults)


def builds_known_answer(chip: str) -> bool:
    """The runtimes' own test of the chip's matrix instruction, if it has one."""
    features = named_options(CHIPS[chip].target).keys() & set(matrix_units.FEATURES)
    sources = map(matrix_units.source_for, features)
    is_built = all(usage_of(chip, source).matrix_instructions for source in sources)
    if not is_built:
        print(f"the known-answer test for {chip} has no matrix instruction in its assembly")
    return is_built


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite or .mlir graphs")
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=PLAIN_CHIPS + MATRIX_CHIPS)
    parser.add_argument(
        "--precisions",
        nargs="+",
        help="by default f16 on a chip with matrix instructions, else f32 and f16-fast",
    )
    args = parser.parse_args()
    for chip in args.chips:
        if not shutil.which(CHIPS[chip].program):
            parser.error(f"{chip} needs {CHIPS[chip].program}; see --help for the packages")
    clean: list[bool] = []
    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            clean += pool.map(builds_known_answer, args.chips)
            for model, chip in product(args.models, args.chips):
                usual = ["f16"] if chip in MATRIX_CHIPS else ["f32", "f16-fast"]
                clean += (report(model, chip, each, pool) for each in args.precisions or usual)
    except subprocess.CalledProcessError as error:
        sys.exit(f"a kernel did not build:\n{error.stdout}{error.stderr}")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
