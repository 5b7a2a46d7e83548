"""The routes through pinned memory, which only large tensors on a GPU take by themselves."""

import numpy as np
import pytest
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import CompiledModel
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution import transfers


@pytest.fixture
def negate(monkeypatch):
    g = Graph()
    program = g.returning(g(d.NegOp, g.input(3, 7, 5))).program()
    monkeypatch.setattr(select_device(), "is_cpu", False)
    monkeypatch.setattr(transfers, "_LARGE", 0)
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
