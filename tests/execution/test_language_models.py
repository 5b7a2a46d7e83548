"""`LanguageModel` on the device. The host's side has its own tests, in tests/unit."""

import json
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from support import litert_engine
from support.bundles import bundle
from support.graphs import kernel_names
from support.language_models import TinyModel
from support.static_models import StaticModel
from xdsl.context import Context

from tflgpu.api import LanguageModel, load_module
from tflgpu.dialects import main_function
from tflgpu.dialects.interface import input_ports
from tflgpu.dialects.opencl import find_program
from tflgpu.frontend import import_tflite
from tflgpu.frontend.tflite.bundle import model_of
from tflgpu.frontend.tflite.model import ModelParts
from tflgpu.lowering import CompilePass
from tflgpu.passes.carry_state import carry_state
from tflgpu.runtime.programs.program import from_ir
from tflgpu.tools import gpu_bench

TOKENS = np.random.default_rng(1).integers(0, 96, 32).tolist()


def test_two_models_each_keep_their_own_context():
    tiny = TinyModel("generative", "int4_blocks", layers=1)
    first, second = (LanguageModel(bytes(tiny)) for _ in range(2))

    def check(model, tokens):
        expected = tiny.logits(model.tokens + tokens)
        assert np.linalg.norm(model.feed(tokens) - expected) < 1e-4 * np.linalg.norm(expected)

    check(first, TOKENS[:11])
    check(second, TOKENS[:4:-1])
    check(first, TOKENS[11:12])
    second.reset()
    check(second, TOKENS[3:6])
    check(first, TOKENS[12:26])
    check(first, TOKENS[26:])


@pytest.mark.parametrize("signature", ["decode", "prefill_8"])
def test_each_step_can_be_made_again_and_so_is_joined(signature):
    module = load_module(bytes(TinyModel("generative", "int8", layers=2)), signature=signature)
    names = [port.signature_name for port in input_ports(main_function(module))]
    carry_state(main_function(module), {name: name for name in names if name.startswith("kv_")})
    CompilePass(target="nvidia", precision="f16", ptx=True).apply(Context(), module)
    program = from_ir(find_program(module))
    assert program.repeatable
    assert sum(join.count for join in program.joins) == len(program.dispatches)


@pytest.mark.slow
def test_a_ring_and_a_recurrence_survive_the_timing_of_calls_and_a_new_chat():
    sizes = {"vocabulary": 320, "capacity": 67, "layers": 1}
    tiny = TinyModel("hf_bool", window=5, ring=8, recurrence="tokens", **sizes)
    model = LanguageModel(bundle(tiny), context=50)
    assert model.capacity == 50
    for question in "Who are you?", "I am":
        history = [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": question},
        ]
        list(answer := model.chat(history, max_tokens=2))
        expected = tiny.logits([*model.tokens, 9])
        assert np.linalg.norm(model.feed([9]) - expected) < 1e-4 * np.linalg.norm(expected)
    assert answer.statistics.cached_tokens == 18


def test_gpu_bench_times_a_prompt_and_an_answer(tmp_path, capsys):
    (path := tmp_path / "m.litertlm").write_bytes(
        bundle(TinyModel("generative", "int4_blocks", layers=1))
    )
    assert gpu_bench.main([str(path), "--json", "--answer-tokens", "4"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["prompt_tokens"], record["answer_tokens"]) == (28, 4)
    assert min(record["prompt_tokens_per_second"], record["answer_tokens_per_second"]) > 0


@pytest.mark.slow
def test_fixed_scales_and_shared_integer_caches_give_the_logits_of_litert(monkeypatch):
    """Of its reference kernels, which round the last layer's input to 8 bits."""
    tiny = StaticModel(layers=3, prefills=())
    ours = LanguageModel(bytes(tiny))
    with monkeypatch.context() as patch:
        litert_engine.install(patch)
        patch.setattr(litert_engine, "PLAIN", OpResolverType.BUILTIN_REF)
        theirs = LanguageModel(bytes(replace(tiny, capacity=ours.capacity)))
        expected = theirs.feed(TOKENS[:12])
    assert np.linalg.norm(ours.feed(TOKENS[:12]) - expected) < 0.02 * np.linalg.norm(expected)


def for_nvidia(file, signature):
    module = import_tflite(ModelParts(file, has_float_layers=True), None, signature)
    names = [port.signature_name for port in input_ports(main_function(module))]
    carry_state(main_function(module), {name: name for name in names if name.startswith("kv_")})
    CompilePass(target="nvidia", precision="f16", ptx=True).apply(Context(), module)
    return from_ir(find_program(module))


def test_such_a_model_reads_a_prompt_on_tensor_cores():
    sizes = {"width": 1024, "head_size": 128, "capacity": 512, "prefills": (512,)}
    file = model_of(bytes(StaticModel(layers=1, writing_layers=1, **sizes)))
    names = kernel_names(for_nvidia(file, "prefill_512"))
    assert "product_mma" in names
    assert "product_fma" not in names


def test_such_a_model_keeps_its_weights_packed_and_converts_no_whole_cache(monkeypatch):
    # Where a joint kernel ends for its length alone is not the matter here.
    monkeypatch.setattr("tflgpu.lowering.fusion.join_launches._MOST_SOURCE", 10**6)
    file = model_of(bytes(StaticModel(layers=3, prefills=(), width=256, hidden=256, capacity=64)))
    program = for_nvidia(file, "decode")
    assert sum(len(blob.data) for blob in program.data) < len(file)
    whole_caches = [each for each in program.dispatches if each.shape[2:] in ((64, 16), (16, 64))]
    assert [each.covers[-1] for each in whole_caches] == ["update_slice"] * 2
    assert sum("attention" in each.covers for each in program.dispatches) == 3
    assert sum(join.count for join in program.joins) == len(program.dispatches)
    # The values would have to wait for the keys if they reused their temporary.
    steps = program.joins[0].kernel.body.split("arrive(grid)")
    keys, values = (
        next(n for n, step in enumerate(steps) if f"dispatch {index}\n" in step)
        for index in map(program.dispatches.index, whole_caches)
    )
    assert values <= keys
