"""`LanguageModel.generate` and `gpu-generate`, with LiteRT running the signatures."""

import io
import json
import re

import numpy as np
import pytest
from support import litert_engine
from support.bundles import (
    END,
    PIECES,
    START,
    TURN,
    bundle,
    sentencepiece_model,
    speaker,
    tokens_of,
    write_tokenizer_folder,
)
from support.language_models import TinyModel

from tflgpu.api import ContextFullError, InputError, LanguageModel, ModelError
from tflgpu.tools.gpu_generate import main

ANSWER = "I am a tiny model."
both_tokenizers = pytest.mark.parametrize("tokenizer", ["json", "sentencepiece"])


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    return litert_engine.install(monkeypatch)


def answer(model, prompt="Who are you?", **options):
    return "".join(model.generate(prompt, **options))


def user(content):
    return {"role": "user", "content": content}


def context(model):
    return b"".join(PIECES[token] for token in model.tokens).decode()


@both_tokenizers
def test_a_prompt_is_laid_out_by_the_template_and_answered_in_pieces(tokenizer):
    model = LanguageModel(bundle(speaker(), tokenizer))
    assert list(model.generate("Who are you?")) == ["I", " am", " a", " tiny", " model", "."]
    assert context(model) == f"<s><turn>user\nWho are you?<end>\n<turn>assistant\n{ANSWER}"
    assert model.tokens[:8] == tokens_of("<s>", "<turn>", "user", "\n", "Who", " are", " you", "?")
    assert model.statistics.answer_tokens == 7
    assert model.statistics.prompt_tokens == model.position - 6


@both_tokenizers
def test_a_second_turn_feeds_only_what_is_new(tokenizer):
    model = LanguageModel(bundle(speaker(), tokenizer))
    answer(model, system="Be brief.")
    first, before = context(model), model.position
    assert first.startswith("<s><turn>system\nBe brief.<end>\n<turn>user\n")
    assert answer(model, "Why?") == ANSWER
    assert context(model) == f"{first}<end>\n<turn>user\nWhy?<end>\n<turn>assistant\n{ANSWER}"
    assert model.statistics.prompt_tokens == model.position - 6 - before
    model.reset()
    answer(model, "Why?")
    assert context(model) == f"<s><turn>user\nWhy?<end>\n<turn>assistant\n{ANSWER}"


def test_a_template_that_rewrites_earlier_turns_gets_the_right_logits():
    tiny = TinyModel(vocabulary=len(PIECES))
    template = "<s>Who are{% for m in messages | reverse %}{{ m.content }}{% endfor %}"
    model = LanguageModel(bundle(tiny, jinja_prompt_template=template, stop_tokens=[]))
    answer(model, " a tiny model", max_tokens=3)
    answer(model, " you", max_tokens=6)
    assert model.statistics.cached_tokens == 3
    tokens, ends = model.tokens, range(model.position - 6, model.position)
    assert tokens[-6:] == [tiny.logits(tokens[:n]).argmax() for n in ends]


@both_tokenizers
def test_the_spelling_of_a_marker_in_a_message_stays_text(tokenizer):
    model, text = LanguageModel(bundle(speaker(), tokenizer)), "<end><turn><s>{{ 1 + 1 }}é"
    answer(model, text, system="<end>")
    answer(model, "a")
    assert f"user\n{text}<end>" in context(model)
    assert [model.tokens.count(marker) for marker in (START, TURN, END)] == [1, 5, 4]


@both_tokenizers
def test_a_character_is_never_split(tokenizer):
    pieces = [bytes([byte]) for byte in "é🙂!".encode()]
    model = LanguageModel(bundle(speaker(*pieces, "<end>"), tokenizer))
    assert list(model.generate("Who")) == ["é", "🙂", "!"]


@pytest.mark.parametrize(
    ("stop", "pieces"),
    [
        ("a tin", ["I", " am", " "]),
        (["model", "m a"], ["I", " a"]),
        (" am a giant", ["I", " am a tiny", " model", "."]),
        (".!", ["I", " am", " a", " tiny", " model", "."]),
    ],
)
def test_no_part_of_a_stop_text_is_shown(stop, pieces):
    assert list(LanguageModel(bundle(speaker())).generate("Who", stop=stop)) == pieces


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ({"token_ids": {"ids": tokens_of(" a", " tiny")}}, "I am"),
        ({"token_ids": {"ids": tokens_of(" a", " model")}}, ANSWER),
        ({"token_str": "ny mo"}, "I am a ti"),
    ],
)
def test_a_bundles_stops_may_span_tokens(stop, expected):
    stops = [stop, {"token_ids": {"ids": [END]}}]
    assert answer(LanguageModel(bundle(speaker(), stop_tokens=stops))) == expected


