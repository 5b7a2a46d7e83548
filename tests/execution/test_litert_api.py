"""`tflgpu.api.litert`, side by side with the package that it stands in for."""

import dataclasses
import gc
import inspect
import weakref

import numpy as np
import pytest
from ai_edge_litert import compiled_model as theirs
from support.tflite_builder import Graph, build, constant, given, model_table, op, pack, result
from support.tflite_control import assign, handle, read, starting_as

from tflgpu.api import litert as ours
from tflgpu.api.litert import compiled_model
from tflgpu.runtime.execution import buffers, executable, transfers

F32 = np.float32
ON_GPU = ours.HardwareAccelerator.GPU


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=F32).reshape(shape)


def two_signatures():
    """Neither the signatures nor their tensors are in the order of their names."""
    rows, row = given(ramp(2, 3), shape_signature=[-1, 3]), given(ramp(1, 3))
    packed = given(np.zeros(4, np.int8), grid=(0.5, 1))
    first = [op("SUB", rows, row), op("NEG", row)]
    table = model_table(first, op("DEQUANTIZE", packed, out=result()), signatures=["sub", "real"])
    signature = table.signatureDefs[0]
    for entry, name in zip(signature.inputs + signature.outputs, "zayb", strict=True):
        entry.name = name
    signature.inputs.reverse()
    return pack(table)


SIGNED = two_signatures()
NEGATE = build(op("NEG", given(ramp(6))))


def contents(buffer):
    details = buffer.get_tensor_details()
    values = buffer.read(int(np.prod(details["shape"])), details["dtype"])
    return details, values.tolist()


def ready(api, content=SIGNED):
    model = api.CompiledModel.from_buffer(content)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for count, buffer in enumerate(inputs, 1):
        buffer.write(ramp(*buffer.get_tensor_details()["shape"]) * count + 1)
    return model, inputs, outputs


def aligned(values):
    """LiteRT works on a copy of an array that is not aligned to 64 bytes."""
    whole = np.zeros(len(values) + 16, F32)
    start = -whole.ctypes.data % 64 // 4
    whole[start : start + len(values)] = values
    return whole[start : start + len(values)]


def describes(api):
    for content in (SIGNED, NEGATE):
        model = api.CompiledModel.from_buffer(content)
        yield model.get_num_signatures(), model.is_fully_accelerated()
        yield model.get_signature_index("none"), model.get_signature_index("")
        for key, names in model.get_signature_list().items():
            index = model.get_signature_index(key)
            yield key, names, index, model.get_signature_by_index(index)
            yield list(model.get_input_tensor_details(key).items())
            yield list(model.get_output_tensor_details(key).items())
            yield model.get_input_buffer_requirements(0, index)["buffer_size"]
            yield model.get_output_buffer_requirements(0, index)["buffer_size"]


def runs_by_index_and_by_name(api):
    model, inputs, outputs = ready(api)
    model.run_by_index(0, inputs, outputs)
    yield [contents(buffer) for buffer in inputs + outputs]
    inputs[0].write(ramp(2, 3) * 7)
    model.run_by_name("sub", {"z": inputs[0], "other": inputs[0]}, dict(zip("yb", outputs)))  # noqa: B905
    yield [contents(buffer) for buffer in outputs]
    x = model.create_input_buffer_by_name("real", "x0")
    y = model.create_output_buffer_by_name("real", "y0")
    x.write(np.array([-128, 0, 1, 127], np.int8))
    model.run_by_name("real", {"x0": x}, {"y0": y})
    model.close()
    yield contents(y)


def copies_bytes(api):
    _, (buffer, _), _ = ready(api)
    buffer.write(ramp(3, 2).T)
    yield contents(buffer)
    buffer.write(np.array([1 << 30], np.int32))
    yield contents(buffer), buffer.read(5, np.uint8).tolist(), buffer.read(0, F32).tolist()
    yield buffer.read((2, 2), F32).tolist()


