"""A graph of release 0.2 with pinned kernels and a `fake_quant`, and its program."""

from pathlib import Path

import numpy as np

from tflgpu.api import compile_model

x = np.linspace(-40, 9, 128, dtype=np.float32).reshape(1, 4, 4, 8)
sums = np.repeat(x.sum(axis=3, keepdims=True) / 4, 8, axis=3)
rounded = np.clip(np.round(sums / 0.5), -125, 130) * 0.5
wanted = rounded.reshape(1, 16, 8) @ x.reshape(1, 8, 16)

for name in ("graph.mlir", "compiled.mlir"):
    (y,) = compile_model(Path(__file__).with_name(name))(x)
    np.testing.assert_allclose(y, wanted, rtol=1e-5, atol=1e-2)
