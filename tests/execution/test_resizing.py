"""A new input shape uses the weights and the kernels that the device already has."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter as TheirInterpreter
from support.tflite_builder import SAME, build, given, op
from support.tflite_data import Data

from tflgpu.api import Interpreter, litert, load_module
from tflgpu.api.stages import configure, lower
from tflgpu.dialects import Choice, KernelAttr, main_function
from tflgpu.lowering import CompilePass
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.selection.layouts import PACKED_BY, Layout, keep_layouts
from tflgpu.lowering.selection.site import chosen_kernel, launched_sites
from tflgpu.runtime.compiling import building
from tflgpu.runtime.execution import loading

data = Data(seed=0)
WINDOW = {"stride_h": 1, "stride_w": 1, "padding": SAME}


def convolution(size=2, depth=16, window=(3, 3)):
    image = given(data.weights(1, size, size, depth), shape_signature=[1, -1, -1, depth])
    return op("CONV_2D", image, data.weights(128, *window, depth), data.weights(128), **WINDOW)


def deep_layer():
    """With a window that keeps it one kernel, where Winograd would make three."""
    return build(convolution(depth=64, window=(2, 4)))


def transformer_layer():
    tokens = given(data.weights(1, 1, 64), shape_signature=[1, -1, 64])
    mixed = op("FULLY_CONNECTED", tokens, data.weights(128, 64) / 64, None, keep_num_dims=True)
    scores = op("SOFTMAX", op("BATCH_MATMUL", mixed, mixed, adj_y=True), beta=1.0)
    return op("BATCH_MATMUL", scores, mixed)


def through_interpreter(content, kind=Interpreter):
    interpreter = kind(model_content=content)
    (source,), (sink,) = interpreter.get_input_details(), interpreter.get_output_details()

    def run(x):
        interpreter.resize_tensor_input(source["index"], x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(source["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(sink["index"]).ravel()

    return run


def through_compiled_model(content):
    model = litert.CompiledModel.from_buffer(content)

    def run(x):
        model.resize_input_tensor(0, x.shape)
        inputs, (output,) = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(x)
        model.run_by_index(0, inputs, [output])
        return output.read(np.prod(output.get_tensor_details()["shape"]), np.float32)

    return run


@pytest.fixture
def uploads(monkeypatch):
    """The sizes of the constants that have been put on the device."""
    sizes, constant_buffer = [], loading.constant_buffer

    def record(device, memory, blob):
        if not blob.buffers:
            sizes.append(len(blob.data))
        return constant_buffer(device, memory, blob)

    monkeypatch.setattr(loading, "constant_buffer", record)
    return sizes


@pytest.mark.parametrize("through", [through_interpreter, through_compiled_model])
@pytest.mark.parametrize(
    "graph, shapes",
    [
        (convolution, [(1, 1, 1, 16), (1, 6, 6, 16)]),
        (transformer_layer, [(1, 1, 64), (1, 12, 64)]),
    ],
)
def test_a_resize_uploads_no_weights(through, graph, shapes, uploads):
    content = build(graph())
    run, expected = through(content), through_interpreter(content, TheirInterpreter)
    first, second = (data.weights(*shape) for shape in shapes)
    run(first)
    assert sum(uploads) >= 128 * 64 * 4
    uploads.clear()
    np.testing.assert_allclose(run(second), expected(second), rtol=1e-4, atol=1e-4)
    assert uploads == []


def test_a_resize_builds_and_loads_only_the_kernels_that_changed(monkeypatch):
    rows = given(data.weights(2, 7), shape_signature=[-1, 7])
    run = through_compiled_model(build(op("SOFTMAX", op("SUM", rows, 0), beta=0.75)))
    fetched, from_binary = [], building._from_binary

    def record(device, kernel, binary):
        fetched.append(kernel.entry)
        return from_binary(device, kernel, binary)

    # Every kernel that is not in use is looked for among the binaries before it is built.
    monkeypatch.setattr(building, "_from_binary", record)
    run(data.weights(2, 7))
    run(data.weights(3, 7))
    assert [entry.split("_")[0] for entry in fetched] == ["reduce", "softmax", "reduce"]


def configured(content, shape, compiler):
    module = load_module(content, [shape])
    configure(module, compiler)
    (site,) = launched_sites(main_function(module), compiler.resolve(module))
    return module, site


def weights_of(module, compiler):
    return max(lower(module, compiler).data, key=lambda blob: len(blob.data))


@pytest.mark.parametrize(
    "target, precision, small, large",
    [
        ("cpu", "f32", 1, 12),
        ("mali", "f16", 4, 40),
        ("adreno", "f32", 4, 40),
        ("nvidia", "f32", 60, 72),
        ("nvidia", "f16", 60, 72),
    ],
)
def test_a_layer_keeps_a_layout_that_the_rules_would_change(target, precision, small, large):
    content, compiler = deep_layer(), CompilePass(target, precision)
    before, earlier = configured(content, (1, small, small, 64), compiler)
    alone, _ = configured(content, (1, large, large, 64), compiler)
    beside, site = configured(content, (1, large, large, 64), compiler)
    program = lower(before.clone(), compiler)
    layout = Layout.of(program.dispatches[0].tensors, chosen_kernel(earlier.op))
    keep_layouts(main_function(beside), site.target, [layout])
    assert weights_of(beside, compiler) is weights_of(before, compiler)
    assert weights_of(alone, compiler) not in program.data


def test_a_layout_that_would_be_much_slower_is_not_kept():
    content, compiler = deep_layer(), CompilePass("nvidia")
    before, earlier = configured(content, (1, 1, 1, 64), compiler)
    choice = chosen_kernel(earlier.op)
    layout = Layout.of(lower(before, compiler).dispatches[0].tensors, choice)
    module, site = configured(content, (1, 200, 200, 64), compiler)
    own = chosen_kernel(site.op)
    keep_layouts(main_function(module), site.target, [layout])
    assert chosen_kernel(site.op) == own != choice


@pytest.mark.parametrize("name", ["conv_cpu", "conv_direct", "product_fma", "product_mma"])
def test_no_other_tile_size_changes_the_packing(name):
    kernel = KERNELS[name]
    compiler = CompilePass("nvidia", "f16", ptx=True)
    module, site = configured(deep_layer(), (1, 8, 8, 64), compiler)
    defaults = dict(kernel.defaults(site))
    if "pieces" in defaults:
        # A sum then has an even number of steps, which the size `steps` can divide.
        defaults |= {"pieces": 4, "splits": 1, "steps": 1, "parts": 1}

    def packed(**changed):
        site.op.attributes["kernel"] = KernelAttr(Choice.of(name, **{**defaults, **changed}))
        return weights_of(module.clone(), compiler)

    usual = packed()
    for size in kernel.SIZES.keys() - PACKED_BY[name]:
        others = (n for n in kernel.SIZES[size] if n != defaults[size])
        fitting = next(n for n in others if not kernel.problem(site, {**defaults, size: n}))
        assert packed(**{size: fitting}) is usual, size
