"""Programs of format 3, and a graph with quantised types."""

from pathlib import Path

import numpy as np

from tflgpu.api import compile_model

HERE = Path(__file__).parent

# It adds to a variable, and has a counted loop, a free loop and a branch.
model = compile_model(HERE / "compiled.mlir")
x = np.float32([[1, 2, 3]])
for calls in (1, 2):
    total = (10 + calls) * x
    branch = -total if total.max() < 35 else np.sqrt(total)
    np.testing.assert_allclose(model(x), [total, (x / 2) ** 8, total / 64, branch], rtol=1e-5)

steps = (np.arange(64).reshape(1, 4, 4, 4) * 7 % 61 - 30).astype(np.int8)
sums = (steps + 3) @ np.int32([[1, -2, 3, 0], [0, 1, -1, 2]]).T
wanted = np.clip(sums * [2, 1] + 7, -128, 127)
for name in ("quantized.mlir", "quantized_compiled.mlir"):
    np.testing.assert_array_equal(compile_model(HERE / name)(steps)[0], wanted)
