"""A language model that is ready on a device."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError, UnsupportedModelError
from ...frontend.tflite.bundle import MAIN_MODEL
from ...runtime.drivers.devices import start_device
from .answer import Answer, Statistics
from .chat_format import ChatFormat, load_chat_format
from .decoder import ContextFullError, Decoder
from .encoder import Encoder
from .files import TEXT_ENCODER, ModelFiles
from .json_schema import SchemaMatcher, Vocabulary
from .loader import Loader, Progress
from .messages import Turn, read_messages
from .sampling import Options, check_count, penalise, score
from .streaming import Listener, Part
from .tokenizer import Piece, check_text

_REMEMBERED_ANSWERS = 256


@dataclass(eq=False)
class _Chat:
    earlier: list[int]
    """The tokens before its turns."""
    turns: list[Turn] = field(default_factory=list[Turn])
    """The last is the answer, which grows as it is made."""


class LanguageModel:
    """A .litertlm or .task bundle or a .tflite model, as a path or as bytes, and one context.

    `tokenizer` is a tokenizer.json, a SentencePiece model, or a folder with one. Only text needs
    one, and a bundle brings its own. `progress` is called with the name of each stage of loading.
    `context` is how many tokens it is to hold. Threads may not use one model at the same time.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        precision: str = "f32",
        target: str | None = None,
        device: int | str | None = None,
        tokenizer: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
        context: int | None = None,
    ) -> None:
        check_count("context", context, 1)
        progress = progress or (lambda _stage: None)
        progress("reading the model")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(start_device, device)
            files = ModelFiles(source)
            self._loaded_format = load_chat_format(files.bundle, tokenizer)
        loader = Loader(progress, precision=precision, target=target, device=device)
        self._runner: Decoder | Encoder
        if files.has_model(TEXT_ENCODER) and not files.has_model(MAIN_MODEL):
            self._runner = Encoder(files, loader, self._format, context)
        else:
            self._runner = Decoder(files, loader, context)
        self._chat: _Chat | None = None
        self._unread: list[int] = []
        """The last token said. It is part of the context, and is read with whatever follows it."""
        self._recent: deque[list[Turn]] = deque(maxlen=_REMEMBERED_ANSWERS)
        self.statistics = Statistics()

    @property
    def position(self) -> int:
        """How many tokens the context holds."""
        return self._decoder.position + len(self._unread)

    @property
    def capacity(self) -> int:
        """How many it can hold."""
        return self._runner.capacity

    @property
    def only_embeds(self) -> bool:
        """Whether it is for `embed`, and not for chats."""
        return isinstance(self._runner, Encoder)

    @property
    def _decoder(self) -> Decoder:
        if isinstance(self._runner, Encoder):
            raise UnsupportedModelError("the model only embeds text, and can't generate any")
        return self._runner

    @property
    def tokens(self) -> list[int]:
        """A copy of the context."""
        return self._decoder.tokens + self._unread

    @property
    def sampling(self) -> dict[str, Any]:
        """The options of `chat` that the model's files suggest."""
        return dict(self._format.settings.sampling)

    @property
    def _format(self) -> ChatFormat:
        if self._loaded_format is None:
            raise ModelError(
                "the model comes without a tokenizer: name its tokenizer.json or tokenizer.model"
            )
        return self._loaded_format

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._format, self._decoder.vocabulary_size)

    def tokenize(self, text: str, markers: bool = False) -> list[int]:
        """With `markers`, the spelling of one, such as `<|im_end|>`, becomes its token."""
        tokenizer = self._format.tokenizer
        check_text(text)
        return tokenizer.encode(tokenizer.split(text) if markers else [text])

    def detokenize(self, tokens: Iterable[int]) -> str:
        """Control tokens have no text."""
        return self._format.tokenizer.decode(tokens)

    def token_bytes(self, token: int) -> bytes:
        """One token's spelling, which may be a part of a character."""
        return self._format.tokenizer.token_bytes(token)

    def feed(self, tokens: Iterable[int]) -> Array:
        """Append tokens to the context, and give the float32 logits of the token that follows."""
        if self._unread:
            tokens = self._unread + self._decoder.checked(tokens, self.position)
        logits = self._decoder.feed(tokens)
        self._unread = []
        self._chat = None
        return logits

    def reset(self) -> None:
        """Empty the context, and forget the chat."""
        self._decoder.reset()
        self._unread = []
        self._chat = None

    def embed(self, texts: str | Iterable[str], dimensions: int | None = None) -> Array:
        """A float32 row of length 1 for each text, or one vector for one text.

        `dimensions` keeps only the first, which suits the models that were trained for it.
        """
        if isinstance(texts, str):
            return self.embed([texts], dimensions)[0]
        if not isinstance(encoder := self._runner, Encoder):
            raise UnsupportedModelError(f"the model can't embed text: it has no {TEXT_ENCODER}")
        check_count("dimensions", dimensions, 1)
        if dimensions and dimensions > encoder.size:
            raise InputError(f"dimensions can be at most {encoder.size}, not {dimensions}")
        encoded = [encoder.tokens_of(check_text(text)) for text in texts]
        start = time.perf_counter()
        vectors = np.array(list(map(encoder, encoded)), np.float32).reshape(-1, encoder.size)
        seconds = time.perf_counter() - start
        self.statistics = Statistics(prompt_tokens=sum(map(len, encoded)), prompt_seconds=seconds)
        vectors = vectors[:, :dimensions]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / np.where(lengths > 0, lengths, np.float32(1))

    def chat(self, messages: Sequence[Mapping[str, Any]], **options: Any) -> Answer:
        """Answer a whole history, which replaces the context. Only what is new in it is read.

        The options are the fields of `Options`.
        """
        return self._answer([], self._with_own_markers(read_messages(messages)), Options(**options))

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
        **more: Any,
    ) -> Answer:
        """Answer the next message of the chat. `system` becomes the chat's system message.

        A model without a chat template continues the text instead.
        """
        options = Options(
            max_tokens=max_tokens,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            seed=seed,
            stop=stop,
            **more,
        )
        has_template = self._format.template is not None
        chat = self._chat if self._chat and has_template else _Chat(self.tokens)
        turns = [*chat.turns, Turn("user", [check_text(prompt)])]
        if system is not None:
            if not has_template:
                raise InputError("the model has no chat template, so it takes no system message")
            others = [turn for turn in turns if turn.role != "system"]
            turns = [Turn("system", [check_text(system)]), *others]
        return self._answer(chat.earlier, turns, options)

    def _with_own_markers(self, turns: list[Turn]) -> list[Turn]:
        """An answer comes back as text. If the model gave it lately, its markers are put back."""
        for index, turn in enumerate(turns):
            for *asked, answered in self._recent:
                if turn.role == "assistant" and len(asked) == index and asked == turns[:index]:
                    said = self._format.tokenizer.text_of(answered.content)
                    if turn.content == [said]:
                        turns[index] = replace(turn, content=answered.content)
        return turns

    def _answer(self, earlier: list[int], turns: list[Turn], options: Options) -> Answer:
        """Everything that can be refused is, before anything changes."""
        form = self._format
        pieces = form.lay_out(turns, options.variables())
        context = self._decoder.checked(earlier + form.encode(pieces, is_first=not earlier), 0)
        before = [] if form.template else context
        listener = Listener(form, options.stops(), before, form.open_channel(pieces))
        schema = options.json_schema
        matcher = None if schema is None else SchemaMatcher(schema, self._vocabulary)
        self._chat = chat = _Chat(earlier, [*turns, Turn("assistant", listener.answer)])
        answer = Answer()
        answer.steps = self._say(answer, chat, context, options, listener, matcher)
        self.statistics = answer.statistics
        return answer

    def _say(
        self,
        answer: Answer,
        chat: _Chat,
        context: list[int],
        options: Options,
        listener: Listener,
        matcher: SchemaMatcher | None,
    ) -> Generator[list[Part]]:
        decoder = self._decoder
        statistics = answer.statistics
        sampler = options.sampler()
        size = decoder.vocabulary_size
        suppressed = [token for token in self._format.settings.suppressed if 0 <= token < size]
        is_seen = np.zeros(size, bool)
        is_seen[context] = True
        self._check_turn(chat)
        self._unread = []
        start = time.perf_counter()
        # A template may rewrite earlier turns, so the cache is kept as far as it still agrees.
        decoder.rewind(_common_length(decoder.tokens, context[:-1]))
        statistics.cached_tokens = decoder.position
        statistics.prompt_tokens = len(context) - decoder.position
        returns_to = self._shared_lengths(chat, context, options) if decoder.needs_snapshots else []
        logits = decoder.feed(context[decoder.position :], returns_to)
        while True:
            is_thinking = listener.channel is not None
            wanted = None if is_thinking else options.logprobs
            own_logits = logits if wanted is None else logits.copy()
            if options.repetition_penalty != 1:
                penalise(logits, is_seen, options.repetition_penalty)
            logits[suppressed] = -np.inf
            if matcher and not is_thinking:
                matcher.restrict(logits)
            token = sampler(logits)
            if matcher and not is_thinking:
                matcher.take(token)
            is_seen[token] = True
            statistics.count(time.perf_counter() - start)

            is_complete = matcher is not None and matcher.is_complete
            is_cut = statistics.answer_tokens == options.max_tokens
            is_full = decoder.position == decoder.capacity
            parts = listener.hear(token, is_last=is_complete or is_cut or is_full)
            answer.add(parts)
            is_stop = (token,) in self._format.stop_tokens
            self._unread = [] if is_stop or is_full else [token]
            if wanted is not None and listener.channel is None and not is_stop:
                answer.logprobs.append(score(own_logits, token, wanted))
            if listener.has_stopped or is_complete:
                answer.finish_reason = "stop"
            elif is_cut or is_full:
                answer.finish_reason = "length"
            if answer.finish_reason and _has_markers(listener.answer):
                self._recent.append(chat.turns)
            yield parts
            if answer.finish_reason == "length" and not is_cut:
                raise ContextFullError(
                    f"the context is full: the answer is cut off at the model's {self.capacity} "
                    "tokens; reset it, or give it a longer context"
                )
            if answer.finish_reason:
                return
            self._check_turn(chat)
            start = time.perf_counter()
            logits = decoder.feed([token])
            self._unread = []

    def _shared_lengths(self, chat: _Chat, context: list[int], options: Options) -> list[int]:
        """How much of the context the next turn keeps, and a chat with the same system prompt."""
        form = self._format
        *asked, _answer = chat.turns
        later = [[*asked, Turn("assistant", ["a"]), Turn("user", ["b"])]]
        if asked[0].role == "system":
            later.append([asked[0], Turn("user", ["\u2603"])])
        lengths: list[int] = []
        for turns in later:
            with suppress(ModelError):  # The template may allow no such chat.
                pieces = form.lay_out(turns, options.variables())
                tokens = chat.earlier + form.encode(pieces, is_first=not chat.earlier)
                lengths.append(_common_length(tokens, context))
        return lengths

    def _check_turn(self, chat: _Chat) -> None:
        if self._chat is not chat:
            raise InputError("this answer can't go on, since the context has changed meanwhile")


def _has_markers(pieces: Iterable[Piece]) -> bool:
    return any(isinstance(piece, int) for piece in pieces)


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
