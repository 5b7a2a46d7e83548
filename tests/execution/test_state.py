"""State, and updates in place: the device must match the reference over several calls."""

import pickle

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import CompiledModel
from tflgpu.api.model import executable_of
from tflgpu.dialects.tensors import Spec
from tflgpu.runtime.execution.state import State
from tflgpu.runtime.profiling.inspection import profile


def state(g, name, *shape, initial=None):
    return g(d.ReadStateOp, name, Spec(shape, np.dtype(np.float32)), initial)


def write(g, old, value):
    g.block.add_op(d.WriteStateOp(old, value))


def over_calls(g, calls=3):
    program, expected_state = g.program(), {}
    model = CompiledModel(program, None)
    for call in range(calls):
        inputs = [x + x.dtype.type(call) for x in g.inputs]
        expected = reference.run(g.module, inputs, state=expected_state)
        for found, wanted in zip(model(*inputs), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-6)
    return program


def counter():
    g = Graph()
    old = state(g, "total", 5, initial=np.arange(5))
    write(g, old, g(d.AddOp, old, g.given(np.ones(5, np.float32))))
    return g.returning(old)


def test_a_cache_is_updated_where_it_lies():
    g = Graph()
    cache = state(g, "cache", 4, 6)
    new = g(d.UpdateSliceOp, cache, g.input(1, 6), g.given(np.int32([2, 0])))
    write(g, cache, new)
    assert kernel_names(over_calls(g.returning(g(d.SumOp, new, [1])))) == ["update_slice", "reduce"]


def test_an_old_value_that_is_read_later_survives_the_update():
    g = Graph()
    cache = state(g, "cache", 4, 6)
    new = g(d.UpdateSliceOp, cache, g.input(2, 3), g.given(np.int32([-1, 2])))
    write(g, cache, new)
    over_calls(g.returning(g(d.SubOp, new, cache)), calls=4)


def test_an_update_leaves_an_input_and_a_returned_value_alone():
    g = Graph()
    x, starts = g.input(4, 6), g.given(np.int64([9, 1]))
    first = g(d.UpdateSliceOp, x, g.input(1, 2), starts)
    second = g(d.UpdateSliceOp, g(d.ReshapeOp, first, (6, 4)), g.input(2, 2), starts)
    g.returning(first, second, g(d.NegOp, x)).check(exact=True)


def test_states_can_trade_values():
    g = Graph()
    a, b = state(g, "a", 5, initial=np.arange(5)), state(g, "b", 5)
    write(g, a, b)
    write(g, b, a)
    over_calls(g.returning(g(d.AddOp, a, g.input(5)), b))


def test_a_state_that_is_no_longer_read_is_written_directly():
    g = Graph()
    old, x = state(g, "last", 5), g.input(5)
    y = g(d.SubOp, x, old)
    write(g, old, g(d.NegOp, x))
    assert len(over_calls(g.returning(y)).dispatches) == 2


def test_reset_pickling_and_profiling():
    g = counter()
    model = CompiledModel(g.program(), None)
    model(*g.inputs)
    profile(executable_of(model), g.inputs, 2)
    twin = pickle.loads(pickle.dumps(model))
    assert [each(*g.inputs)[0][0] for each in (model, twin, model)] == [1, 1, 2]
    for each in (model, twin):
        each.reset()
        np.testing.assert_array_equal(each(*g.inputs)[0], np.arange(5))


def test_programs_share_state_by_name_and_weights_by_content():
    g, shared = counter(), State()
    first, second = (CompiledModel(g.program(), None, shared) for _ in range(2))
    assert [each(*g.inputs)[0][0] for each in (first, second, first)] == [0, 1, 2]
    layer = Graph()
    layer.returning(layer.dense(layer.input(1, 8), 8))
    models = [executable_of(CompiledModel(layer.program(), None)) for _ in range(2)]
    (index,) = [i for i, m in enumerate(models[0].program.memories) if m.kind == "data"]
    assert models[0].memories[index] is models[1].memories[index]


@pytest.mark.parametrize("steps", [3, 12])
def test_equal_steps_share_their_kernels(steps):
    g = Graph()
    x, h, outputs = g.input(steps, 8), g.input(1, 8), []
    weights = g.constant(g.random((8, 8)) / 4)
    for step in range(steps):
        row = g(d.SliceOp, x, [step, 0], [1, 8])
        outputs.append(h := g(d.TanhOp, g(d.AddOp, g(d.FullyConnectedOp, h, weights), row)))
    assert len(g.returning(g(d.ConcatOp, outputs, 0)).check().kernels) <= 3


def test_any_byte_but_zero_is_true():
    g = Graph()
    flags = g.given(np.uint8([0, 1, 255, 2, 128]).view(bool))
    (cast, negated) = g.returning(g(d.CastOp, flags, np.float32), g(d.LogicalNotOp, flags)).run()
    assert (cast.tolist(), negated.view(np.uint8).tolist()) == ([0, 1, 1, 1, 1], [1, 0, 0, 0, 0])
