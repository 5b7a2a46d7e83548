"""`optimize` runs at every compile, so its work grows linearly and it copies no weights idly."""

import cProfile
import pstats

import numpy as np
import pytest
from support.random_graphs import module_of
from xdsl.context import Context
from xdsl.ir import Block

from tflgpu import dialects as d
from tflgpu.passes import OptimizePass


def layers(x, count):
    for index in range(count):
        x = yield d.PadOp(x, [0, 1, 1, 0], [0, 1, 1, 0])
        x = yield d.Conv2DOp(x, (yield d.ConstantOp(np.full((4, 3, 3, 4), index + 1), np.float32)))
        x = yield d.MulOp(x, (yield d.ConstantOp(0.5, np.float32)))


def pads_before_one_pool(x, count):
    for _ in range(count):
        x = yield d.PadOp(x, [0, 1, 0, 0], [0, 0, 0, 0])
    yield d.MaxPool2DOp(x, [2, 2])


def one_reshape_sinking_far(x, count):
    x = yield d.ReshapeOp((yield d.SoftmaxOp(x)), [64])
    for _ in range(count):
        x = yield d.TanhOp(x)


def equal_chains(x, count):
    y = x
    for _ in range(count):
        x, y = (yield d.TanhOp(x)), (yield d.TanhOp(y))
    yield d.AddOp(x, y)


def dead_groups(x, count):
    dead = x
    for _ in range(count):
        dead = yield d.FusedOp([d.MulOp(dead, dead)])
    yield d.ReluOp(x)


def build(ops, count):
    """`ops` yields each op and gets its result back. The last one is returned."""
    block = Block(arg_types=[d.tensor_type((1, 4, 4, 4))])
    generator, result = ops(block.args[0], count), None
    while True:
        try:
            op = generator.send(result)
        except StopIteration:
            return module_of(block, [result])
        block.add_op(op)
        result = op.result


def calls_to_optimize(module):
    """Function calls are a measure of work that a busy machine does not disturb."""
    with cProfile.Profile() as profile:
        OptimizePass().apply(Context(), module)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "ops", [layers, pads_before_one_pool, one_reshape_sinking_far, equal_chains, dead_groups]
)
def test_work_grows_linearly(ops):
    small, large = (calls_to_optimize(build(ops, count)) for count in (20, 200))
    assert 3 * small < large < 11 * small


def test_reshaped_weights_share_their_bytes():
    block = Block(arg_types=[d.tensor_type((1, 1, 1, 8))])
    weights = d.ConstantOp(np.arange(24), np.float32)
    shaped = d.ReshapeOp(weights.result, (3, 1, 1, 8))
    convolution = d.Conv2DOp(block.args[0], shaped.result)
    block.add_ops([weights, shaped, convolution])
    OptimizePass().apply(Context(), module_of(block, convolution.results))
    matrix, layer, _ = block.ops
    assert isinstance(layer, d.FullyConnectedOp)
    assert np.shares_memory(matrix.array, weights.array)
