"""Runs Python in a fresh process, for the faults that a process can meet only once."""

import os
import subprocess
import sys
import textwrap

NEGATE = """
func.func @main(%x: tensor<1x10xf32>) -> tensor<1x10xf32> {
  %y = tflgpu.neg %x : (tensor<1x10xf32>) -> tensor<1x10xf32>
  func.return %y : tensor<1x10xf32>
}
"""
PREAMBLE = f"""
import numpy as np
from tflgpu.api import *
NEGATE = {NEGATE.encode()!r}
def negate():
    print(compile_model(NEGATE)(np.ones((1, 10), np.float32))[0].sum())
"""


def start(code, **environment):
    """The code can call `negate()`, which compiles and runs a model, and prints -10.0."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", PREAMBLE + textwrap.dedent(code)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    """Its output if it succeeds, else the last line of its errors."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode in (0, 1), errors
    return errors.splitlines()[-1] if process.returncode else output.strip()


def run(code, **environment):
    return finish(start(code, **environment))
