"""Rings, recurrences, tables and containers, with LiteRT running the signatures."""

import io
import zipfile

import numpy as np
import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support import litert_engine
from support.bundles import (
    PIECES,
    bundle,
    bundle_of,
    embedding_bundle,
    embedding_of,
    sentencepiece_model,
    speaker,
    with_external_weights,
)
from support.language_models import TinyModel
from support.language_writer import PAD

from tflgpu import reference
from tflgpu.api import ContextFullError, InputError, LanguageModel, ModelError, load_module
from tflgpu.api.language import files
from tflgpu.api.language.embedders import load_embedder
from tflgpu.api.language.tokenizer import SentencePieceTokenizer
from tflgpu.frontend.importing.importer import import_tflite
from tflgpu.frontend.tflite.model import ModelParts
from tflgpu.runtime.execution.state import RestoreAndRepeat

TOKENS = np.random.default_rng(1).integers(6, 96, 48).tolist()
RING = {"form": "hf_bool", "window": 5, "ring": 8}
FORMS = {
    "window": {"form": "hf_bool", "window": 5},
    "ring": RING,
    "ring shorter than a call": RING | {"prefills": (12,)},
    "ring as long as its window": RING | {"window": 8, "prefills": (4, 8)},
    "padded by a token": {"recurrence": "tokens"},
    "padded by positions": {"recurrence": "positions", "has_embedder": True},
    "never padded": {"recurrence": "never"},
}


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    return litert_engine.install(monkeypatch)