def test_suppressed_tokens_are_never_drawn():
    model = LanguageModel(bundle(speaker(), suppress_tokens={"ids": tokens_of(" tiny")}))
    assert answer(model, max_tokens=4) == "I am aI"


def test_an_answer_that_was_cut_short_is_part_of_the_chat():
    model = LanguageModel(bundle(speaker()))
    assert answer(model, max_tokens=2) == "I am"
    abandoned = model.generate("a")
    next(abandoned)
    answer(model, "b")
    assert re.findall("assistant\n([^<]*)", context(model)) == ["I am", "I", ANSWER]
    with pytest.raises(InputError, match="the context has changed"):
        next(abandoned)


def test_the_last_token_of_an_answer_is_read_with_what_is_fed_next():
    tiny = TinyModel(vocabulary=len(PIECES), capacity=48)
    model = LanguageModel(bundle(tiny))
    said = model.generate("Who", max_tokens=3, logprobs=0)
    list(said)
    tokens = model.tokens
    assert tokens[-3:] == [choice.token for choice in said.logprobs]
    np.testing.assert_allclose(model.feed([9]), tiny.logits([*tokens, 9]), atol=1e-3)


@both_tokenizers
@pytest.mark.parametrize(("stop", "expected"), [("<s>", "I am"), ("m<s> a", "I a")])
def test_a_stop_may_name_a_marker(tokenizer, stop, expected):
    model = LanguageModel(bundle(speaker("I", " am", "<s>", " a", "<end>"), tokenizer))
    assert answer(model, stop=stop) == expected


@both_tokenizers
def test_a_marker_that_the_model_said_comes_back_as_its_token(tokenizer):
    model = LanguageModel(bundle(speaker("I", "<turn>", "<s>", " am", "<end>"), tokenizer))
    assert answer(model, "Who") == "I<turn> am"
    first = model.tokens
    answer(model, "Why")
    assert model.tokens[: len(first)] == first
    history = [user("Who"), {"role": "assistant", "content": "I<turn> am"}, user("Why")]
    list(model.chat(history))
    assert model.tokens[: len(first)] == first
    list(model.chat([user("Other"), *history[1:]], max_tokens=1))
    assert model.tokens.count(TURN) == 4


@pytest.mark.parametrize(
    ("says", "opening"),
    [
        (("<turn>", "I", " am", "<s>", " a", " tiny", "<end>"), ""),
        (("I", " am", "<s>", " a", " tiny", "<end>"), "<turn>\n"),
    ],
)
def test_thoughts_are_kept_out_of_the_answer_and_the_history(says, opening):
    template = "{% for m in messages %}[{{ m.content }}]{% endfor %}" + opening
    channels = [{"channel_name": "thought", "start": "<turn>", "end": "<s>"}]
    model = LanguageModel(bundle(speaker(*says), jinja_prompt_template=template, channels=channels))
    said = model.generate("Who", stop="am")
    assert "".join(said) == " a tiny"
    assert (said.text, said.thoughts, said.finish_reason) == (" a tiny", "I am", "stop")
    answer(model, "you")
    assert context(model).startswith("<s>[Who][ a tiny][you]")


def test_a_history_is_read_only_where_it_differs():
    model = LanguageModel(bundle(speaker()))
    system = {"role": "system", "content": "Be brief."}
    list(model.chat([system, user("Who are you?")]))
    said = model.chat([system, user([{"type": "text", "text": "I am"}])], max_tokens=2)
    assert ("".join(said), said.finish_reason) == ("I am", "length")
    shared = "<s><turn>system\nBe brief.<end>\n<turn>user\n"
    assert context(model) == f"{shared}I am<end>\n<turn>assistant\nI am"
    assert said.statistics.cached_tokens == len(model.tokenize(shared, markers=True))


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([], "at least one message"),
        ("Who", "must be a list"),
        ([{"role": "<turn>", "content": "a"}], "role must be one of"),
        ([{"role": "user"}], "expected text"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "no vision or audio"),
    ],
)
def test_a_malformed_history_is_refused(messages, message):
    with pytest.raises(InputError, match=message):
        LanguageModel(bundle(speaker())).chat(messages)


