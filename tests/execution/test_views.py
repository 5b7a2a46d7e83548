"""Reshapes and concatenations that cost no launch, and those that must."""

import numpy as np
import pytest
from support.graphs import Graph

from tflgpu import dialects as d


def copies(program):
    return sum(dispatch.covers.count("concat") for dispatch in program.dispatches)


def parts(g, *channels, rest=(2, 3, 5), dtype=np.float32):
    return [g.stored(g.input(*rest, n, dtype=dtype)) for n in channels]


@pytest.mark.parametrize(("precision", "target"), [("f32", None), ("f16", "mali")])
def test_nested_concatenations_at_a_pitch_with_parts_that_are_also_read(precision, target):
    g = Graph()
    a, b, c = parts(g, 3, 4, 6)
    inner = g(d.ConcatOp, [a, b], 3)
    outer = g(d.ConcatOp, [c, inner, g.conv(inner, 5, (3, 3), pads=(1, 1, 1, 1))], 3)
    g.returning(g.conv(outer, 3), g.depthwise(b))
    assert copies(g.check(precision, target)) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64, np.float16])
def test_a_returned_concatenation_of_reshapes_as_in_a_detector(dtype):
    g = Graph()
    heads = [g.stored(g.input(1, n, n, 6, dtype=dtype)) for n in (3, 1)]
    rows = [g(d.ReshapeOp, x, (1, 2 * d.shape_of(x)[1] ** 2, 3)) for x in heads]
    assert copies(g.returning(g(d.ConcatOp, rows, 1)).check(exact=True)) == 0


def test_a_concatenation_by_channels_inside_one_by_rows():
    g = Graph()
    wide = g(d.ConcatOp, parts(g, 3, 4, rest=(1, 3, 5)), 3)
    tall = g(d.ConcatOp, [*parts(g, 7, rest=(1, 2, 5)), wide], 1)
    assert copies(g.returning(g(d.ReshapeOp, tall, (5, 35))).check(exact=True)) == 0


def test_a_concatenation_by_rows_inside_one_by_channels():
    g = Graph()
    tall = g(d.ConcatOp, parts(g, 3, 3, rest=(1, 3, 5)), 1)
    g.returning(g(d.ConcatOp, [*parts(g, 4, rest=(1, 6, 5)), tall], 3)).check(exact=True)


def test_a_part_shared_by_two_concatenations():
    g = Graph()
    a, b, c = parts(g, 3, 4, 6)
    g.returning(g(d.ConcatOp, [a, b], 3), g(d.ConcatOp, [c, a], 3))
    assert copies(g.check(exact=True)) == 1


def test_a_part_that_is_returned_reshaped_or_repeated():
    g = Graph()
    a, b, c, e = parts(g, 3, 4, 3, 4)
    g.returning(a, g(d.ConcatOp, [a, b], 3), g(d.ConcatOp, [b, b], 3))
    g.returning(g(d.ConcatOp, [c, e], 3), g(d.SoftmaxOp, g(d.ReshapeOp, c, (2, 45)))).check()


def test_a_kernel_reads_one_part_while_it_writes_its_neighbour():
    g = Graph()
    x = parts(g, 3)[0]
    for _ in range(2):
        x = g(d.ConcatOp, [x, g.conv(x, 3, (3, 3), pads=(1, 1, 1, 1))], 3)
    assert copies(g.returning(x).check()) == 0


def test_a_total_beside_halves_keeps_its_range():
    g = Graph()
    total = g(d.SumOp, g.given(np.full((2, 900, 3), 100, np.float32)), [1])
    joined = g(d.ConcatOp, [total, g.stored(g.input(2, 1, 4))], 2)
    g.returning(g.stored(joined)).check("f16")


def test_reshapes_between_layers_cost_nothing():
    g = Graph()
    x = g.conv(g(d.ReshapeOp, g.input(2, 45), (2, 3, 5, 3)), 7)
    y = g.dense(g(d.ReshapeOp, x, (2, 105)), 6)
    program = g.returning(g(d.ReshapeOp, y, (3, 4))).check(target="adreno")
    assert len(program.dispatches) == 2
