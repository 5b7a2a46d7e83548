"""A quick round of the fuzzer, and proof that it sees and shrinks a wrong answer."""

import numpy as np
import pytest
from fuzz import comparison
from fuzz.campaign import Campaign
from fuzz.comparison import Setting, find_fault, shrink
from fuzz.generator import random_graph
from fuzz.transformers import random_transformer

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.frontend import import_tflite
from tflgpu.passes import count_loops
from tflgpu.passes.raising import attention
from tflgpu.reference.registry import MEANINGS

pytestmark = pytest.mark.slow


def test_random_graphs_agree_with_litert_and_survive_the_passes(tmp_path):
    assert list(filter(None, map(Campaign(tmp_path, transformer_share=0).check, range(60)))) == []


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_agree_on_the_device(seed, tmp_path):
    assert Campaign(tmp_path, on_device=True, most_ops=6, transformer_share=0).check(seed) is None


def test_an_error_of_one_percent_is_found_and_shrunk_to_its_op(monkeypatch):
    monkeypatch.setitem(MEANINGS, d.MatMulOp, lambda _op, a, b: a @ b * np.float32(1.01))

    def fails(graph):
        return find_fault(graph, Setting("litert"))

    graph = next(g for g in map(random_graph, range(100)) if len(g.ops) > 5 and fails(g))
    assert [op.name for op in shrink(graph, fails).ops] == ["BATCH_MATMUL"]


def test_a_quantised_result_that_is_one_step_off_is_found(monkeypatch):
    def rounds_once(op, x, multiplier, shift):
        scaled = np.rint(x * (multiplier / 2.0 ** (31 + shift)))
        return np.clip(scaled + op.zero_point.data, *op.range.data)

    monkeypatch.setitem(MEANINGS, d.RescaleOp, rounds_once)
    graphs = (random_graph(seed, quantized=True) for seed in range(40))
    assert any(find_fault(graph, Setting("litert")) for graph in graphs)


@pytest.mark.parametrize("lost", [lambda y: np.abs(y) < 6e-8, lambda y: np.abs(y) > 65504])
def test_values_that_are_lost_to_the_range_of_halves_are_found(monkeypatch, lost):
    def run_device(model, inputs, **_options):
        outputs = reference.run(import_tflite(model), inputs)
        return [np.where(lost(y), 0, y).astype(y.dtype) for y in outputs]

    monkeypatch.setattr(comparison, "run_device", run_device)
    setting = Setting("device", precision="f16", wide=True)
    faults = (find_fault(random_graph(seed, 3, wide=True), setting) for seed in range(200))
    assert "values off" in next(filter(None, faults))


def test_a_loop_that_stops_a_step_early_is_found(monkeypatch, tmp_path):
    count = count_loops._steps_while

    def one_less(*arguments):
        steps = count(*arguments)
        return steps and steps - 1

    monkeypatch.setattr(count_loops, "_steps_while", one_less)
    reports = map(Campaign(tmp_path, program_share=1, transformer_share=0).check, range(40))
    assert "passes.tflite: output" in next(filter(None, reports))


def test_random_transformers_agree_with_litert_and_survive_the_passes(tmp_path):
    assert list(filter(None, map(Campaign(tmp_path, transformer_share=1).check, range(10)))) == []


def test_every_transformer_op_and_format_of_weights_is_drawn():
    ops = [op for seed in range(30) for op in random_transformer(seed).module.walk()]
    wanted = {d.AttentionOp, d.RmsNormOp, d.LayerNormOp, d.RopeOp, d.UpdateSliceOp, d.GatherOp}
    assert wanted <= set(map(type, ops))
    tables = [op for op in ops if isinstance(op, d.QuantizedConstantOp)]
    assert len({(op.bits.data, op.block_zero_points is None) for op in tables}) == 6


def test_attention_that_is_raised_with_a_wrong_scale_is_found(monkeypatch, tmp_path):
    unscaled = attention._unscaled
    monkeypatch.setattr(attention, "_unscaled", lambda x: (unscaled(x)[0], unscaled(x)[1] * 1.01))
    reports = map(Campaign(tmp_path, transformer_share=1).check, range(40))
    assert "passes.mlir: output" in next(filter(None, reports))