def resizes(api):
    model, small, small_outputs = ready(api)
    model.resize_input_tensor_by_name("sub", "z", [5, 3])
    yield model.get_input_tensor_details("sub"), model.get_output_tensor_details("sub")
    large, outputs = model.create_input_buffer_by_name("sub", "z"), model.create_output_buffers(0)
    large.write(ramp(5, 3))
    for inputs, results in [([large, small[1]], outputs), (small, small_outputs), (small, outputs)]:
        model.run_by_index(0, inputs, results)
        yield contents(results[0]), model.get_output_tensor_details("sub")
    model.resize_input_tensor(1, [2, 3], strict=False)
    yield model.get_output_tensor_details("sub")


def shares_host_memory(api):
    model, x, y = api.CompiledModel.from_buffer(NEGATE), aligned(ramp(6)), aligned(ramp(9))
    source, sink = map(api.TensorBuffer.create_from_host_memory, (x, y))
    for _ in range(2):
        x += 3
        model.run_by_index(0, [source], [sink])
        yield y.tolist(), contents(sink)
    source.write(ramp(2))
    model.run_by_index(0, [source], [source])
    yield x.tolist()


def takes_options(api):
    options = api.Options.create()
    options.cpu_options.num_threads = 2
    options.gpu_options.enforce_f32 = True
    with api.Environment.create(compiler_cache_dir="") as environment:
        model = api.CompiledModel.from_buffer(NEGATE, environment=environment, options=options)
        yield model.environment is environment, model.get_signature_list()
    for kind in (api.CpuOptions, api.GpuOptions, api.EnvironmentOptions):
        yield list(dataclasses.asdict(kind()).items())
    for kind in (api.HardwareAccelerator, api.CpuKernelMode):
        yield {name: int(value) for name, value in kind.__members__.items()}


@pytest.mark.parametrize(
    "script",
    [
        describes,
        runs_by_index_and_by_name,
        copies_bytes,
        resizes,
        shares_host_memory,
        takes_options,
    ],
)
def test_a_script_sees_the_same(script):
    assert list(script(ours)) == list(script(theirs))


@pytest.mark.parametrize("name", ["CompiledModel", "TensorBuffer", "Options", "Environment"])
def test_every_method_has_the_same_parameters(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.kind != p.VAR_KEYWORD]

    for method, function in inspect.getmembers(getattr(theirs, name), inspect.isroutine):
        if not method.startswith("_"):
            assert parameters(getattr(getattr(ours, name), method)) == parameters(function), method


def destroyed(buffer):
    buffer.destroy()
    return buffer


def closed(thing):
    thing.close()
    return thing


def host(api, array):
    return api.TensorBuffer.create_from_host_memory(array)


def load(api, *arguments, **keywords):
    return api.CompiledModel.from_buffer(NEGATE, *arguments, **keywords)


