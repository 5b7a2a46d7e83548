"""A tuning file that release 0.3 made with `gpu-run --target mali,blocks=off --tune`."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from tflgpu.api import compile_model

model = Path(sys.argv[1])
stored = model.with_name("tuned.mlir")
options = f"--compile=target=mali,blocks=off,tuning={Path(__file__).with_name('tuning.json')}"
command = [sys.executable, "-m", "tflgpu.tools.gpu_opt", options, "--remarks", model, "-o", stored]
said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
assert "no results" not in said and "other models" not in said, said
assert "block, height = 1, width = 1, slices = 2, threads = 128" in stored.read_text(), said

image = np.linspace(0, 1, 16 * 16 * 3, dtype=np.float32).reshape(1, 16, 16, 3) ** [1, 2, 3]
image = image.astype(np.float32)
np.testing.assert_allclose(compile_model(stored)(image)[0], compile_model(model)(image)[0], 1e-4)
