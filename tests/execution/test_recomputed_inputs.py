"""One token's kernels with the norms before them fused in, and with only the keys that show."""

import numpy as np
import pytest
from support import layers
from support.graphs import Graph, with_instructions
from support.language_models import TinyModel
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.interface import input_ports
from tflgpu.dialects.opencl import JoinOp
from tflgpu.lowering import CompilePass
from tflgpu.passes.carry_state import carry_state


def norms_in(program, anchor):
    covers = (each.covers for each in program.dispatches)
    return [names.count("rms_norm") for names in covers if anchor in names]


@pytest.mark.slow_on_pocl
def test_attention_normalises_its_heads():
    program = layers.normed_heads().check(**with_instructions())
    assert set(norms_in(program, "cached_attention")) == {3} == set(norms_in(program, "rms_norm"))


@pytest.mark.slow
def test_attention_that_is_split_normalises_its_heads():
    layers.normed_heads(2100).check(target="mali")


def test_a_layer_with_six_norms_takes_six_steps():
    def steps(count):
        tiny = TinyModel(weights="int8", capacity=1280, layers=count, has_more_norms=True)
        module = load_module(bytes(tiny), signature="decode")
        names = [port.signature_name for port in input_ports(d.main_function(module))]
        carry_state(d.main_function(module), {name: name for name in names if "cache" in name})
        CompilePass(target="nvidia", precision="f16", ptx=True).apply(Context(), module)
        return sum(op.steps.data for op in module.walk() if isinstance(op, JoinOp))

    assert 0 < steps(3) - steps(2) <= 6


@pytest.mark.slow
def test_a_product_normalises_a_residual_that_is_kept_too():
    program = layers.normed_residual().check(target="mali")
    assert norms_in(program, "project") == [2, 0]


@pytest.mark.slow
@pytest.mark.parametrize("fill", [-np.inf, pytest.param(-1e30, marks=pytest.mark.slow)])
def test_work_groups_share_the_keys_that_show(fill):
    """Each batch has another window: an early one, a late one, all keys, and a single key."""
    g, keys = Graph(), np.arange(2100)
    windows = [(3, 70), (1501, 2100), (0, 2100), (777, 778)]
    mask = g.given(np.array([[[(first <= keys) & (keys < end)]] for first, end in windows]))
    query, key, value = g.input(4, 1, 1, 8), g.input(4, 1, 2100, 8), g.input(4, 1, 8, 2100)
    axes = {"key_axes": "bhtd", "value_axes": "bhdt"}
    y = g(d.AttentionOp, query, key, value, mask, scale=1.0, fill=fill, **axes)
    program = g.returning(y).check(target="mali")
    assert any("visible_keys" in each.covers for each in program.dispatches)
