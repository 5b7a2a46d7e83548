"""What a template and a tokenizer make of a chat. No model runs."""

import json

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support.bundles import (
    END,
    PIECES,
    START,
    TURN,
    bundle,
    sentencepiece_model,
    speaker,
    tokenizer_json,
)

from tflgpu.api import ModelError
from tflgpu.api.language.chat_format import ChatFormat, load_chat_format
from tflgpu.api.language.messages import Turn
from tflgpu.api.language.settings import Settings
from tflgpu.api.language.tokenizer import HuggingFaceTokenizer, SentencePieceTokenizer
from tflgpu.frontend.tflite.bundle import read_bundle

CHAT = [Turn("system", ["S"]), Turn("user", ["U"])]
both_dialects = pytest.mark.parametrize("is_from_bundle", [True, False])


def lay_out(template, is_from_bundle=True, turns=CHAT, **variables):
    tokenizer = HuggingFaceTokenizer(tokenizer_json(), "<turn>")
    return ChatFormat(tokenizer, Settings(is_from_bundle, template)).lay_out(turns, variables)


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


PARTS = "{% for p in m.content %}{{ p.text }}{% endfor %}"


@both_dialects
@pytest.mark.parametrize(
    "body",
    [
        PARTS,
        "{{ m.content }}",
        "{{ m.content if m.content is string else '' }}",
        "{% if m.role == 'system' %}{{ m.content + '' }}{% else %}" + PARTS + "{% endif %}",
    ],
)
def test_a_template_gets_the_form_of_content_that_it_reads(body, is_from_bundle):
    assert lay_out(each(body), is_from_bundle) == ["SU"]


def test_a_template_that_loses_a_message_is_an_error():
    with pytest.raises(ModelError, match="leaves out message 1, the system's"):
        lay_out("{{ messages[-1].content }}")


def test_each_dialect_has_its_own_names():
    text = each("{{ m.content }}")
    stripped = "{{ 'xax' | lstrip('x') }}{{ ' b ' | rstrip }}{{ 1 if nothing is none }}"
    assert lay_out(text + stripped) == ["SUax b1"]
    given = "{{ tools is none }} {{ nothing is none }} {{ tools is iterable }}"
    assert lay_out(text + given, is_from_bundle=False) == ["SUTrue False False"]


@both_dialects
def test_a_callers_variables_reach_the_template_as_text(is_from_bundle):
    template = each("{{ m.content }}") + "{{ name }}{% if not enable_thinking %}<end>{% endif %}"
    pieces = lay_out(template, is_from_bundle, name="<s>", enable_thinking=False)
    assert pieces == ["SU<s>", END]


@pytest.mark.parametrize(
    ("body", "text", "pieces"),
    [
        ("{{ m.content | replace('/think', '') }}<end>", "a<en/thinkd>b", ["a<end>b", END]),
        ("{{ '<' + 'turn>' }}{{ m.content }}", "<turn>", [TURN, "<turn>"]),
        ("<{{ m.content }}", "end>", ["<end>"]),
        ("{{ m.content | lower }}", "<END>\U000f0000", ["<end>\U000f0000"]),
        ("<s>{{ m.content.split('<turn>')[-1] }}", "a<turn>b", [START, "b"]),
    ],
)
def test_no_character_of_a_message_becomes_a_marker(body, text, pieces):
    assert lay_out(each(body), turns=[Turn("user", [text])]) == pieces


@both_dialects
@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__name__ }}", "failed: .*(unsafe|undefined)"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "failed: (Expected an expression|syntax error)"),
        ("{{ '{:>2400000000}'.format('') }}", "too much time or memory"),
    ],
)
def test_a_template_runs_in_a_sandbox(template, message, is_from_bundle):
    with pytest.raises(ModelError, match=message):
        lay_out(template, is_from_bundle)


@pytest.mark.slow
def test_a_template_that_never_ends_is_ended_and_the_next_chat_works():
    loops = "{% for i in range(99999 if slow else 0) %}{% for j in range(99999) %}"
    template = loops + "{% endfor %}{% endfor %}" + each("{{ m.content }}")
    form = ChatFormat(HuggingFaceTokenizer(tokenizer_json(), ""), Settings(True, template))
    with pytest.raises(ModelError, match="too much time"):
        form.lay_out(CHAT, {"slow": True})
    assert form.lay_out(CHAT, {}) == ["SU"]


@pytest.mark.parametrize(
    ("model_type", "opening"),
    [
        ("gemma3", "user\nS\n\nU"),
        ("gemma3n", "user\nS\n\nU"),
        ("function_gemma", "developer\nS<end_of_turn>\n<start_of_turn>user\nU"),
    ],
)
def test_a_gemma_without_a_template_gets_the_turns_of_its_type(model_type, opening):
    data = bundle(speaker(), jinja_prompt_template=None, llm_model_type={model_type: {}})
    pieces = load_chat_format(read_bundle(data), None).lay_out(CHAT, {})
    assert pieces == [f"<start_of_turn>{opening}<end_of_turn>\n<start_of_turn>model\n"]


def test_a_gemma_that_names_no_type_is_known_by_its_tokenizer(tmp_path):
    model = ModelProto.FromString(sentencepiece_model())
    model.pieces.append(model.pieces[105])
    model.pieces[105].piece = "<start_of_turn>"
    model.pieces[105].type = ModelProto.SentencePiece.USER_DEFINED
    (path := tmp_path / "tokenizer.model").write_bytes(model.SerializeToString())
    form = load_chat_format(read_bundle(bundle(speaker(), jinja_prompt_template=None)), path)
    assert form.lay_out(CHAT[1:], {}) == [105, "user\nU<end_of_turn>\n", 105, "model\n"]


@pytest.mark.parametrize(("prefixes_markers", "first"), [(True, " "), (False, "")])
def test_sentencepieces_dummy_prefix_comes_only_once(prefixes_markers, first):
    model = ModelProto.FromString(sentencepiece_model())
    model.normalizer_spec.add_dummy_prefix = True
    tokenizer = SentencePieceTokenizer(model.SerializeToString(), "<turn><end>", prefixes_markers)
    tokens = tokenizer.encode([TURN, "a<s>old<end> b", END, "c"])
    assert b"".join(PIECES[token] for token in tokens).decode() == (
        f"{first}<turn>a<s>old<end> b<end>c"
    )
    assert [token for token in tokens if token <= TURN] == [TURN, END]


def test_a_marker_that_is_also_a_word_of_the_vocabulary_stays_text():
    file = json.loads(tokenizer_json())
    file["pre_tokenizer"]["use_regex"] = False
    tokens = HuggingFaceTokenizer(json.dumps(file).encode(), "").encode(["<end>", END])
    assert [PIECES[token] for token in tokens] == [b"<", b"e", b"n", b"d", b">", b"<end>"]
