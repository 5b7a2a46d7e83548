"""`python -m tflgpu.runtime.c ./run ...` runs a program with the OpenCL drivers that Python has.

pip puts an OpenCL library and PoCL inside pyopencl's folder, where no other program looks.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path


def bundled_environment() -> dict[str, str]:
    """This process's, and what leads to those drivers, if there are any."""
    spec = find_spec("pyopencl")
    environment = dict(os.environ)
    assert spec and spec.origin
    home = Path(spec.origin).parent
    if library := next(home.glob(".libs/libOpenCL*"), None):
        folders = filter(None, [environment.get("LD_LIBRARY_PATH"), str(library.parent)])
        environment |= {"PYOPENCL_HOME": str(home), "LD_LIBRARY_PATH": os.pathsep.join(folders)}
        environment.setdefault("TFLGPU_OPENCL_LIBRARY", str(library))
    return environment


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        os.execvpe(sys.argv[1], sys.argv[1:], bundled_environment())
    except OSError as error:
        sys.exit(f"can't run {sys.argv[1]}: {error.strerror}")
