"""`gpu-bench` on a language model's bundle: how many tokens a second it reads and says."""

import argparse
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...api import LanguageModel
from ...runtime.drivers.devices import select_device
from ..common import UsageError

_PROMPT_TOKENS = 512
_ANSWER_TOKENS = 64
_PROMPTS = 3
_WORDS = "A model reads a prompt, and then it says one token after another. "


def add_language_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a bundle, without --signature").add_argument
    add("--prompt-tokens", type=int, metavar="N", help=f"by default {_PROMPT_TOKENS}, if they fit")
    add("--answer-tokens", type=int, metavar="N", help=f"by default {_ANSWER_TOKENS}, if they fit")
    add(
        "--context", type=int, metavar="N", help="the tokens to hold, where the file leaves it open"
    )


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    for name in "prompt_tokens", "answer_tokens":
        if (count := getattr(arguments, name)) is not None and count < 1:
            raise UsageError(f"--{name.replace('_', '-')} must be at least 1")
    start = time.perf_counter()
    precision = arguments.precision or "f32"
    model = LanguageModel(
        arguments.graph, precision, arguments.target, arguments.device, context=arguments.context
    )
    record = {
        "model": str(arguments.graph),
        "device": str(select_device(arguments.device)),
        "precision": precision,
        "context": model.capacity,
        "init_ms": 1000 * (time.perf_counter() - start),
    }
    if arguments.dry_run:
        return record
    return record | (_embedding if model.only_embeds else _chat)(model, arguments)


def _rate(name: str, tokens: int, seconds: float) -> dict[str, Any]:
    return {f"{name}_tokens": tokens, f"{name}_tokens_per_second": tokens / seconds}


def _chat(model: LanguageModel, arguments: argparse.Namespace) -> dict[str, Any]:
    said = arguments.answer_tokens or min(_ANSWER_TOKENS, model.capacity // 4 or 1)
    read = arguments.prompt_tokens or max(min(_PROMPT_TOKENS, model.capacity - said), 1)
    if read + said > model.capacity:
        raise UsageError(f"{read} and {said} tokens are more than the model's {model.capacity}")
    vocabulary_size = len(model.feed([0]))
    tokens: list[int] = np.random.default_rng(0).integers(0, vocabulary_size, read).tolist()
    times: list[float] = []
    logits = np.zeros(1)
    for _ in range(1 + _PROMPTS):  # The first is a warm-up.
        model.reset()
        start = time.perf_counter()
        logits = model.feed(tokens)
        times.append(time.perf_counter() - start)
    start = time.perf_counter()
    for _ in range(said):
        logits = model.feed([int(logits.argmax())])
    answer = _rate("answer", said, time.perf_counter() - start)
    return _rate("prompt", read, statistics.median(times[1:])) | answer


def _embedding(model: LanguageModel, arguments: argparse.Namespace) -> dict[str, Any]:
    model.embed(" ")
    room = model.capacity - model.statistics.prompt_tokens
    count = arguments.prompt_tokens or min(_PROMPT_TOKENS, room)
    text = model.detokenize(model.tokenize(_WORDS * count)[:count])
    times: list[float] = []
    for _ in range(1 + _PROMPTS):
        model.embed(text)
        times.append(model.statistics.prompt_seconds)
    return _rate("prompt", model.statistics.prompt_tokens, statistics.median(times[1:]))


def lines(record: dict[str, Any]) -> Iterator[str]:
    yield f"device: {record['device']}"
    yield f"ready after {record['init_ms'] / 1000:.2f} s, with room for {record['context']} tokens"
    for name in "prompt", "answer":
        if count := record.get(f"{name}_tokens"):
            yield f"{name}: {count} tokens, {record[f'{name}_tokens_per_second']:.1f} tokens/s"
    if peak := record.get("peak_memory_mb"):
        yield f"memory: a peak of {peak:,.1f} MB in this process"