MISTAKES = [
    ("No such file", lambda api, m, x, y: api.CompiledModel.from_file("missing.tflite")),
    ("TFLite|tflite", lambda api, m, x, y: api.CompiledModel.from_buffer(b"junk" * 20)),
    ("either", lambda api, m, x, y: load(api, api.HardwareAccelerator.CPU, None, api.Options())),
    ("GPU or the CPU", lambda api, m, x, y: load(api, api.HardwareAccelerator(0))),
    ("closed", lambda api, m, x, y: load(api, environment=closed(api.Environment.create()))),
    ("either", lambda api, m, x, y: api.Environment.create("a", runtime_path="b")),
    ("none of the signatures", lambda api, m, x, y: m.get_input_tensor_details("none")),
    ("none of the signatures", lambda api, m, x, y: m.run_by_name("none", {}, {})),
    ("none of the inputs", lambda api, m, x, y: m.create_input_buffer_by_name("sub", "y")),
    ("no signature 2", lambda api, m, x, y: m.create_output_buffers(2)),
    ("no signature 2", lambda api, m, x, y: m.run_by_index(2, x, y)),
    ("no input 2", lambda api, m, x, y: m.get_input_buffer_requirements(2)),
    ("1 buffers for the inputs", lambda api, m, x, y: m.run_by_index(0, x[:1], y)),
    ("4 buffers for the outputs", lambda api, m, x, y: m.run_by_index(0, x, y + y)),
    (
        "'b'. have no",
        lambda api, m, x, y: m.run_by_name("sub", {"z": x[0], "a": x[1]}, {"y": y[0]}),
    ),
    ("'y'.* has 24 bytes", lambda api, m, x, y: m.run_by_index(0, x, y[::-1])),
    ("can't become", lambda api, m, x, y: m.run_by_index(0, [x[0], x[0]], y)),
    ("destroyed", lambda api, m, x, y: m.run_by_index(0, x, [y[0], destroyed(y[1])])),
    ("can't become", lambda api, m, x, y: m.resize_input_tensor(0, [2, 4])),
    ("can't become", lambda api, m, x, y: m.resize_input_tensor(0, [2, 3, 1])),
    ("no shape", lambda api, m, x, y: m.resize_input_tensor(0, [-1, 3])),
    ("no shape", lambda api, m, x, y: m.resize_input_tensor(0, [], strict=False)),
    ("no input 2", lambda api, m, x, y: m.resize_input_tensor(2, [2, 3])),
    ("none of the inputs", lambda api, m, x, y: m.resize_input_tensor_by_name("sub", "y", [1])),
    ("none of the sig", lambda api, m, x, y: m.resize_input_tensor_by_name("none", "z", [1])),
    (
        "SUB",
        lambda api, m, x, y: (
            m.resize_input_tensor(0, [2, 4], 0, False) or m.create_output_buffers(0)
        ),
    ),
    ("28 bytes", lambda api, m, x, y: x[0].write(ramp(7))),
    ("28 bytes", lambda api, m, x, y: x[0].read(7, F32)),
    ("float64", lambda api, m, x, y: x[0].write(np.ones(2))),
    ("float64", lambda api, m, x, y: x[0].read(2, float)),
    (">f4", lambda api, m, x, y: x[0].write(np.ones(2, ">f4"))),
    ("no NumPy type", lambda api, m, x, y: x[0].read(2, "real")),
    ("not a list", lambda api, m, x, y: x[0].write([1.0])),
    ("destroyed", lambda api, m, x, y: destroyed(x[0]).read(1, F32)),
    ("destroyed", lambda api, m, x, y: destroyed(x[0]).get_tensor_details()),
    ("contiguous", lambda api, m, x, y: host(api, ramp(2, 3).T)),
]


@pytest.mark.parametrize("cause, mistake", MISTAKES)
def test_a_mistake_raises_the_same_type(cause, mistake):
    with pytest.raises((ValueError, RuntimeError)) as expected:
        mistake(theirs, *ready(theirs))
    with pytest.raises(expected.type, match=cause):
        mistake(ours, *ready(ours))


def test_mistakes_that_litert_lets_pass_or_crashes_on_are_errors():
    model, x, y = ready(ours)
    with pytest.raises(RuntimeError, match="no signature -1"):
        model.get_signature_by_index(-1)
    with pytest.raises(RuntimeError, match=r"\['a'\] have no buffer"):
        model.run_by_name("sub", {"z": x[0]}, {"y": y[0], "b": y[1]})
    with pytest.raises(RuntimeError, match="buffer of int32"):
        model.run_by_index(0, [x[0], host(ours, np.ones(3, np.int32))], y)
    with pytest.raises(TypeError, match="not ndarray"):
        model.run_by_index(0, [ramp(2, 3), x[1]], y)
    with pytest.raises(RuntimeError, match="closed"):
        closed(model).run_by_index(0, x, y)


def test_a_run_writes_the_callers_buffers_and_moves_nothing(monkeypatch):
    model, (x,), (y,) = ready(ours, NEGATE)

    def fail(*_arguments, **_keywords):
        pytest.fail("a run copied or allocated a tensor")

    with monkeypatch.context() as patch:
        patch.setattr(transfers.Uploads, "__call__", fail)
        patch.setattr(transfers.Download, "__call__", fail)
        patch.setattr(buffers.DeviceBuffer, "_copy", fail)
        patch.setattr(executable, "DeviceArray", type("Unmade", (), {"__init__": fail}))
        patch.setattr(executable, "is_on_device", lambda value: not isinstance(value, np.ndarray))
        for source, sink in [(x, y), (y, x), (x, y)]:
            model.run_by_index(0, [source], [sink])
    assert np.array_equal(y.read(6, F32), -1 - ramp(6))


