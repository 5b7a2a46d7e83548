"""Runs each graph of the FileCheck tests of `legalize-for-delegate`, as the file that it becomes.

`make test-google` also runs them on Google's own GPU runtime, over Mesa's software Vulkan.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.options import GpuOptions, Options
from support.round_trip import written
from support.tflite_runners import assert_same, run_litert
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import load_module
from tflgpu.passes import AvoidDelegateFaultsPass, ExpandForDelegatePass, LegalizeForDelegatePass
from tflgpu.passes.remarks import collect_remarks

FOLDER = Path(__file__).parents[1] / "filecheck" / "passes" / "google_delegate"
TEXTS = {
    re.search(r"func @(\w+)", text)[1]: text
    for path in sorted(FOLDER.glob("*.mlir"))
    for text in path.read_text("utf-8").split("// -----")
}

needs_vulkan = pytest.mark.skipif("VK_DRIVER_FILES" not in os.environ, reason="make test-google")


def case(name, legalize=True):
    """The written model, its inputs, and what the graph gave before any pass."""
    module = load_module(TEXTS[name].encode())
    rng = np.random.default_rng(0)
    inputs = [
        np.asarray(rng.uniform(-9, 9, d.shape_of(x))).astype(d.dtype_of(x))
        for x in d.main_function(module).args
    ]
    expected = reference.run(module, inputs)
    if legalize:
        with collect_remarks() as remarks:
            LegalizeForDelegatePass().apply(Context(), module)
        assert remarks == []
    return written(module), inputs, expected


def run_on_google(model, inputs):
    """It raises unless the GPU takes every op."""
    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
    compiled = CompiledModel.from_buffer(model, options=options)
    sources, results = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
    for buffer, x in zip(sources, inputs, strict=True):
        buffer.write(x)
    compiled.run_by_index(0, sources, results)
    details = Interpreter(model_content=model).get_output_details()
    return [
        buffer.read(int(np.prod(y["shape"])), y["dtype"]).reshape(y["shape"])
        for buffer, y in zip(results, details, strict=True)
    ]


def test_every_pattern_has_a_case():
    patterns = [*ExpandForDelegatePass().patterns(), *AvoidDelegateFaultsPass().patterns()]
    own = [type(each).__name__ for each in patterns if "google" in type(each).__module__]
    assert own and [name for name in own if f"// {name}" not in "".join(TEXTS.values())] == []


@pytest.mark.parametrize("name", TEXTS)
def test_the_cpu_gives_the_same(name):
    model, inputs, expected = case(name)
    assert_same(run_litert(model, inputs), expected)


@needs_vulkan
@pytest.mark.parametrize("name", TEXTS)
def test_google_runtime_takes_it_whole_and_gives_the_same(name):
    model, inputs, expected = case(name)
    assert_same(run_on_google(model, inputs), expected)


@needs_vulkan
def test_google_runtime_does_refuse_a_model_that_was_not_legalized():
    model, inputs, _ = case("broadcast_to_tile", legalize=False)
    with pytest.raises(RuntimeError, match="not accelerated"):
        run_on_google(model, inputs)
