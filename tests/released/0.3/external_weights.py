"""A graph that release 0.3 stored with `gpu-opt --external-weights`."""

from pathlib import Path

import numpy as np

from tflgpu.api import compile_model

floats = (np.arange(128).reshape(8, 16) - 60) / 8
packed = (np.arange(320).reshape(40, 8) % 15 - 7) / 2
x = np.linspace(-1, 2, 16, dtype=np.float32)[None]

(y,) = compile_model(Path(__file__).with_name("external.mlir"))(x)
np.testing.assert_allclose(y, x @ floats.T @ packed.T, rtol=1e-5, atol=1e-3)