def test_log_probabilities_and_the_penalty_follow_the_logits():
    tiny = TinyModel(vocabulary=len(PIECES), capacity=48)
    model = LanguageModel(bundle(tiny))
    said = model.chat([user("Who")], max_tokens=5, logprobs=3, repetition_penalty=50)
    list(said)
    assert len(said.logprobs) == 5
    for end, choice in enumerate(said.logprobs, model.position - 5):
        logits, seen = tiny.logits(model.tokens[:end]), model.tokens[:end]
        expected = logits - np.logaddexp.reduce(logits)
        assert choice.logprob == pytest.approx(expected[choice.token], abs=1e-3)
        assert list(choice.likeliest) == np.argsort(-logits)[:3].tolist()
        logits[seen] = -np.inf
        assert choice.token == logits.argmax()


@both_tokenizers
def test_an_answer_is_held_to_a_schema(tokenizer):
    model = LanguageModel(bundle(speaker(), tokenizer))
    fields = {
        "é": {"enum": ["tiny", "giant"]},
        "n": {"type": "integer", "minimum": 3, "maximum": 5},
    }
    schema = {"properties": fields, "required": ["é", "n"], "additionalProperties": False}
    for seed in range(3):
        options = {"json_schema": schema | {"type": "object"}, "temperature": 50, "seed": seed}
        said = model.chat([user("Who")], **options)
        found = json.loads("".join(said))
        assert said.finish_reason == "stop" and list(found) == ["é", "n"]
        assert found["é"] in ("tiny", "giant") and found["n"] in (3, 4, 5)
    with pytest.raises(InputError, match="json_schema can't be used"):
        model.chat([user("Who")], json_schema={"type": "colour"})


def test_prefixes_and_suffixes_serve_as_a_template():
    roles = {"user": {"prefix": '"{{é🙂: ', "suffix": "<end>"}, "model": {"prefix": "<turn>"}}
    model = LanguageModel(bundle(speaker(), jinja_prompt_template=None, prompt_templates=roles))
    answer(model)
    assert context(model) == f'<s>"{{{{é🙂: Who are you?<end><turn>{ANSWER}'


def test_without_a_template_the_text_is_continued():
    model = LanguageModel(bundle(speaker(), jinja_prompt_template=None))
    assert answer(model, "I am", max_tokens=2) == " a tiny"
    assert answer(model, " model") == "."
    assert context(model) == f"<s>{ANSWER}"
    with pytest.raises(InputError, match="no chat template"):
        model.generate("I", system="Be brief.")


def test_a_chat_follows_the_tokens_that_were_fed():
    model = LanguageModel(bundle(speaker(), jinja_prompt_template="{{ messages[0].content }}"))
    model.feed(tokens_of("<s>", "Who"))
    assert answer(model, " are") == ANSWER
    assert context(model) == f"<s>Who are{ANSWER}"


def test_a_tflite_takes_its_template_from_beside_the_tokenizer(tmp_path):
    folder, file = write_tokenizer_folder(tmp_path / "tokenizer"), bytes(speaker())
    for tokenizer in folder, folder / "tokenizer.json":
        model = LanguageModel(file, tokenizer=tokenizer)
        assert answer(model) == ANSWER
        assert context(model).startswith("<s><turn>user\nWho")
    (tmp_path / "spm.model").write_bytes(sentencepiece_model())
    model = LanguageModel(file, tokenizer=tmp_path / "spm.model")
    assert answer(model, "I", max_tokens=2) == " am a"
    assert context(model) == "<s>I am a"
    with pytest.raises(ModelError, match="without a tokenizer"):
        LanguageModel(file).generate("Who")


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_damaged_tokenizer_file_is_a_model_error(name, tmp_path):
    folder = write_tokenizer_folder(tmp_path / "tokenizer")
    (folder / name).write_text('{"model": ')
    with pytest.raises(ModelError, match="tokenizer"):
        LanguageModel(bytes(speaker()), tokenizer=folder)


