"""Turns tokens into an answer and thoughts, holding back only what a later token may change."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .chat_format import ChatFormat
from .settings import Channel
from .tokenizer import Piece, Tokenizer

Run = tuple[Piece, ...]
"""Tokens; or text, as single characters and markers."""

_UNFINISHED = "\ufffd"
"""How the first bytes of a character decode without the rest."""


class Part(NamedTuple):
    text: str
    is_thought: bool


class _Targets:
    """Runs to watch for in a stream."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._whole = set(runs) - {()}
        self._sizes = sorted({len(run) for run in self._whole}, reverse=True)
        self._openings = {run[:length] for run in self._whole for length in range(1, len(run))}

    def split(self, run: Run, is_last: bool) -> tuple[Run, Run, Run]:
        """What comes before the first target, the target, and the rest.

        If there is no target yet, the rest is what may be the start of one.
        """
        for start in range(len(run)):
            for size in self._sizes:
                if (found := run[start : start + size]) in self._whole:
                    return run[:start], found, run[start + size :]
        safe = len(run)
        if not is_last:
            safe = next((i for i in range(len(run)) if run[i:] in self._openings), safe)
        return run[:safe], (), run[safe:]


class _Detokenizer:
    """A token's text can depend on what precedes it, so each is decoded after the last piece."""

    def __init__(self, tokenizer: Tokenizer, before: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._before = list(before)
        self._pending: list[int] = []

    def push(self, token: int) -> Run:
        """The whole characters, or the marker, that the token adds."""
        if token not in self._tokenizer.spellings:
            self._pending.append(token)
            return self.take(is_last=False)
        text = self.take(is_last=True)
        if token not in self._tokenizer.controls:
            self._before = [token]
        return (*text, token)

    def take(self, is_last: bool) -> Run:
        decode = self._tokenizer.decode
        text = decode(self._before + self._pending)[len(decode(self._before)) :]
        if not text or (text.endswith(_UNFINISHED) and not is_last):
            return ()
        self._before = self._pending
        self._pending = []
        return tuple(text)


class Listener:
    """Follows what a model says. No part of a stop, or of a channel's start or end, is given out.

    `before` are the tokens that the answer continues, and `channel` is where it starts.
    """

    def __init__(
        self, form: ChatFormat, stops: Sequence[str], before: Sequence[int], channel: Channel | None
    ) -> None:
        self.channel = channel
        self.has_stopped = False
        self.answer: list[Piece] = []
        """Without thoughts, and with the markers that the model said."""
        self._tokenizer = form.tokenizer
        self._detokenizer = _Detokenizer(form.tokenizer, before)
        self._stop_tokens = _Targets(form.stop_tokens)
        self._held_tokens: Run = ()
        self._held_text: Run = ()
        channels = form.settings.channels
        self._stops = self._runs(*form.stop_texts, *stops)
        self._starts = {run: each for each in channels for run in self._runs(each.start)}
        self._targets: dict[Channel | None, _Targets] = {
            None: _Targets([*self._stops, *self._starts])
        }
        # The caller's stops are meant for the answer, unless they name a marker.
        marked = [run for run in self._stops if any(isinstance(unit, int) for unit in run)]
        for each in channels:
            self._targets[each] = _Targets([*marked, *self._runs(*form.stop_texts, each.end)])

    def _runs(self, *texts: str) -> set[Run]:
        """A model may say a marker as its token, or letter by letter."""
        runs: set[Run] = set(map(tuple, texts))
        for pieces in map(self._tokenizer.split, texts):
            runs.add(tuple(unit for p in pieces for unit in (p if isinstance(p, str) else [p])))
        return runs

    def hear(self, token: int, is_last: bool) -> list[Part]:
        tokens, stop, self._held_tokens = self._stop_tokens.split(
            (*self._held_tokens, token), is_last
        )
        is_last = is_last or bool(stop)
        for each in tokens:
            self._held_text += self._detokenizer.push(int(each))
        if is_last:
            self._held_text += self._detokenizer.take(is_last=True)
        parts = [part for part in self._sort_text(is_last) if part.text]
        self.has_stopped |= bool(stop)
        return parts

    def _sort_text(self, is_last: bool) -> Iterator[Part]:
        while not self.has_stopped:
            targets = self._targets[self.channel]
            ready, found, self._held_text = targets.split(self._held_text, is_last)
            if self.channel is None:
                self.answer += ready
            yield Part(self._tokenizer.text_of(ready), self.channel is not None)
            if not found:
                return
            self.has_stopped = found in self._stops
            self.channel = None if self.channel else self._starts.get(found)
