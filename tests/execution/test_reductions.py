"""Reductions, softmax and running sums."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu.dialects import Choice


def reduce(lanes, splits, threads):
    return Choice.of("reduce", lanes=lanes, splits=splits, threads=threads)


@pytest.mark.parametrize(
    ("op", "dtype", "shape", "axes", "kernel"),
    [
        (d.MeanOp, np.float32, (2, 7, 5, 11), (1, 2), reduce(4, 8, 64)),
        (d.MeanOp, np.float32, (2, 7, 5, 11), (0, 3), reduce(1, 32, 64)),
        (d.MeanOp, np.float16, (2, 7, 5, 19), (2,), reduce(16, 1, 1)),
        (d.MeanOp, np.int32, (3, 7, 5), (1,), reduce(4, 2, 16)),
        (d.MeanOp, np.int8, (3, 37), (1,), None),
        (d.SumOp, np.float32, (2, 3, 2, 3, 2, 5), (0, 2, 4), reduce(8, 16, 16)),
        (d.SumOp, np.float32, (301,), (0,), reduce(1, 256, 256)),
        (d.SumOp, np.int64, (3, 7, 5), (0, 1), reduce(4, 4, 32)),
        (d.SumOp, np.uint8, (3, 7, 5), (1, 2), None),
        (d.ProductOp, np.float32, (3, 5, 6), (1,), reduce(4, 8, 32)),
        (d.ProductOp, np.int32, (3, 5, 6), (2,), reduce(1, 4, 16)),
        (d.ReduceMaxOp, np.int64, (3, 5, 6), (1,), reduce(4, 8, 16)),
        (d.ReduceMinOp, np.uint8, (3, 5, 6), (0, 2), reduce(1, 32, 32)),
        (d.ReduceMaxOp, bool, (9, 2, 6), (1,), reduce(4, 4, 16)),
        (d.ReduceMinOp, bool, (9, 5, 2), (2,), reduce(1, 4, 16)),
        # Whole vectors along the channels, of which the last is ragged.
        (d.MeanOp, np.float32, (2, 7, 5, 19), (1, 3), reduce(8, 1, 1)),
        (d.MeanOp, np.int32, (3, 7, 11), (2,), reduce(4, 2, 16)),
        (d.ProductOp, np.float32, (3, 5, 6), (2,), reduce(4, 2, 32)),
        (d.SumOp, np.int32, (3, 37), (1,), reduce(8, 1, 1)),
        (d.ReduceMinOp, bool, (9, 5, 2), (2,), reduce(4, 1, 16)),
        (d.ArgMaxOp, np.int64, (3, 37, 5), (1,), reduce(1, 8, 32)),
        (d.ArgMinOp, np.int8, (3, 5, 300), (2,), reduce(1, 16, 64)),
        (d.ArgMaxOp, bool, (9, 5, 3), (2,), reduce(1, 4, 16)),
    ],
    ids=lambda x: getattr(x, "__name__", str(x)),
)
def test_reduction(op, dtype, shape, axes, kernel):
    g = Graph()
    g.returning(g(op, g.input(*shape, dtype=dtype), axes, kernel=kernel)).check()


def rows_with_ties_nan_and_infinity(g):
    rows = g.rng.integers(-2, 3, (9, 37)).astype(np.float32)
    rows[0], rows[1], rows[2] = -np.inf, np.inf, np.nan
    rows[3, [5, 20]], rows[4, 36], rows[5, 7], rows[6, ::2] = np.nan, np.nan, np.inf, -np.inf
    return rows


@pytest.mark.parametrize("op", [d.ReduceMaxOp, d.ReduceMinOp, d.ArgMaxOp, d.ArgMinOp, d.SumOp])
def test_ties_nan_and_infinity(op):
    g = Graph()
    rows = rows_with_ties_nan_and_infinity(g)
    g.returning(g(op, g.given(rows), [1], kernel=reduce(1, 8, 32)))
    g.returning(g(op, g.given(rows), [1]))
    g.returning(g(op, g.given(rows.T.copy()), [0])).check(exact=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64])
@pytest.mark.parametrize(("op", "sign"), [(d.ReduceMaxOp, -1), (d.ReduceMinOp, 1), (d.SumOp, 1)])
def test_lanes_past_the_last_channel_do_not_count(op, sign, dtype):
    """In memory they read as zeros, and here a fused op turns those into others."""
    g = Graph()
    x = g.given((sign * g.rng.integers(1, 4, (5, 13))).astype(dtype))
    g.returning(g(op, x, [1], kernel=reduce(4, 1, 1)))
    shifted = g(d.AddOp, x, g.constant(sign, dtype))
    g.returning(g(op, shifted, [1], kernel=reduce(4, 2, 16))).check(exact=True)


def test_a_large_mean_is_split_over_many_groups():
    g = Graph()
    program = g.returning(g(d.MeanOp, g.input(2, 67, 71, 3), (1, 2))).check(target="generic")
    assert kernel_names(program) == ["reduce", "reduce"]


def test_a_long_sum_keeps_its_precision():
    """One running total of floats would be 3% off."""
    g = Graph()
    x = g.given(np.full((1, 3_000_000), 0.1, np.float32))
    g.returning(g(d.MeanOp, x, [1])).check()


def test_a_sum_beyond_the_range_of_half():
    g = Graph()
    x = g.stored(g.given(np.full((2, 31, 29, 3), -300, np.float32)))
    g.returning(g(d.DivOp, x, g(d.SumOp, x, (1, 2))))
    g.check("f16")


@pytest.mark.parametrize(("splits", "threads"), [(1, 1), (8, 32), (64, 64)])
def test_softmax(splits, threads):
    g = Graph()
    rows = np.concatenate([rows_with_ties_nan_and_infinity(g), 200 * g.random((6, 37)) - 1000])
    kernel = Choice.of("softmax", splits=splits, threads=threads)
    g.returning(g(d.SoftmaxOp, g.given(rows.reshape(3, 5, 37)), kernel=kernel)).check()


@pytest.mark.parametrize(
    ("dtype", "axis"),
    [(np.float32, 0), (np.float32, 4), (np.int32, 2), (np.int8, 3), (np.int64, 1)],
)
def test_running_sum(dtype, axis):
    g = Graph()
    g.returning(g(d.CumSumOp, g.input(2, 3, 5, 3, 7, dtype=dtype), axis)).check()
