"""A program of format 3 whose kernel has a prologue, and whose inputs share a buffer."""

from pathlib import Path

import numpy as np

from tflgpu.api import compile_model

a = np.arange(12, dtype=np.float32).reshape(1, 3, 4)
b = np.arange(8, dtype=np.float32).reshape(1, 4, 2) - 3
model = compile_model(Path(__file__).parent / "compiled.mlir")
np.testing.assert_array_equal(model(a, b)[0], a @ b)
