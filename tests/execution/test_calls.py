"""Calling a compiled model: its arguments, its results, and use under load."""

import gc
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import DeviceError, InputError, compile_model
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.remote import RemoteExecutable


def two_layers(seed=0):
    g = Graph(seed)
    x, gate = g.input(2, 5, 7, 3), g.input(3)
    x.name_hint, gate.name_hint = "image", "gate"
    hidden = g.conv(x, 6, (3, 3), pads=(1, 1, 1, 1))
    return g.returning(g(d.MulOp, g.conv(g(d.ReluOp, hidden), 3), gate), g(d.MeanOp, x, [1, 2]))


@pytest.fixture(scope="module")
def graph():
    return two_layers()


@pytest.fixture(scope="module")
def model(graph):
    return compile_model(graph.module)


def bits(arrays):
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, gate: [x], r"takes 2 inputs \('image', 'gate'\), not 1"),
        (lambda x, gate: [x, gate, gate], "takes 2 inputs .*, not 3"),
        (lambda x, gate: [gate, x], r"input 0 \('image'\) .* \[2, 5, 7, 3\], not float32 \[3\]"),
        (lambda x, gate: [x.reshape(2, 7, 5, 3), gate], r"not float32 \[2, 7, 5, 3\]"),
        (lambda x, gate: [x, np.float64(gate)], r"input 1 \('gate'\) .* float32 .* not float64"),
        (lambda x, gate: [x, gate.astype(">f4")], "not >f4"),
        (lambda x, gate: [x, [1.0, 2.0, 3.0]], "not a list"),
        (lambda x, gate: [None, gate], "not a NoneType"),
    ],
)
def test_a_bad_argument_is_named(graph, model, change, message):
    with pytest.raises(InputError, match=message):
        model(*change(*graph.inputs))
    graph.assert_right(model(*graph.inputs))


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def strided(x):
    return np.repeat(x, 2, axis=-1)[..., ::2]


def reversed_in_memory(x):
    return x[::-1].copy()[::-1]


LAYOUTS = [np.asfortranarray, read_only, unaligned, strided, reversed_in_memory]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_in_memory(graph, model, layout):
    assert bits(model(*map(layout, graph.inputs))) == bits(model(*graph.inputs))


