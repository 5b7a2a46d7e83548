"""`LanguageModel.feed` and the files that it takes, with LiteRT running the signatures."""

import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import litert_engine
from support.bundles import bundle, bundle_of, speaker
from support.language_models import TinyModel
from support.sample_files import classifier
from support.tflite_builder import pack

from tflgpu.api import (
    ContextFullError,
    InputError,
    LanguageModel,
    ModelError,
    UnsupportedModelError,
)
from tflgpu.api.language.planning import Call, quickest_cover, time_calls
from tflgpu.frontend.tflite.bundle import model_of, read_bundle

TOKENS = np.random.default_rng(1).integers(0, 96, 32).tolist()


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    return litert_engine.install(monkeypatch)


def assert_follows(model, tiny, lengths, tolerance=1e-4):
    for length in lengths:
        end = model.position + length
        logits, expected = model.feed(TOKENS[model.position : end]), tiny.logits(TOKENS[:end])
        assert (logits.dtype, logits.shape) == (np.float32, (tiny.vocabulary,))
        assert np.linalg.norm(logits - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("form", ["generative", "hf", "hf_bool"])
def test_each_form_gives_the_logits_of_its_whole_context(form):
    tiny = TinyModel(form, prefills=(4, 16))
    model = LanguageModel(bytes(tiny))
    assert model.capacity == 32
    assert_follows(model, tiny, [11, 1, 1, 4, 2, 1])
    model.reset()
    assert_follows(model, tiny, [1, 31])


@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_quantised_files_hold_their_weights(weights):
    tiny = TinyModel(weights=weights)
    # LiteRT rounds the activations to eight bits.
    assert_follows(LanguageModel(bytes(tiny)), tiny, [9, 1], tolerance=0.05)


def test_a_bundle_may_keep_its_embedder_apart():
    tiny = TinyModel(has_embedder=True)
    assert_follows(LanguageModel(bundle(tiny)), tiny, [11, 1])
    with pytest.raises(UnsupportedModelError, match="tf_lite_embedder"):
        LanguageModel(bytes(tiny))


@pytest.mark.parametrize("form", ["generative", "hf"])
def test_padding_near_the_end_of_the_cache_spares_earlier_tokens(form, calls):
    tiny = TinyModel(form, prefills=(16,))
    assert_follows(LanguageModel(bytes(tiny)), tiny, [25, 6, 1])
    assert calls[-3:] == ["prefill_16", "decode", "decode"]


@pytest.mark.parametrize("prefills", [(), (64,)])
def test_a_model_with_no_prefill_that_fits_decodes_its_prompt(prefills):
    tiny = TinyModel(prefills=prefills)
    assert_follows(LanguageModel(bytes(tiny)), tiny, [5])


def test_the_cover_of_a_prompt():
    calls = [Call(length, 16 + length, True) for length in (1, 32, 128)]
    assert [quickest_cover(count, calls) for count in (2, 20, 33, 120, 280)] == [
        [1, 1],
        [32],
        [32, 1],
        [128],
        [128, 128, 32],
    ]
    assert quickest_cover(120, calls, spare=7) == [32] * 3 + [1] * 24


@pytest.mark.parametrize("seconds", [{1: 1.35, 512: 7.6}, {1: 9, 64: 50, 512: 900}])
def test_no_prompt_takes_longer_than_a_longer_one(seconds):
    calls = [Call(length, time, True) for length, time in seconds.items()]
    counts = [*range(1, 70), *range(500, 530, 3), *range(1020, 1040, 3)]
    times = [sum(map(seconds.get, quickest_cover(count, calls))) for count in counts]
    assert all(shorter <= longer + 1e-9 for shorter, longer in pairwise(times))


def test_a_call_that_would_be_slow_is_not_made_to_time_it():
    measured = {1: 0.017, 16: 0.1}
    assert time_calls([1, 16, 304], measured.__getitem__) == pytest.approx([0.017, 0.1, 1])


@pytest.mark.parametrize(
    ("tokens", "error", "message"),
    [
        ([1, 96], InputError, "token 96 is out of range: the model's are 0 to 95"),
        ([-1], InputError, "token -1 is out of range"),
        ([], InputError, "at least one token"),
        ([1.0], InputError, "integers"),
        ([[1, 2]], InputError, "flat sequence"),
        ("text", InputError, "integers"),
        ([1] * 28, ContextFullError, "holds 32 tokens, and this needs 33"),
    ],
)
def test_refused_tokens_leave_the_context_as_it_was(tokens, error, message):
    tiny = TinyModel()
    model = LanguageModel(bytes(tiny))
    model.feed(np.array(TOKENS[:5]))
    with pytest.raises(error, match=message):
        model.feed(tokens)
    assert model.tokens == TOKENS[:5]
    assert_follows(model, tiny, [3])


def test_an_interrupted_feed_leaves_the_context_as_it_was(monkeypatch):
    tiny = TinyModel()
    model, call = LanguageModel(bytes(tiny)), litert_engine.Signature.__call__

    def interrupted(signature, *arrays):
        call(signature, *arrays)
        raise KeyboardInterrupt

    model.feed(TOKENS[:5])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(litert_engine.Signature, "__call__", interrupted)
        model.feed([7] * 20)
    assert_follows(model, tiny, [1, 3])


def test_a_reset_clears_caches_that_hold_a_nan():
    tiny = TinyModel("hf")
    model = LanguageModel(bytes(tiny))
    model.feed(TOKENS[:5])
    for cache in model._decoder._state.values():
        cache[...] = np.nan
    assert np.isnan(model.feed([7])).all()
    model.reset()
    assert_follows(model, tiny, [3, 1])


def test_progress_names_each_stage():
    LanguageModel(bytes(TinyModel()), progress=(stages := []).append)
    assert stages == ["reading the model", "compiling decode", "compiling prefill_8"]


def edited_decode(edit):
    table = schema.ModelT.InitFromPackedBuf(bytes(TinyModel()))
    entry = table.signatureDefs[-1]
    ports = {port.name.decode(): port for port in entry.inputs}
    edit(ports, table.subgraphs[entry.subgraphIndex].tensors)
    return pack(table)


def test_other_models_are_refused_by_name():
    def renamed(name):
        return edited_decode(lambda ports, _tensors: setattr(ports["mask"], "name", name))

    file = bytes(TinyModel(layers=1))
    for source, message in [
        (classifier(), "needs a signature 'decode', and has 'serve'"),
        (renamed("pixels"), "can't supply: 'pixels'"),
        (renamed("local_mask"), "does not say how long its window is"),
        (bundle_of({"PREFILL_DECODE": file, "AUX": file}), "a build for an NPU"),
        (bundle_of({"ARTISAN_TEXT_DECODER": file}), "private format"),
        (bundle_of({"VISION_ENCODER": file, "MTP_DRAFTER": file}), "a vision model.*a drafter"),
    ]:
        with pytest.raises(UnsupportedModelError, match=message):
            LanguageModel(source)


def test_inputs_may_have_other_names():
    def rename(ports, _tensors):
        others = {"tokens": "token_ids", "input_pos": "positions", "mask": "attn_mask"}
        for name, other in others.items():
            ports[name].name = other

    assert_follows(LanguageModel(edited_decode(rename)), TinyModel(), [9, 1])


def test_the_context_of_a_fixed_cache_can_only_be_shortened():
    assert LanguageModel(bytes(TinyModel(layers=1)), context=20).capacity == 20
    with pytest.raises(InputError, match="can be at most 32"):
        LanguageModel(bytes(TinyModel(layers=1)), context=33)


def test_the_model_of_a_bundle_is_a_view():
    tiny = TinyModel()
    data, file = bundle(tiny), bytes(tiny)
    assert model_of(data).obj is data
    assert model_of(data) == file
    assert model_of(file) is file


@pytest.mark.parametrize("size", [8, 40, 200, 16_390, 40_000, -1])
def test_a_truncated_bundle_says_so(size):
    with pytest.raises(ModelError, match="the bundle is truncated or damaged"):
        LanguageModel(bundle(TinyModel(layers=1))[:size])


@pytest.mark.parametrize(
    ("tokenizer", "kind", "message"),
    [
        ("json", "LlmMetadataProto", "its metadata is unreadable"),
        ("json", "HF_Tokenizer_Zlib", "its tokenizer does not decompress"),
        ("sentencepiece", "SP_Tokenizer", "not a valid SentencePiece model"),
        ("json", "TFLiteModel", "not a TFLite model"),
    ],
)
def test_a_damaged_section_is_named(tokenizer, kind, message):
    data = bytearray(bundle(speaker(), tokenizer))
    read_bundle(data).find(kind)[:16] = b"\xff" * 16
    with pytest.raises(ModelError, match=message):
        LanguageModel(bytes(data))


def test_any_damage_to_the_header_is_a_model_error():
    data, refused = bundle(TinyModel(layers=1)), 0
    for index in range(8, int.from_bytes(data[24:32], "little")):
        try:
            model_of(data[:index] + bytes([data[index] ^ 0xFF]) + data[index + 1 :])
        except ModelError:
            refused += 1
    assert refused > 50


def test_a_missing_package_names_the_extra(monkeypatch):
    data = bundle(speaker())
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=re.escape("tokenizers, which comes with the extra tf")):
        LanguageModel(data)


def test_importing_the_api_imports_none_of_the_extra():
    extra = {
        "tokenizers",
        "sentencepiece",
        "jinja2",
        "llguidance",
        "huggingface_hub",
        "litert_lm_builder",
    }
    script = f"import sys, tflgpu.api; assert not {extra} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
