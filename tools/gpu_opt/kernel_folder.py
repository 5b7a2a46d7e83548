"""`-t opencl -o FOLDER`: a file for each kernel, and the program that runs them."""

import io
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...frontend.mlir.companions import PROGRAM
from ...frontend.mlir.kernel_files import SUFFIX, take_kernels
from ...frontend.mlir.printing import Style, write_mlir
from ...frontend.mlir.weights import WeightWriter
from ...lowering.codegen.ctext import cl_file
from ...lowering.codegen.helpers import helper_of
from ...runtime.c_export.folder import is_exported, stamped, write_folder


def write_kernel_folder(module: ModuleOp, folder: Path) -> None:
    """Files that were edited since an earlier export are kept, under other names."""
    kernels = take_kernels(module, prelude=helper_of(cl_file("codegen/common")).text)
    weights = WeightWriter(folder / PROGRAM)
    write_mlir(module, text := io.StringIO(), Style(), weights)
    files = {name: stamped(source) for name, source in kernels.items()}
    files[PROGRAM] = stamped(text.getvalue(), b"// %s")
    files[weights.path.name] = lambda file: file.write(weights.to_bytes())
    write_folder(folder, files, replaceable=[weights.path.name])
    for path in folder.glob(f"*{SUFFIX}"):
        if path.name not in kernels and is_exported(path):
            path.unlink()
