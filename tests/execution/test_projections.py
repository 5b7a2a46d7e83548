"""Products and lookups that read weights as they are stored."""

import numpy as np
import pytest
from support.graphs import Graph, kernel_names, with_instructions
from support.layers import packed, projection

from tflgpu import dialects as d

FORMATS = {
    "int8": {"bits": 8},
    "int4-blocks": {"bits": 4, "block": 32},
    "int2": {"bits": 2},
    "int4-zero-points": {"bits": 4, "block": 16, "zero_points": True},
    "floats": {"bits": 32},
}


def precision_for(format):
    return "f16" if format == "floats" else "f32"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("target", "kernel"), [("cpu", "project_cpu"), ("mali", "project_matvec")])
def test_one_token_takes_its_norm_gate_and_residual_in_one_launch(format, target, kernel):
    g = projection(1, 192, 37, gated=True, normed=True, **FORMATS[format])
    assert kernel_names(g.check(precision_for(format), target)) == ["map", kernel]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("target", "kernel"), [("cpu", "project_prompt_cpu"), ("adreno", "product_fma")]
)
def test_many_tokens(format, target, kernel):
    g = projection(21, 96, 43, gated=format != "int8", **FORMATS[format])
    assert kernel_names(g.check(precision_for(format), target)) == ["map", kernel]


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "kernel"), [(3, "project_cpu"), (70, "project_prompt_cpu")])
def test_blocks_of_several_chunks_and_ragged_tiles_on_a_cpu(rows, kernel):
    g = projection(rows, 640, 19, bits=4, block=128)
    assert kernel_names(g.check(target="cpu")) == ["map", kernel]


@pytest.mark.parametrize(
    ("lanes", "format"), [(8, "int4-zero-points"), pytest.param(4, "int8", marks=pytest.mark.slow)]
)
def test_a_prompt_in_several_segments_and_items_on_a_small_cpu(lanes, format):
    g = projection(77, 208, 21, gated=True, **FORMATS[format])
    program = g.check(target="cpu", lanes=lanes, local_bytes=8192, compute_units=8)
    assert kernel_names(program) == ["map", "project_prompt_cpu"]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [5, 40])
def test_weights_of_whole_floats_on_a_cpu(rows):
    projection(rows, 40, 70, bits=32).check(target="cpu")


def test_one_token_in_tiles_of_three():
    kernel = d.Choice.of("project_matvec", tile=3, splits=4, threads=16)
    projection(1, 192, 37, bits=2, kernel=kernel).check(target="amd")


@pytest.mark.slow
def test_one_token_on_nvidia_s_instructions():
    g = projection(1, 192, 37, gated=True, normed=True, bits=4, block=32)
    assert kernel_names(g.check("f16", **with_instructions())) == ["map", "project_matvec"]


@pytest.mark.parametrize("rows", [2, 9])
def test_a_row_too_long_for_local_memory(rows):
    projection(rows, 1096, 10, bits=8).check(target="powervr", local_bytes=4096)


@pytest.mark.parametrize("format", ["int4-zero-points", "int2"])
def test_a_tied_table_is_on_the_device_once_and_packed(format):
    g = Graph()
    table = packed(g, (300, 64), **FORMATS[format])
    rows = g(d.GatherOp, table, g.given(np.int32([[299, 0, 300, 7]])), 0)
    program = g.returning(rows, g(d.FullyConnectedOp, rows, table)).check()
    stored = sum(
        len(part.data) for part in table.owner.properties.values() if isinstance(part.data, bytes)
    )
    assert sum(len(blob.data) for blob in program.data) == stored


def test_rows_that_are_no_whole_words_are_unpacked():
    g = Graph()
    program = g.returning(g(d.FullyConnectedOp, g.input(3, 6), packed(g, (5, 6)))).check()
    assert not any("project" in name for name in kernel_names(program))