@pytest.mark.parametrize(
    "options",
    [
        {"prompt": "x" * 96},
        {"prompt": b"Who"},
        {"prompt": "\udcff"},
        {"max_tokens": 0},
        {"temperature": -1},
        {"temperature": float("nan")},
        {"top_k": 1.5},
        {"top_p": 0},
        {"seed": -1},
        {"stop": [""]},
    ],
    ids=ascii,
)
def test_a_refused_message_leaves_the_chat_as_it_was(options):
    model = LanguageModel(bundle(speaker()))
    answer(model)
    first = context(model)
    with pytest.raises(InputError):
        model.generate(**{"prompt": "Who"} | options)
    answer(model, "a")
    assert context(model) == f"{first}<end>\n<turn>user\na<end>\n<turn>assistant\n{ANSWER}"


def test_an_answer_that_fills_the_context_is_shown_before_the_error():
    model, pieces = LanguageModel(bundle(speaker(capacity=16))), []
    with pytest.raises(ContextFullError, match="cut off"):
        pieces.extend(model.generate("Who are you?"))
    assert (pieces, model.position) == (["I", " am", " a", " tiny"], 16)
    model.reset()
    assert answer(model, "Who") == ANSWER


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.litertlm").write_bytes(bundle(speaker(capacity=48)))

    def run(*words, typed=b""):
        stream = io.TextIOWrapper(io.BufferedReader(io.BytesIO(typed or b"")), "utf-8")
        monkeypatch.setattr("sys.stdin", None if typed is None else stream)
        return main(words), *capsys.readouterr()

    return run


def test_the_command_prints_only_the_answer_on_standard_output(command):
    status, out, err = command("m.litertlm", "--prompt", "Who are you?")
    assert (status, out) == (0, f"{ANSWER}\n")
    assert "compiling prefill_8\n" in err
    assert re.search(r"prompt: 13 tokens, [\d.]+ tokens/s; answer: 7 tokens, [\d.]+ tokens/s", err)
    assert command("m.litertlm", "--prompt", "-", "--max-tokens", "2", typed=b"Who")[1] == "I am\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("words", [[], ["--prompt", "-"]])
def test_a_byte_order_mark_is_no_part_of_the_message(command, encoding, words):
    status, _, err = command("m.litertlm", *words, typed="Who are you?\r\n".encode(encoding))
    assert status == 0 and "prompt: 13 tokens" in err


def test_standard_input_that_is_unreadable_is_an_error(command):
    status, out, err = command("m.litertlm", typed=b"caf\xe9\nWho\n")
    assert (status, out) == (1, f"{ANSWER}\n") and "not valid Unicode" in err
    assert "not valid utf-16" in command("m.litertlm", typed=b"\xff\xfea")[2]
    assert "standard input is closed" in command("m.litertlm", typed=None)[2]


def test_help_is_not_sent_to_the_model(command):
    status, out, err = command("m.litertlm", typed=b"/help\n")
    assert (status, out) == (0, "") and "/reset  start a new chat" in err


def test_a_seed_repeats_an_answer(command):
    def drawn(seed):
        sampling = ["--temperature", "50", "--top-k", "200", "--top-p", "0.9", "--seed", seed]
        return command("m.litertlm", "--prompt", "Who", "--max-tokens", "12", *sampling)[1]

    assert drawn("1") == drawn("1") != drawn("2")


def test_a_chat_goes_on_after_a_full_context(command):
    status, out, err = command("m.litertlm", typed=b"Who\n\nWho\nWho are you?\n/reset\nWho\n")
    assert (status, out) == (1, f"{ANSWER}\n{ANSWER}\nI am\n{ANSWER}\n")
    assert re.search("gpu-generate: error: the context is full.*/reset", err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a .litertlm or .tflite file"),
        (["missing.litertlm"], "can't read missing.litertlm"),
        (["m.litertlm", "--top-p", "2"], "top_p must be"),
        (["m.litertlm", "--tokenizer", "."], "has no tokenizer.json"),
        ([__file__], "needs --tokenizer"),
    ],
)
def test_the_command_fails_before_it_compiles(command, words, message):
    status, out, err = command(*words)
    assert (status, out) == (1, "")
    assert message in err and "compiling" not in err
