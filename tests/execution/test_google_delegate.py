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
from support import hybrid_models
from support.round_trip import operators, written
from support.tflite_builder import Graph, build, op, result
from support.tflite_runners import assert_same, run_litert
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import load_module
from tflgpu.passes import AvoidDelegateFaultsPass, ExpandForDelegatePass, LegalizeForDelegatePass
from tflgpu.passes.remarks import collect_remarks
from tflgpu.tools.gpu_opt import main

INDICES = {"out": result(np.int32), "output_type": 2}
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


def legalized(model, tmp_path):
    (tmp_path / "in.tflite").write_bytes(model)
    paths = [str(tmp_path / "in.tflite"), "-o", str(tmp_path / "out.tflite")]
    assert main(["--legalize-for-delegate", "--remarks", *paths]) == 0
    return (tmp_path / "out.tflite").read_bytes()


@pytest.mark.parametrize("name", hybrid_models.HYBRIDS)
def test_ops_that_tflgpu_refuses_are_copied_and_named(name, tmp_path, capsys):
    model, inputs, _, on_cpu = hybrid_models.HYBRIDS[name]()
    assert_same(run_litert(legalized(model, tmp_path), inputs), run_litert(model, inputs))
    named = re.findall(r"\((\w+), tensor 't\d+'\) stays on the CPU", capsys.readouterr().err)
    assert named == on_cpu


def test_the_parts_between_them_are_rewritten_and_old_weights_go(tmp_path):
    data = hybrid_models.data
    wide = op("BROADCAST_TO", data.floats(1, 64), [2, 64], out=result(shape=(2, 64)))
    first = op("FULLY_CONNECTED", wide, data.weights(64, 64), out=result(shape=(2, 64)))
    graph = Graph(op("ARG_MIN", hybrid_models.through_doubles(first), 1, **INDICES))
    again = legalized(model := build(graph), tmp_path)
    assert operators(again) == ["TILE", "FULLY_CONNECTED", "CAST", "CAST", "NEG", "ARG_MAX"]
    assert len(again) < 1.1 * len(model)
    assert_same(run_litert(again, graph.values), run_litert(model, graph.values))


def test_a_recurrent_op_is_copied_even_if_nothing_else_is_left(tmp_path):
    model, inputs = hybrid_models.recurrent()
    again = legalized(model, tmp_path)
    assert operators(again) == ["RNN"]
    assert_same(run_litert(again, inputs), run_litert(model, inputs))


def test_their_signatures_and_variables_stay(tmp_path):
    interpreter = Interpreter(model_content=legalized(hybrid_models.counter(True), tmp_path))
    for _ in range(2):
        interpreter.get_signature_runner("add")(x0=np.float32([1, 2]))
    found = interpreter.get_signature_runner("read")(x0=np.float32([3, 3]))
    np.testing.assert_array_equal(found["y0"], [6, 12])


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