@pytest.mark.parametrize("elements", [10, 100_000, 400_000, 2_000_000])
def test_outputs_are_the_callers_own_on_every_route_of_transfer(elements):
    g = Graph()
    negate = compile_model(g.returning(g(d.NegOp, g.input(elements // 10, 10))).module)
    inputs = [g.inputs[0] + np.float32(i) for i in range(len(LAYOUTS))]
    kept = [negate(layout(x))[0][1:] for layout, x in zip(LAYOUTS, inputs, strict=True)]
    kept[0][...] = 0
    del negate
    gc.collect()
    for y, x in zip(kept[1:], inputs[1:], strict=True):
        np.testing.assert_array_equal(y, -x[1:])


def test_device_arrays_chain_two_models(graph, model):
    second = compile_model(two_layers(seed=1).module)
    x, gate = graph.inputs
    expected = second(model(x, gate)[0], gate)
    between, _ = model(cl.array.to_device(model.queue, x), gate, on_device=True)
    assert isinstance(between, cl.array.Array)
    model(x + 1, gate, on_device=True)
    assert bits(second(between, gate)) == bits(expected)
    graph.assert_right(model(x, gate))
    assert bits([between.get()]) == bits(model(x, gate)[:1])


def test_a_device_array_at_an_offset_on_another_queue(graph, model):
    x, gate = graph.inputs
    gates = cl.array.to_device(cl.CommandQueue(model.queue.context), np.stack([-gate, gate]))
    assert bits(model(x, gates[1])) == bits(model(x, gate))


def test_a_device_array_that_cannot_be_read_in_place_is_refused(graph, model):
    x, gate = graph.inputs
    foreign = cl.CommandQueue(cl.Context([model.queue.device]))
    for array in (cl.array.to_device(foreign, x), cl.array.to_device(model.queue, x.copy("F"))):
        with pytest.raises(InputError, match="'image' must be C-contiguous, and in model"):
            model(array, gate)


def test_a_repeated_output_on_the_device():
    g = Graph()
    y = g(d.NegOp, g.input(1, 10))
    outputs = compile_model(g.returning(y, y).module)(*g.inputs, on_device=True)
    g.assert_right([output.get() for output in outputs])


def test_eight_threads_each_get_their_own_answer(graph, model):
    x, gate = graph.inputs
    expected = [bits(model(x + i, gate)) for i in range(8)]

    def work(i):
        return [bits(model(x + i, gate)) for _ in range(100)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[answer] * 100 for answer in expected]


def test_fifty_models_compiled_by_several_threads_live_together():
    graphs = [two_layers(seed) for seed in range(50)]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(compile_model, [g.module for g in graphs]))
    for g, model in zip(graphs, models, strict=True):
        g.assert_right(model(*g.inputs))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ten_thousand_calls_give_the_same_bits_in_flat_memory(graph, model):
    expected = bits(model(*graph.inputs))

    def call(times):
        for i in range(times):
            outputs = model(*graph.inputs, on_device=i % 10 == 0)
            assert bits(y.get() if i % 10 == 0 else y for y in outputs) == expected

    call(1000)
    before = resident_bytes()
    call(10_000)
    assert resident_bytes() - before < 1 << 20


def test_pickling(graph, model):
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.inputs, copy.outputs, copy.device) == (model.inputs, model.outputs, model.device)
    assert bits(copy(*graph.inputs)) == bits(model(*graph.inputs))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(graph, model, method):
    x, gate = graph.inputs
    jobs = [(x + i, gate) for i in range(3)]
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.starmap_async(model, jobs, chunksize=3).get(timeout=120)
    assert list(map(bits, found)) == [bits(model(*job)) for job in jobs]


def test_a_forked_child_uses_the_model_that_it_inherits_but_cannot_compile(graph, model):
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def child():
        with pytest.raises(DeviceError, match="does not survive a fork"):
            compile_model(graph.module)
        results.put(bits(model(*graph.inputs)))

    process = context.Process(target=child, daemon=True)
    process.start()
    assert results.get(timeout=120) == bits(model(*graph.inputs))
    process.join()


def test_an_interrupted_remote_call_does_not_answer_the_next(graph, monkeypatch):
    def interrupt(_file):
        raise KeyboardInterrupt

    remote = RemoteExecutable(graph.program(), None)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pickle, "load", interrupt)
        remote([x + 1 for x in graph.inputs], on_device=False)
    graph.assert_right(remote(graph.inputs, on_device=False))


def test_a_driver_that_aligns_sub_buffers_to_pages(monkeypatch):
    g = Graph()
    x = g.stored(g.input(2, 5, 7, 3))
    for _ in range(4):
        x = g(d.AddOp, x, g.stored(g.stored(x)), kernel=d.Choice("map"))
        x = g(d.SubOp, x, g.stored(x), kernel=d.Choice("map"))
        g.returning(x)
    offsets, cut = [], cl.Buffer.get_sub_region

    def record(buffer, offset, size):
        offsets.append(offset)
        return cut(buffer, offset, size)

    monkeypatch.setattr(cl.Buffer, "get_sub_region", record)
    monkeypatch.setattr(select_device(), "alignment", 4096)
    g.check()
    assert any(offsets) and not any(offset % 4096 for offset in offsets)


def test_the_host_step_of_a_detector():
    g = Graph()
    corners = g.rng.random((1, 30, 2), np.float32)
    boxes = g.given(np.concatenate([corners, corners + 0.3], axis=2))
    scores = g(d.NegOp, g.input(1, 30, 3))
    options = d.Suppression(5, 1, 0, 0.25, 0.5)
    g.returning(scores, *g(d.SuppressOp, boxes, scores, options).owner.results).check(exact=True)
