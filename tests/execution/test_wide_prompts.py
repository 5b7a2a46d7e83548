"""`LanguageModel` reads a long prompt with a wider call than its file has."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from support.language_models import TinyModel

from tflgpu.api import LanguageModel
from tflgpu.api.language import planner, steps
from tflgpu.api.language.padding import Padding
from tflgpu.api.language.widening import Widener
from tflgpu.api.model import executable_of
from tflgpu.passes import widen_prefill

TOKENS = np.random.default_rng(1).integers(0, 96, 200).tolist()


@pytest.fixture
def calls(monkeypatch, empty_cache):
    """The steps that are called, of which the wider take less time for a token."""
    made = []
    call = steps.Step.__call__
    monkeypatch.setattr(steps.Step, "__call__", lambda *a: made.append(a[0]) or call(*a))
    monkeypatch.setattr(planner, "time_calls", lambda lengths, _run: [500 + n for n in lengths])
    return made


def assert_follows(model, tiny, count):
    end = model.position + count
    expected = tiny.logits(TOKENS[:end])
    found = model.feed(TOKENS[model.position : end])
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


def weights_of(step):
    """Its constants that are larger than a norm's scale."""
    return {blob.digest for blob in executable_of(step.model).program.data if len(blob.data) > 1024}


@pytest.mark.slow
@pytest.mark.parametrize("form", ["generative", "hf_bool"])
def test_only_a_long_prompt_compiles_and_takes_the_wide_call(form, calls):
    tiny = TinyModel(form, "int8", prefills=(32,), capacity=170)
    stages = []
    model = LanguageModel(bytes(tiny), progress=stages.append)
    assert_follows(model, tiny, 20)
    assert stages[-1] == "compiling prefill_32"
    # It would pass the caches' end, so it starts earlier.
    assert_follows(model, tiny, 149)
    model.reset()
    assert_follows(model, tiny, 140)
    assert_follows(model, tiny, 9)
    assert [step.length for step in calls] == [32, 1, 160, 1, 160, 1, 32, 1]
    assert stages[-2:] == ["compiling prefill_32", "compiling prefill_32 for 160 tokens"]
    narrow, _, wide = calls[:3]
    assert weights_of(wide) == weights_of(narrow) != set()


@pytest.mark.slow
def test_a_declined_prefill_keeps_its_plan_and_is_not_tried_again(calls, monkeypatch):
    monkeypatch.setattr(widen_prefill, "row_axis", lambda _op, _axes: None)
    tiny = TinyModel("generative", "int8", prefills=(32,), capacity=170)
    stages = []
    for _ in range(2):
        assert_follows(LanguageModel(bytes(tiny), progress=stages.append), tiny, 140)
    assert [step.length for step in calls] == 2 * [32, 32, 32, 32, 32, 1]
    assert stages.count("compiling prefill_32 for 160 tokens") == 1


def planned(seconds, count):
    """The lengths of a new model's calls for a prompt, and whether it compiled the wide one."""
    made = {length: SimpleNamespace(length=length, padding=Padding()) for length in seconds}
    wide, compiled = made.pop(512), []
    widener = Widener(max(made), 2048, lambda chunks: compiled.append(chunks) or wide, "a model")
    plan = planner.Planner(made, widener, "a model").plan(count, 2048, lambda s: seconds[s.length])
    return [step.length for step in plan], bool(compiled)


@pytest.mark.parametrize("wide", [0.001, 0.003, 0.005, 0.030])
def test_no_prompt_takes_longer_than_a_longer_one(wide, empty_cache):
    seconds = {1: 0.0005, 64: 0.002, 512: wide}
    counts = [1, 4, 5, 64, 65, 66, 127, 128, 129, 192, 193, 512, 513, 600]
    at_least = seconds | {512: max(wide, seconds[64])}
    times = [sum(map(at_least.get, planned(seconds, count)[0])) for count in counts]
    assert all(shorter <= longer + 1e-9 for shorter, longer in pairwise(times))


def test_the_wide_call_is_compiled_only_to_be_timed_once_or_made(empty_cache):
    seconds = {1: 0.0005, 64: 0.002, 512: 0.005}
    assert planned(seconds, 64) == ([64], False)
    assert planned(seconds, 128) == ([64, 64], True)
    assert planned(seconds, 128) == ([64, 64], False)
    assert planned(seconds, 192) == ([512], True)


def test_a_wide_call_too_slow_to_time_is_not_compiled_for_a_short_prompt(empty_cache):
    assert planned({1: 0.02, 64: 0.15, 512: 1.0}, 128) == ([64, 64], False)
