"""`gpu_delegate` under LiteRT's own interpreter, beside that interpreter alone."""

import subprocess
import sys

import numpy as np
import pytest
from flatbuffers import flexbuffers
from support import hybrid_models as models
from support.hybrid_models import call, interpreter_for, nodes_of
from support.tflite_builder import Graph, build, given, op, result
from support.tflite_runners import assert_same

from tflgpu.api import DeviceError, UnsupportedModelError, compile_model, gpu_delegate
from tflgpu.api.delegate import delegate as delegate_module

data = models.data


@pytest.mark.parametrize("name", models.HYBRIDS)
def test_the_rest_runs_on_the_cpu(name):
    model, inputs, parts, on_cpu = models.HYBRIDS[name]()
    delegate = gpu_delegate(model, min_flops=0)
    ours = interpreter_for(model, delegate)
    assert_same(call(ours, inputs), call(interpreter_for(model), inputs))
    assert nodes_of(ours) == len(delegate.report.parts) == parts
    assert [each.code for each in delegate.report.on_cpu] == on_cpu


def test_a_small_part_stays_and_the_report_says_why():
    model, *_ = models.doubles_in_the_middle()
    lines = str(gpu_delegate(model).report).splitlines()
    assert lines[0] == "tflgpu takes 1 of 4 ops, in 1 part"
    assert "op 1 (CAST, tensor 't3') stays on the CPU: tensor 't3' has the element type" in lines[1]
    assert "too little work" in lines[3]


def test_a_refusal_points_to_the_delegate():
    with pytest.raises(UnsupportedModelError, match="gpu_delegate"):
        compile_model(models.where()[0])


def test_resizing_also_from_a_size_that_no_window_fits():
    """The larger result is lent to LiteRT, and the smaller is copied."""
    x = given(data.weights(1, 1, 1, 2), shape_signature=[1, -1, -1, 2])
    model = build(op("CONV_2D", x, data.weights(4, 3, 3, 2), data.weights(4), **models.VALID))
    ours, theirs = interpreter_for(model, gpu_delegate(model)), interpreter_for(model)
    for size in (100, 5, 100, 100):
        inputs = [data.weights(1, size, size, 2)]
        assert_same(call(ours, inputs), call(theirs, inputs))
    assert nodes_of(ours) == 1
    with pytest.raises(RuntimeError, match=r"tflgpu: .*CONV_2D"):
        call(ours, [data.weights(1, 2, 2, 2)])


def test_litert_resets_a_recurrent_layer():
    model, inputs = models.recurrent()
    ours, theirs = interpreter_for(model, gpu_delegate(model)), interpreter_for(model)
    found = []
    for interpreter in (ours, theirs):
        found.append(call(interpreter, inputs) + call(interpreter, inputs))
        interpreter.reset_all_variables()
        found[-1] += call(interpreter, inputs)
    assert_same(*found)
    assert nodes_of(ours) == 1 and not np.allclose(found[0][0], found[0][1])


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_signatures_share_their_variables_and_interpreters_do_not(is_hybrid):
    model = models.counter(is_hybrid)
    delegate = gpu_delegate(model)
    step = np.float32([1, 2])
    for _ in range(2):
        interpreter = interpreter_for(model, delegate)
        add, read = map(interpreter.get_signature_runner, ["add", "read"])
        add(x0=step)
        add(x0=step)
        np.testing.assert_array_equal(read(x0=np.float32([3, 3]))["y0"], [6, 12])
    on_cpu = {each.code for each in delegate.report.on_cpu}
    assert ("ASSIGN_VARIABLE" in on_cpu) == is_hybrid


def test_a_basic_lstm_still_leaves_its_state_in_its_inputs():
    states = data.floats(1, 4), data.floats(1, 4)
    inputs = op("NEG", data.floats(1, 3), out=result(shape=(1, 3))), states[0], data.weights(16, 7)
    options = {"out": [result()] * 4, "kernel_type": 1, "fused_activation_function": 4}
    graph = Graph(op("LSTM", *inputs, data.weights(16), states[1], **options)[0])
    model = build(graph)
    found = []
    for interpreter in (interpreter_for(model, gpu_delegate(model)), interpreter_for(model)):
        call(interpreter, graph.values)
        found.append(
            [interpreter.get_tensor(x["index"]) for x in interpreter.get_input_details()[1:]]
        )
    assert_same(*found)


def test_a_detection_whose_outputs_are_declared_as_bytes_is_recognised():
    settings = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 1}
    settings |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.5}
    settings |= dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 1.0)
    inputs = data.floats(1, 3, 4), data.positives(1, 3, 1), data.weights(3, 4, low=0.1)
    options = {"out": [result(np.uint8)] * 4, "custom_options": bytes(flexbuffers.Dumps(settings))}
    model = build(op("TFLite_Detection_PostProcess", *inputs, **options))
    assert nodes_of(interpreter_for(model, gpu_delegate(model))) == 1


WEIGHTS = data.weights(4, 4)
OTHERS = {
    "weights": lambda x: op("FULLY_CONNECTED", x, WEIGHTS + 1),
    "options": lambda x: op("FULLY_CONNECTED", x, WEIGHTS, fused_activation_function=1),
    "op": lambda x: op("BATCH_MATMUL", x, WEIGHTS),
    "fewer tensors": lambda x: op("NEG", x),
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_model_runs_on_the_cpu(name):
    x = data.floats(8, 4)
    delegate, other = gpu_delegate(build(op("FULLY_CONNECTED", x, WEIGHTS))), build(OTHERS[name](x))
    with pytest.warns(RuntimeWarning, match="another model"):
        interpreter = interpreter_for(other, delegate)
    assert_same(call(interpreter, [x.value]), call(interpreter_for(other), [x.value]))
    assert nodes_of(interpreter) == 0


def test_without_a_device_the_model_runs_on_the_cpu(monkeypatch):
    def no_device(_wanted):
        raise DeviceError("no OpenCL here")

    monkeypatch.setattr(delegate_module, "select_device", no_device)
    model = build(op("NEG", x := data.floats(4), out=result(shape=(4,))))
    with pytest.warns(RuntimeWarning, match="no OpenCL here"):
        interpreter = interpreter_for(model, gpu_delegate(model))
    assert_same(call(interpreter, [x.value]), [-x.value])
    with pytest.raises(DeviceError):
        gpu_delegate(model, device=0)


@pytest.mark.slow
def test_a_view_of_a_result_may_outlive_the_delegate_and_python_still_exits(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(build(op("NEG", data.floats(200, 200))))
    script = f"""
import gc
from ai_edge_litert.interpreter import Interpreter
from tflgpu.api import gpu_delegate
interpreter = Interpreter({str(path)!r}, experimental_delegates=[gpu_delegate({str(path)!r})])
interpreter.allocate_tensors()
interpreter.tensor(0)()[...] = 2
interpreter.invoke()
view = interpreter.tensor(1)()
del interpreter
gc.collect()
print(view.sum())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "-80000.0\n" and "Exception" not in done.stderr
