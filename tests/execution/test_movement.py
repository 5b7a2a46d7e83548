"""The ops that move data, which must keep every bit."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names

from tflgpu import dialects as d
from tflgpu.dialects import Choice
from tflgpu.dialects.tensors import ELEMENT_TYPES

VECTORS = Choice.of("map", lanes=4)


@pytest.mark.parametrize(
    ("shape", "multiples", "is_vector_path"),
    [
        ((2, 3, 5, 8), (2, 3, 2, 3), True),
        ((2, 3, 5, 3), (3, 2, 2, 3), False),
        ((2, 3, 2, 3, 4), (2, 2, 3, 2, 2), True),
        ((2, 3, 2, 3, 6), (1, 3, 2, 1, 2), False),
        ((2, 1, 3, 7), (2, 3, 1, 1), True),
    ],
    ids=str,
)
def test_tile(shape, multiples, is_vector_path):
    g = Graph()
    program = g.returning(g(d.TileOp, g.input(*shape), multiples, kernel=VECTORS)).check(exact=True)
    assert ("INLINE float do_tile_" not in program.kernels[0].source) == is_vector_path


@pytest.mark.parametrize("dtype", ELEMENT_TYPES, ids=str)
def test_a_chain_of_every_move_is_one_kernel(dtype):
    g = Graph()
    x = g(d.TransposeOp, g.input(3, 2, 5, 7, dtype=dtype), (2, 0, 3, 1))
    x = g(d.PadOp, x, (0, 1, 2, 1), (1, 0, 0, 2), fill=1)
    x = g(d.SliceOp, x, (5, 0, 1, 4), (3, 4, 3, 5), (-2, 1, 3, -1))
    x = g(d.ConcatOp, [g(d.ReshapeOp, x, (6, 2, 3, 5)), g.input(6, 2, 3, 2, dtype=dtype)], 3)
    x = g(d.PadOp, x, (2, 1, 0, 3), (1, 0, 2, 1), mode="reflect")
    x = g(d.GatherOp, x, g.given(np.int32([[2, 0], [1, 1]])), 1)
    x = g(d.BroadcastOp, g(d.TileOp, x, (1, 1, 2, 1, 2)), (2, 9, 2, 4, 5, 22))
    assert kernel_names(g.returning(x).check(exact=True)) == ["map"]


@pytest.mark.parametrize("lanes", [4, 8])
def test_moves_that_keep_vectors_whole(lanes):
    g = Graph()
    x = g(d.TransposeOp, g.input(2, 3, 5, 19), (2, 0, 1, 3))
    x = g(d.PadOp, x, (1, 0, 2, 0), (0, 2, 1, 0), mode="symmetric")
    x = g(d.SliceOp, x, (5, 0, 1, 8), (3, 4, 2, 9), (-2, 1, 3, 1))
    x = g(d.PadOp, x, (0, 1, 0, 8), (0, 0, 1, 7), fill=-np.inf)
    x = g(d.ConcatOp, [g(d.ReshapeOp, x, (5, 3, 9, 8)), g.input(5, 3, 9, 3)], 3)
    g.returning(x).check(target="cpu", exact=True, lanes=lanes)


def test_nan_and_signed_zero_keep_their_bits():
    g = Graph()
    x = g.given(np.float32([[np.nan, -0.0, np.inf], [1e-42, -np.inf, 1]]))
    y = g(d.PadOp, g(d.TransposeOp, x, (1, 0)), (0, 1), (0, 0), fill=-0.0)
    (found,) = g.returning(y).run()
    assert (
        found.tobytes() == np.pad(g.inputs[0].T, [(0, 0), (1, 0)], constant_values=-0.0).tobytes()
    )


@pytest.mark.parametrize(
    ("index_type", "axis", "batch_dims"),
    [(np.int32, 0, 0), (np.int64, 2, 1), (np.int8, 1, 1), (np.uint8, 2, 0)],
)
def test_gather_gives_zeros_for_indices_out_of_range(index_type, axis, batch_dims):
    g = Graph()
    limits = np.iinfo(index_type)
    wild = [0, 1, 2, 4, 5, 6, 7, -1, limits.min, limits.max, 2**32 + 1, 100]
    indices = g.given(np.array(wild).astype(index_type).reshape(2, 2, 3))
    g.returning(g(d.GatherOp, g.input(2, 5, 7), indices, axis, batch_dims)).check(exact=True)


def test_lookup_in_a_constant_table():
    g = Graph()
    table = g.constant(g.random((9, 6)))
    g.returning(g(d.GatherOp, table, g.given(np.int32([8, 0, 9, -1])), 0)).check(exact=True)


@pytest.mark.parametrize(("narrow", "dtype"), [(4, np.float32), (6, np.float32), (1, np.int8)])
def test_zero_extended_add(narrow, dtype):
    g = Graph()
    wide, other = g.input(2, 3, 5, 11, dtype=dtype), g.input(2, 3, 5, narrow, dtype=dtype)
    g.returning(g(d.ZeroExtendedAddOp, wide, g(d.SquareOp, other))).check()


def test_a_concatenation_of_more_parts_than_a_kernel_has_arguments():
    g = Graph()
    g.returning(g(d.ConcatOp, [g.input(2, 1, 3) for _ in range(165)], 1)).check(exact=True)


def test_inputs_and_constants_returned_as_they_are():
    g = Graph()
    x, _unused = g.input(2, 3), g.input(5)
    y = g(d.TanhOp, x)
    constant = g.constant(g.random((2, 3)))
    g.returning(x, y, constant, g(d.ReshapeOp, x, [6]), y, g(d.ReshapeOp, y, [3, 2]))
    g.check()
    outputs = g.run()
    assert not any(np.shares_memory(a, b) for i, a in enumerate(outputs) for b in outputs[:i])