def test_a_buffer_may_be_an_input_and_an_output():
    x = given(ramp(40, 40))
    # Each element is read by another thread than writes it, and again by a later kernel.
    model, (buffer,), (_, sums) = ready(ours, build([op("TRANSPOSE", x, [1, 0]), op("SUM", x, 1)]))
    expected = ramp(40, 40) + 1
    for _ in range(3):
        model.run_by_index(0, [buffer], [buffer, sums])
        assert np.array_equal(sums.read(40, F32), expected.sum(1))
        expected = expected.T
        assert np.array_equal(buffer.read((40, 40), F32), expected)


def test_outputs_that_are_inputs_constants_or_each_other():
    x = given(ramp(6))
    negated = op("NEG", x)
    model, inputs, outputs = ready(ours, build([negated, x, negated, constant(ramp(2))]))
    model.run_by_index(0, inputs, outputs)
    values = ramp(6) + 1
    expected = [-values, values, -values, ramp(2)]
    assert [contents(buffer)[1] for buffer in outputs] == [each.tolist() for each in expected]


def test_signatures_share_variables_and_models_do_not():
    first, second = (starting_as(total=ramp(6)) for _ in range(2))
    added = op("ADD", read(handle("total"), (6,)), given(ramp(6)))
    add = Graph(added, effects=[first, assign(handle("total"), added)])
    show = Graph(op("NEG", read(handle("total"), (6,))), effects=[second])
    content = build(add, show, signatures=["add", "show"])
    for runs in (2, 1):
        model, inputs, outputs = ready(ours, content)
        for _ in range(runs):
            model.run_by_index(0, inputs, outputs)
        model.run_by_name("show", {}, {"y0": outputs[0]})
        assert np.array_equal(outputs[0].read(6, F32), -ramp(6) - runs * (ramp(6) + 1))


@pytest.mark.parametrize(
    "keywords, precision",
    [
        ({}, "f32"),
        ({"hardware_accel": ON_GPU | ours.HardwareAccelerator.CPU}, "f16"),
        ({"options": ours.Options(ON_GPU, gpu_options=ours.GpuOptions(enforce_f32=True))}, "f32"),
        ({"hardware_accel": ON_GPU, "precision": "f32"}, "f32"),
    ],
)
def test_the_options_choose_the_precision(keywords, precision, monkeypatch):
    compile_signature, asked = compiled_model.compile_signature, []

    def record(*arguments, precision, **rest):
        asked.append(precision)
        return compile_signature(*arguments, **rest)

    monkeypatch.setattr(compiled_model, "compile_signature", record)
    load(ours, **keywords)
    assert asked == [precision]


def test_a_run_that_is_repeated_in_floats_still_has_its_input():
    x = ramp(1, 2, 3, 8) * 2**12
    reverse = op("FULLY_CONNECTED", op("NEG", given(x)), np.eye(8, dtype=F32)[::-1], None)
    model = ours.CompiledModel.from_buffer(build(reverse), ON_GPU, target="generic")
    (buffer,) = model.create_input_buffers(0)
    buffer.write(x)
    with pytest.warns(RuntimeWarning, match="ran again"):
        model.run_by_index(0, [buffer], [buffer])
    assert np.array_equal(buffer.read(x.shape, F32), -x[..., ::-1])


def test_closing_releases_the_program(monkeypatch):
    compile_signature, made = compiled_model.compile_signature, weakref.WeakSet()

    def record(*arguments, **keywords):
        made.add(program := compile_signature(*arguments, **keywords))
        return program

    monkeypatch.setattr(compiled_model, "compile_signature", record)
    with load(ours) as model:
        model.run_by_index(0, model.create_input_buffers(0), model.create_output_buffers(0))
        assert len(made) == 1
    gc.collect()
    assert not made
