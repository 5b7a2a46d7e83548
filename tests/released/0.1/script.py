"""Uses the public interface of release 0.1. Its argument is a .tflite with one float input."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyopencl.array
from xdsl.context import Context
from xdsl.passes import PassPipeline

from tflgpu import api, dialects, lowering, passes

HERE, TFLITE = Path(__file__).parent, sys.argv[1]
IMAGE = np.arange(40, dtype=np.float32).reshape(1, 4, 5, 2) / 8


def check(outputs, tolerance=1e-5):
    padded = np.pad(IMAGE[0].sum(axis=-1), 1)
    sums = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).sum(axis=(2, 3))
    doubled = 2 * np.maximum(sums[None, ..., None] + [0.5, 40, -20], 0)
    for found, wanted in zip(outputs, (doubled, doubled.mean(axis=(1, 2)), [[1]]), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=100 * tolerance)


def command(tool, *arguments):
    subprocess.run([Path(sys.executable).with_name(tool), *arguments], check=True)


stored = api.compile_model(HERE / "compiled.mlir")
assert isinstance(stored, api.CompiledModel) and isinstance(stored.device, str)
assert (stored.inputs[0].shape, stored.outputs[2].dtype) == (IMAGE.shape, np.int32)
check(stored(IMAGE))
check(pickle.loads(pickle.dumps(stored))(IMAGE))
check([y.get() for y in stored(pyopencl.array.to_device(stored.queue, IMAGE), on_device=True)])

options = {"target": "generic", "device": None, "input_shapes": None, "signature": None}
source = (HERE / "graph.mlir").read_bytes()
check(api.compile_model(source, precision="f16", tune=False, **options)(IMAGE), 2e-3)

module = api.load_module(HERE / "graph.mlir", input_shapes=None, signature=None)
pipeline = (
    passes.MergePaddingPass(),
    passes.PoolToMeanPass(),
    passes.OptimizePass(),
    lowering.FuseElementwisePass(),
    lowering.SelectKernelsPass(target="generic"),
)
PassPipeline(pipeline).apply(Context(), module)
assert any(isinstance(op, dialects.MeanOp) for op in module.walk())
check(api.compile_model(module)(IMAGE))

interpreter = api.Interpreter(model_path=TFLITE, num_threads=1)
interpreter.allocate_tensors()
(detail,) = interpreter.get_input_details()
ones = np.ones(detail["shape"], detail["dtype"])
interpreter.set_tensor(detail["index"], ones)
interpreter.invoke()
scores = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
np.testing.assert_array_equal(scores, api.compile_model(TFLITE)(ones)[0])

for error, mistake in (
    (api.InputError, lambda: stored(IMAGE[0])),
    (api.ModelError, lambda: api.compile_model(HERE / "absent.tflite")),
    (api.CompileError, lambda: api.compile_model(source, precision="f8")),
    (api.DeviceError, lambda: api.compile_model(source, device="no such device")),
):
    assert issubclass(error, api.TflgpuError)
    np.testing.assert_raises(error, mistake)

with tempfile.TemporaryDirectory() as name:
    program, image, results = (Path(name, file) for file in ("p.mlir", "x.npy", "y.npz"))
    flags = ("--merge-padding", "--pool-to-mean", "--compile=target=generic,precision=f32")
    command("gpu-opt", *flags, HERE / "graph.mlir", "-o", program)
    np.save(image, IMAGE)
    command("gpu-run", program, "--input", image, "--output", results)
    check(list(np.load(results).values()))
    command(
        "gpu-bench", f"--graph={program}", "--num_runs=2", "--min_secs=0", "--warmup_min_secs=0"
    )
