"""Graph patterns that other GPU runtimes have been reported to get wrong."""

import numpy as np
import pytest
from support.tflite_builder import SAME, VALID, Graph, build, constant, op, result
from support.tflite_data import Data
from support.tflite_runners import assert_same, run_device, run_litert, run_reference

data = Data(seed=2)
floats, weights = data.floats, data.weights


def conv(x, filters, stride=1):
    bias = weights(filters.shape[0])
    return op("CONV_2D", x, filters, bias, stride_h=stride, stride_w=stride, padding=SAME)


def padded_pool(name, x, stride):
    padded = op("PAD", x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    window = {"filter_height": 3, "filter_width": 3, "stride_h": stride, "stride_w": stride}
    return op(name, padded, padding=VALID, **window)


def free_size():
    x = floats(2, 11, 7, 3)
    x.fields = {"shape": [1, 1, 1, 3], "shape_signature": [-1, -1, -1, 3]}
    return conv(conv(x, weights(6, 3, 3, 3)), weights(5, 3, 3, 6), stride=2)


def masked_attention():
    scores = op("BATCH_MATMUL", floats(1, 3, 6, 10), floats(1, 3, 6, 10), adj_y=True)
    mask = np.triu(np.full((1, 1, 6, 6), -np.inf, np.float32), 1)
    return op("SOFTMAX", op("ADD", op("MUL", scores, 0.3), mask), beta=1.0)


def adjoints():
    a, b = floats(1, 2, 5, 5), floats(1, 2, 5, 5)
    return [op("BATCH_MATMUL", a, b, adj_x=x, adj_y=y) for x, y in [(1, 0), (0, 1), (1, 1)]]


def output_also_consumed():
    total = op("ADD", floats(1, 3, 5, 6), floats(1, 3, 5, 6))
    return [op("SUM", total, [0, 1, 2, 3]), total]


def sum_past_half_range():
    return op("MUL", op("SUM", floats(1, 50, 40, 5, low=40, high=60), [1, 2]), 1 / 2000)


narrow = floats(1, 9, 1)
PATTERNS = {
    "transpose_conv_same_odd_height": op(
        "TRANSPOSE_CONV",
        *([1, 14, 5, 6], weights(6, 5, 3, 9), floats(1, 7, 5, 9)),
        stride_h=2,
        stride_w=1,
        padding=SAME,
    ),
    "div_then_conv_3_channels": conv(
        op("DIV", floats(1, 6, 7, 3), data.positives(1, 6, 7, 3)), weights(5, 3, 3, 3)
    ),
    "conv_runtime_filter": conv(floats(1, 5, 6, 4), floats(7, 3, 3, 4)),
    "conv_3x3_non_square": conv(floats(1, 18, 13, 20), weights(20, 3, 3, 20)),
    "conv_dynamic_size": free_size(),
    "pad_then_max_pool": padded_pool("MAX_POOL_2D", floats(2, 7, 10, 3, high=-1), 3),
    "pad_then_average_pool": padded_pool("AVERAGE_POOL_2D", floats(2, 5, 6, 3), 1),
    "mul_left_broadcast": [op("MUL", narrow, floats(1, 9, 3)), op("MUL", narrow, weights(3))],
    "mul_rank_3_by_rank_4": op("MUL", floats(3, 2, 1), floats(1, 3, 2, 1)),
    "broadcast_to_rank_4": op("BROADCAST_TO", floats(1, 3, 1, 10), [1, 3, 7, 10]),
    "masked_attention": masked_attention(),
    "batch_matmul_adjoint": adjoints(),
    "fully_connected_rank_3": op(
        "FULLY_CONNECTED", floats(1, 7, 18), weights(5, 18), weights(5), keep_num_dims=True
    ),
    "output_also_consumed": output_also_consumed(),
    "sum_overflows_fp16": sum_past_half_range(),
    "mean_rank_3": op("MEAN", floats(1, 9, 14), [1, 2], keep_dims=False),
    "strided_slice_to_scalar": op(
        "STRIDED_SLICE", floats(1, 3), [0, 2], [1, 3], [1, 1], shrink_axis_mask=3
    ),
}
both = pytest.mark.parametrize("run", [run_reference, run_device])


@both
@pytest.mark.parametrize("name", PATTERNS)
def test_pattern_matches_litert(name, run):
    graph = Graph(PATTERNS[name])
    model = build(graph)
    assert_same(run(model, graph.values), run_litert(model, graph.values))


@both
def test_int8_weight_dense_residual_runs_on_the_dequantised_weights(run):
    x, stored = floats(1, 7, 12), data.int8_weights(12, 12, axis=0)
    real = constant(stored.value * stored.grid[0][:, None])
    hybrid, plain = (
        build(op("ADD", x, op("FULLY_CONNECTED", x, w, keep_num_dims=True))) for w in (stored, real)
    )
    assert_same(run(hybrid, [x.value]), run_litert(plain, [x.value]))


def loud(*shape):
    return op("FULLY_CONNECTED", floats(*shape, low=0, high=500), weights(shape[-1], shape[-1]))


SPECTRUM = op("RFFT2D", floats(2, 1, 64, low=0, high=100), [1, 64], out=result(np.complex64))
PAST_HALF_RANGE = {
    "sum": PATTERNS["sum_overflows_fp16"],
    "complex_abs": op("COMPLEX_ABS", SPECTRUM, out=result()),
    "l2_normalization": op("L2_NORMALIZATION", loud(3, 20)),
}


@pytest.mark.parametrize("name", PAST_HALF_RANGE)
def test_an_inner_value_past_the_range_of_half_is_harmless_on_the_device_in_f16(name):
    graph = Graph(PAST_HALF_RANGE[name])
    model = build(graph)
    (found,) = run_device(model, graph.values, precision="f16")
    (expected,) = run_litert(model, graph.values)
    np.testing.assert_allclose(found, expected, rtol=0, atol=3e-3 * np.abs(expected).max())
