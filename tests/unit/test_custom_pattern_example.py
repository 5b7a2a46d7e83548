"""examples/custom_pattern.py rewrites its graph, and the device computes the right sums."""

import ast
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_pattern.py"


def test_custom_pattern(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    module, _, result = capsys.readouterr().out.strip().rpartition("\n")
    assert "tflgpu.relu" in module
    assert "tflgpu.maximum" not in module
    assert "tflgpu.pad" not in module
    assert ast.literal_eval(result) == [[1, 0, 0], [4, 6, 2], [3, 7, 4]]