def assert_feeds(model, tiny, tokens):
    expected = tiny.logits(model.tokens + tokens)
    assert np.linalg.norm(model.feed(tokens) - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize("form", FORMS)
def test_no_padding_enters_a_ring_or_a_recurrence(form, calls):
    tiny = TinyModel(capacity=48, **FORMS[form])
    model = LanguageModel(bundle(tiny))
    for length in 7, 1, 16, 6, 11, 7:
        assert_feeds(model, tiny, TOKENS[model.position : model.position + length])
    may_pad = form not in ("ring shorter than a call", "never padded")
    assert calls[0].startswith("prefill") == may_pad


def test_a_real_token_that_a_graph_takes_for_padding_still_counts():
    tiny = TinyModel(recurrence="tokens")
    assert_feeds(LanguageModel(bytes(tiny)), tiny, [*TOKENS[:6], PAD, *TOKENS[:9]])


@pytest.mark.parametrize("form", ["ring", "padded by a token"])
def test_a_state_that_cannot_be_rewound_comes_back_from_a_snapshot(form):
    tiny = TinyModel(capacity=80, vocabulary=len(PIECES), **FORMS[form])
    model = LanguageModel(bundle(tiny))
    system = {"role": "system", "content": "Be brief."}
    shared = len(model.tokenize("<s><turn>system\nBe brief.<end>\n<turn>user\n", markers=True))

    def cached(*texts):
        roles = ("user", "assistant", "user")
        history = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
        answer = model.chat([system, *history], max_tokens=3)
        list(answer)
        assert_feeds(model, tiny, [9])
        return answer.statistics.cached_tokens

    assert cached("Who are you?") == 0
    assert cached("I am") == shared
    assert cached("I am", "a model", "Why?") > shared + 4


def test_an_interrupted_feed_leaves_a_recurrence_as_it_was(monkeypatch):
    tiny = TinyModel(recurrence="tokens")
    model, call = LanguageModel(bytes(tiny)), litert_engine.Signature.__call__

    def interrupted(signature, *arrays):
        call(signature, *arrays)
        raise KeyboardInterrupt

    model.feed(TOKENS[:5])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(litert_engine.Signature, "__call__", interrupted)
        model.feed([7] * 20)
    assert model.tokens == TOKENS[:5]
    assert_feeds(model, tiny, TOKENS[5:8])


def test_a_recurrence_is_replayed_after_a_call_that_was_repaired(monkeypatch):
    tiny = TinyModel(recurrence="tokens")
    model, call = LanguageModel(bytes(tiny)), litert_engine.Signature.__call__

    def repaired(signature, *arrays):
        call(signature, *arrays)
        monkeypatch.setattr(litert_engine.Signature, "__call__", call)
        raise RestoreAndRepeat

    model.feed(TOKENS[:5])
    monkeypatch.setattr(litert_engine.Signature, "__call__", repaired)
    assert_feeds(model, tiny, TOKENS[5:12])


@pytest.mark.parametrize("weights", ["float", "int8", "int4", "int4_blocks"])
def test_a_large_table_is_read_from_the_file_by_rows(weights, tmp_path, monkeypatch, calls):
    monkeypatch.setattr(files, "LARGE_EMBEDDER", 0)
    tiny, seen = TinyModel(weights=weights, has_embedder=True, layers=1), []
    monkeypatch.setattr(litert_engine.Signature, "__call__", lambda _, *x: seen.extend(x) or [x[0]])
    (path := tmp_path / "m.litertlm").write_bytes(bundle(tiny))
    model = LanguageModel(path)
    model.feed([95])
    values, scales = tiny.parameters["table"]
    expected = values[95] * np.float32(scales[95]).repeat(tiny.width // scales.shape[1])
    np.testing.assert_array_equal(next(x for x in seen if x.shape == (1, 1, 64))[0, 0], expected)
    table = load_embedder(files.ModelFiles(path), "embeddings", tiny.vocabulary, None)
    found = table([95, 3, 95, 4])
    np.testing.assert_array_equal(found, np.concatenate([table([n]) for n in (95, 3, 95, 4)]))
    path.write_bytes(b"")
    with pytest.raises(ModelError, match="has changed since it was opened"):
        model.feed([3])


def test_a_model_with_small_tables_does_not_depend_on_its_file(tmp_path):
    tiny = TinyModel(has_embedder=True, layers=1)
    (path := tmp_path / "m.litertlm").write_bytes(bundle(tiny))
    model = LanguageModel(path)
    path.write_bytes(b"")
    assert_feeds(model, tiny, TOKENS[:9])


@pytest.mark.parametrize(("form", "length"), [("generative", 16), ("hf", 16), ("hf", 48)])
def test_a_placeholder_gives_the_graph_of_the_chosen_length(form, length):
    def decode(file, lengths=None):
        return import_tflite(ModelParts(memoryview(bytes(file)), None, lengths), None, "decode")

    resized = decode(TinyModel(form, capacity=37, layers=1), (37, length))
    exported = decode(TinyModel(form, capacity=length, layers=1))
    random = np.random.default_rng(0)
    inputs = [
        (3 * random.random(x.type.get_shape())).astype(f"{str(x.type.element_type)[0]}4")
        for x in exported.ops.first.args
    ]
    np.testing.assert_equal(reference.run(resized, inputs), reference.run(exported, inputs))


def test_a_table_with_a_row_a_position_limits_the_context():
    with pytest.raises(InputError, match="can be at most 37: the model has a table"):
        LanguageModel(bytes(TinyModel("generative", capacity=37, layers=1)), context=64)


def field(number, data):
    data = data.encode() if isinstance(data, str) else data
    key = bytes([number << 3 | 2] if number < 16 else [number << 3 & 127 | 130, number >> 4])
    return key + bytes([len(data)]) + data


def affixes(prefix, suffix):
    return field(2, prefix) + field(3, suffix)


def task(metadata, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO(b"\0\0\0\0")
    stream.seek(4)
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.writestr("TF_LITE_PREFILL_DECODE", bytes(speaker()))
        archive.writestr("TOKENIZER_MODEL", sentencepiece_model())
        archive.writestr("METADATA", field(6, "<s>") + field(5, "<end>") + metadata)
    return stream.getvalue()


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "templates",
    [
        field(8, affixes("<turn>U", "<end>\n<turn>M")),
        field(
            17, field(1, affixes("<turn>U", "<end>\n")) + field(2, affixes("<turn>M", "<end>\n"))
        ),
    ],
    ids=["one template", "one a role"],
)
def test_a_task_file_chats(templates, compression, tmp_path):
    (path := tmp_path / "m.task").write_bytes(task(templates, compression))
    model = LanguageModel(path)
    assert "".join(model.generate("Who")) == "I am a tiny model."
    list(model.generate("you", max_tokens=1))
    assert model.tokens == model.tokenize(
        "<s><turn>UWho<end>\n<turn>MI am a tiny model.<end>\n<turn>Uyou<end>\n<turn>MI",
        markers=True,
    )


def test_a_truncated_task_file_says_so():
    with pytest.raises(ModelError, match="the bundle is truncated or damaged"):
        LanguageModel(task(b"")[:-100])


def test_sentencepiece_may_have_a_letter_for_each_byte():
    model = ModelProto.FromString(sentencepiece_model())
    for letter in "ĠÃ©":
        model.pieces.add(piece=letter)
    tokenizer = SentencePieceTokenizer(model.SerializeToString(), "", True, spells_bytes=True)
    assert tokenizer.encode([" é"]) == [len(PIECES), len(PIECES) + 1, len(PIECES) + 2]
    assert tokenizer.decode(tokenizer.encode([" é"])) == " é"


def test_weights_may_lie_in_a_section_of_their_own():
    file = bytes(TinyModel(layers=1))
    graph, weights = with_external_weights(file)
    apart = bundle_of({"PREFILL_DECODE": graph}, {"PREFILL_DECODE": weights})
    assert str(load_module(apart).ops.first) == str(load_module(file).ops.first)
    with pytest.raises(ModelError, match="lies past its weights' end"):
        load_module(bundle_of({"PREFILL_DECODE": graph}, {"PREFILL_DECODE": weights[:99]}))


def test_texts_are_embedded_by_the_shortest_signature_that_holds_them(calls):
    model = LanguageModel(embedding_bundle())
    found = model.embed(["Who are you", "<end>123456"])
    expected = [embedding_of("Who", " are", " you"), embedding_of(*"<end>123456")]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert calls == ["encoder_1x8", "encoder_1x32"]
    np.testing.assert_allclose(model.embed("I", 4), embedding_of("I", dimensions=4), atol=1e-5)
    with pytest.raises(ContextFullError, match="33 tokens, and the model takes 32"):
        model.embed(["x" * 31])
    with pytest.raises(ModelError, match="only embeds text"):
        model.generate("Who")
