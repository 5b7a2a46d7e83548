"""A language model that is ready on a device."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import is_bundle, read_bundle
from .chat_format import ChatFormat, load_chat_format
from .decoder import ContextFullError, Decoder, Progress
from .sampling import Sampler, check_count
from .streaming import texts_of, until_stop
from .template import Message

_EMBEDDER = "tf_lite_embedder"


@dataclass
class Statistics:
    """Of one call of `generate`. The times leave out what the caller does between pieces."""

    prompt_tokens: int = 0
    """Those that were not in the context already."""
    prompt_seconds: float = 0.0
    answer_tokens: int = 0
    """Those that were sampled, stop tokens too."""
    answer_seconds: float = 0.0
    """From the first of them, which comes with the prompt, to the last."""

    @property
    def prompt_rate(self) -> float:
        """Tokens a second, or 0 if there were none to time."""
        return self.prompt_seconds and self.prompt_tokens / self.prompt_seconds

    @property
    def answer_rate(self) -> float:
        return self.answer_seconds and (self.answer_tokens - 1) / self.answer_seconds


@dataclass
class _Chat:
    earlier: list[int]
    """The tokens before its messages. Without a template, they are all there is."""
    messages: list[Message] = field(default_factory=list[Message])
    answer: list[str] = field(default_factory=list[str])
    """The pieces of the last answer so far."""

    def record(self, pieces: Iterator[str]) -> Generator[str]:
        for piece in pieces:
            self.answer.append(piece)
            yield piece


class LanguageModel:
    """A .litertlm bundle or a .tflite model, given as a path or as bytes, and one context.

    `tokenizer` is a tokenizer.json, a SentencePiece model, or a folder with one. Only `generate`
    needs one, and a bundle brings its own. `progress` is called with the name of each stage of
    loading. Threads may not use one model at the same time.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        precision: str = "f32",
        target: str | None = None,
        device: int | str | None = None,
        tokenizer: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        progress = progress or (lambda _stage: None)
        progress("reading the model")
        data = read_file(source) if isinstance(source, str | os.PathLike) else memoryview(source)
        bundle = read_bundle(data) if is_bundle(data) else None
        self._format = load_chat_format(bundle, tokenizer)
        self._decoder = Decoder(
            bundle.model() if bundle else data,
            bundle.model(_EMBEDDER) if bundle and bundle.find("TFLiteModel", _EMBEDDER) else None,
            progress,
            precision=precision,
            target=target,
            device=device,
        )
        self._chat: _Chat | None = None
        self.statistics = Statistics()

    @property
    def position(self) -> int:
        """How many tokens the context holds."""
        return self._decoder.position

    @property
    def capacity(self) -> int:
        """How many it can hold."""
        return self._decoder.capacity

    @property
    def tokens(self) -> list[int]:
        """A copy of the context."""
        return list(self._decoder.tokens)

    def feed(self, tokens: Iterable[int]) -> Array:
        """Append tokens to the context, and give the float32 logits of the token that follows."""
        logits = self._decoder.feed(tokens)
        self._chat = None
        return logits

    def reset(self) -> None:
        """Empty the context, and forget the chat."""
        self._decoder.reset()
        self._chat = None

    def generate(
        self,
        prompt: str,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        seed: int | None = None,
        system: str | None = None,
        stop: str | Iterable[str] = (),
    ) -> Generator[str]:
        """Answer the next message of the chat, in pieces of text as they are made.

        A model without a chat template continues the text instead. The answer ends at one of the
        model's stop tokens, before a text in `stop`, or after `max_tokens`. `system` becomes the
        chat's system message.
        """
        if (form := self._format) is None:
            raise ModelError(
                "the model comes without a tokenizer: name its tokenizer.json or tokenizer.model"
            )
        check_count("max_tokens", max_tokens, 1)
        sampler = Sampler(temperature, top_k, top_p, seed)
        stops = [stop] if isinstance(stop, str) else list(stop)
        if not all(map(form.tokenizer.escape, stops)):
            raise InputError("a stop text can't be empty")
        chat, context = self._next_turn(form, prompt, system)
        self._decoder.checked(context, 0)
        self._chat, self.statistics = chat, Statistics()
        runs = until_stop(self._sample(chat, context, form, sampler, max_tokens), form.stop_tokens)
        texts = texts_of(runs, form.tokenizer, [] if form.template else context)
        return chat.record(until_stop(texts, form.stop_texts + stops))

    def _next_turn(
        self, form: ChatFormat, prompt: str, system: str | None
    ) -> tuple[_Chat, list[int]]:
        """The chat with one more message, and the whole context that it needs."""
        chat, escape = self._chat or _Chat(self.tokens), form.tokenizer.escape
        messages = list(chat.messages)
        if form.template:
            if messages:
                messages.append({"role": "assistant", "content": escape("".join(chat.answer))})
            if system is not None:
                others = [message for message in messages if message["role"] != "system"]
                messages = [{"role": "system", "content": escape(system)}, *others]
            messages.append({"role": "user", "content": escape(prompt)})
            tokens = form.encode_chat(messages)
        elif system is None:
            tokens = form.tokenizer.encode(escape(prompt))
        else:
            raise InputError("the model has no chat template, so it takes no system message")
        if not chat.earlier and tokens[: len(form.start)] != form.start:
            tokens = form.start + tokens
        context = chat.earlier + tokens
        return _Chat(chat.earlier if form.template else list(context), messages), context

    def _sample(
        self, chat: _Chat, context: list[int], form: ChatFormat, sampler: Sampler, most: int | None
    ) -> Iterator[tuple[int]]:
        decoder, statistics = self._decoder, self.statistics
        suppressed = np.array([t for t in form.suppressed if 0 <= t < decoder.vocabulary_size], int)

        def after(tokens: list[int]) -> tuple[int, float]:
            start, logits = time.perf_counter(), decoder.feed(tokens)
            logits[suppressed] = -np.inf
            return sampler(logits), time.perf_counter() - start

        self._check_turn(chat)
        # A template may rewrite earlier turns, so the cache is kept as far as it still agrees.
        decoder.rewind(_common_length(decoder.tokens, context[:-1]))
        statistics.prompt_tokens = len(context) - decoder.position
        token, statistics.prompt_seconds = after(context[decoder.position :])
        while True:
            statistics.answer_tokens += 1
            if not form.template:
                chat.earlier.append(token)
            yield (token,)
            if statistics.answer_tokens == most:
                return
            self._check_turn(chat)
            if decoder.position == decoder.capacity:
                raise ContextFullError(
                    f"the context is full: the answer is cut off at the model's {self.capacity} "
                    "tokens; reset it, or export the model with a longer cache"
                )
            token, seconds = after([token])
            statistics.answer_seconds += seconds

    def _check_turn(self, chat: _Chat) -> None:
        if self._chat is not chat:
            raise InputError("this answer can't go on, since the context has changed meanwhile")


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
