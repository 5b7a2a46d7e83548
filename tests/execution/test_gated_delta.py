"""The gated delta rule, from its custom op to its kernel."""

import numpy as np
import pytest
from support import layers
from support.tflite_builder import build, given, op, result

from tflgpu import reference
from tflgpu.api import load_module
from tflgpu.api.pipeline import compile_signature


def file(key_heads=1, heads=2, time=2, size=2):
    keys, values = (1, key_heads, time, size), (1, heads, time, size)
    shapes = [keys, keys, values, values[:3], values[:3], (1, heads, size, size)]
    inputs = [given(np.zeros(shape, np.float32)) for shape in shapes]
    return build(op("gated_delta_update", *inputs, out=[result(), result()]), signatures=["step"])


def test_the_rule_by_hand():
    """Both tokens have the key (1, 0), so the second corrects what the first wrote."""
    query, key = np.float32([[[[1, 1], [2, 0]]]]), np.float32([[[[1, 0], [1, 0]]]])
    value = np.float32([[[[4, 8], [0, 0]], [[1, 1], [6, 6]]]])
    beta, gate = np.float32([[[1, 0.5], [0, 1]]]), np.log(np.float32([[[1, 0.5], [0.5, 1]]]))
    state = np.ones((1, 2, 2, 2), np.float32)
    output, state = reference.run(load_module(file()), [query, key, value, beta, gate, state])
    np.testing.assert_allclose(output[0], [[[5, 9], [2, 4]], [[1, 1], [12, 12]]], rtol=1e-6)
    np.testing.assert_allclose(state[0], [[[1, 2], [0.5, 0.5]], [[6, 6], [0.5, 0.5]]], rtol=1e-6)


@pytest.mark.parametrize(
    ("target", "time", "key_size"),
    [
        ("cpu", 5, 38),
        ("adreno", 5, 38),
        pytest.param("nvidia", 1, 128, marks=pytest.mark.slow),
        pytest.param("mali", 1, 3, marks=pytest.mark.slow),
    ],
)
def test_the_kernel(target, time, key_size):
    layers.gated_delta(time, key_size, 11).check(target=target)


def test_a_carried_state_keeps_what_halves_would_round_away():
    model = compile_signature(file(time=1), "step", precision="f16", carried={"x5": "y1"})
    key, value = np.float32([[[[1, 0]]]]), np.ones((1, 2, 1, 2), np.float32)
    ones = np.ones((1, 2, 1), np.float32)
    model(key, key, value, ones, 0 * ones)
    for _ in range(100):
        (output,) = model(key, key, value, 0 * ones, -1e-4 * ones)
    np.testing.assert_allclose(output, np.exp(-1e-2), rtol=1e-3)
