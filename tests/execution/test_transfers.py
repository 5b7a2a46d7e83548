"""The routes through pinned memory. Only tensors on a GPU take the large ones by themselves."""

import numpy as np
import pyopencl.array
import pytest
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import CompiledModel
from tflgpu.runtime.drivers import enqueue
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution import transfers


@pytest.fixture
def negate(monkeypatch):
    g = Graph()
    program = g.returning(g(d.NegOp, g.input(3, 7, 5))).program()
    monkeypatch.setattr(select_device(), "is_cpu", False)
    monkeypatch.setattr(transfers, "SMALL_INPUT_BYTES", 0)
    monkeypatch.setattr(transfers, "_LARGE", 0)
    monkeypatch.setattr(transfers, "_driver_share", lambda device, size: 0.2)
    monkeypatch.setattr(transfers, "_WORTH_LENDING", 0)
    return CompiledModel(program, None)


def test_every_piece_of_a_strided_input_arrives(negate):
    x = np.arange(105, dtype=np.float32).reshape(5, 7, 3).T
    np.testing.assert_array_equal(negate(x)[0], -x)


def test_lent_outputs_survive_later_calls(negate):
    inputs = [np.full((3, 7, 5), n, np.float32) for n in range(8)]
    kept = [negate(x)[0][1:] for x in inputs[:2]]
    for x in inputs[2:]:
        np.testing.assert_array_equal(negate(x)[0], -x)
    kept += [negate(x)[0][1:] for x in inputs[2:]]
    np.testing.assert_array_equal(kept, [-x[1:] for x in inputs])


def test_small_inputs_share_one_transfer_and_leave_those_on_the_device_alone(monkeypatch):
    writes = []
    write = enqueue.write
    monkeypatch.setattr(enqueue, "write", lambda *given: writes.append(given) or write(*given))
    g = Graph()
    program = g.returning(g(d.SubOp, g.input(3, 5), g.input(3, 5))).program()
    model = CompiledModel(program, None)
    assert len(writes) == 1
    a, b = g.inputs
    np.testing.assert_array_equal(model(a, b[::-1])[0], a - b[::-1])
    # An array with an offset is copied into the input's own place.
    rows = pyopencl.array.to_device(model.queue, np.concatenate([a, b]))
    np.testing.assert_array_equal(model(rows[3:], a)[0], b - a)
