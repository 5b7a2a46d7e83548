"""A convolution's quantised weights keep their bits in a program, and load as the same floats."""

import numpy as np
import pytest
from support import c_programs as c
from support.graphs import Graph
from support.products import SAME, tiled

from tflgpu import dialects as d
from tflgpu.api import compile_model, save_model
from tflgpu.dialects.attributes import Bytes
from tflgpu.dialects.scaled_data import as_floats
from tflgpu.lowering import CompilePass
from tflgpu.lowering.codegen.prelude import Prelude

SHAPE = (40, 3, 3, 64)


def convolution(bits=8, kernel=None, smallest_scale=1e-3, has_next_layer=False):
    g = Graph()
    data = Bytes(g.rng.bytes(np.prod(SHAPE) * bits // 8))
    scales = np.geomspace(smallest_scale, 1e-2, SHAPE[0], dtype=np.float32)
    weights = g(d.QuantizedConstantOp, data, SHAPE, bits, scales)
    x = g.stored(g.input(1, 5, 6, 64))
    y = g(d.Conv2DOp, x, weights, pads=SAME, kernel=kernel)
    return g.returning(
        g.conv(y, 4, kernel=d.Choice.of("conv_direct", slices=1)) if has_next_layer else y
    )


def largest_data(program):
    return max(program.data, key=lambda blob: len(blob.data))


@pytest.mark.parametrize(
    ("target", "precision", "kernel", "bits"),
    [
        ("cpu", "f32", d.Choice.of("conv_cpu", lanes=8, vectors=1), 8),
        ("mali", "f16", d.Choice.of("conv_direct", slices=2), 4),
        ("amd", "f32", tiled("fma", 2, 4, 16, 2, 1, 2), 2),
        ("generic", "f16", d.Choice.of("block", height=1, width=2, slices=10, threads=64), 8),
    ],
)
def test_each_layout_is_small_and_holds_the_same_floats(
    target, precision, kernel, bits, monkeypatch
):
    g = convolution(bits, kernel)
    compiler = CompilePass(target=target, precision=precision)
    stored = largest_data(g.compiled(compiler))
    assert len(stored.data) < 1.2 * np.prod(SHAPE) * bits / 8
    monkeypatch.setattr(Prelude, "_scaled", lambda *_: None)
    assert as_floats(stored.data).tobytes() in bytes(largest_data(g.compiled(compiler)).data)


def test_it_runs_from_a_stored_program(tmp_path):
    g = convolution()
    save_model(c.compiled(g.module), tmp_path / "program.mlir")
    assert "form scaled" in (tmp_path / "program.mlir").read_text()
    g.assert_right(compile_model(tmp_path / "program.mlir")(*g.inputs))


@c.needs_cc
@pytest.mark.parametrize(("precision", "bits"), [("f16", 8), ("f32", 4)])
@pytest.mark.slow
def test_c_makes_the_same_floats_and_notices_damage(precision, bits, tmp_path):
    """The smallest scales give denormal halves."""
    g = convolution(
        bits, d.Choice.of("conv_direct", slices=2), smallest_scale=1e-5, has_next_layer=True
    )
    exported = c.Exported(c.compiled(g.module, "generic", precision), tmp_path, *c.SANITIZERS)
    content = exported.weights.read_bytes()
    assert len(content) < 1.2 * np.prod(SHAPE) * bits / 8
    exported.check([(0, g.inputs)])
    header = content.index(b"\n") + 1
    assert content[header] == {"f16": 2, "f32": 4}[precision]
    for place in (header + 10, header + 1000):
        exported.weights.write_bytes(
            content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        )
        assert "is damaged" in exported.failure()[1]
