"""Run under Oclgrind: takes a pickled program and its inputs, and leaves its pickled outputs.

Oclgrind checks a sub-buffer only against its parent, so here each view is a buffer of its own.
"""

import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl

from tflgpu.runtime.compiling.building import build_kernels
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.loading import allocate, bind
from tflgpu.runtime.execution.state import State
from tflgpu.runtime.profiling.inspection import launch


def run(program, inputs):
    device = select_device("oclgrind")
    apart = [replace(m, kind="arena") if m.kind == "view" else m for m in program.memories]
    memories = allocate(replace(program, memories=apart), device, State())
    for tensor, array in zip(program.inputs, inputs, strict=True):
        cl.enqueue_copy(device.queue, memories[tensor.source], array)
    built = build_kernels(device, program.kernels)
    for dispatch in program.dispatches:
        launch(device.queue, bind(program, dispatch, built, memories), dispatch).wait()
    reads = [np.empty(tensor.shape, tensor.dtype) for tensor in program.reads]
    for tensor, array in zip(program.reads, reads, strict=True):
        cl.enqueue_copy(device.queue, array, memories[tensor.source])
    return [reads[tensor.source] for tensor in program.outputs]


if __name__ == "__main__":
    for line in sys.stdin:
        job = Path(line.rstrip("\n"))
        job.write_bytes(pickle.dumps(run(*pickle.loads(job.read_bytes()))))
        print("done", flush=True)
