"""Runs a language model's signatures on tokens. Its states stay on the device."""

import math
import operator
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError
from ...frontend.tflite.model import ModelParts
from ...frontend.tflite.placeholders import is_placeholder
from ...frontend.tflite.reader import read_model
from ...runtime import cache
from ...runtime.execution.state import RestoreAndRepeat
from .embedders import load_embedder
from .files import EMBEDDERS, ModelFiles
from .loader import Loader
from .padding import Padding, padding_of
from .planner import Planner
from .settings import read_proto
from .signatures import Declared, Kind, Signature, find_steps, read_signatures
from .steps import Step
from .widening import Widener

DEFAULT_CONTEXT = 4096
"""Where the file leaves the length open."""
_ALIGNMENT = 16
"""Of such a length. Kernels read a transposed cache in vectors along its positions."""
_MOST_SNAPSHOTS = 4


class ContextFullError(InputError):
    """A language model's context has no room for more tokens."""


def _choose_steps(files: ModelFiles, context: int | None) -> tuple[ModelParts, list[Signature]]:
    """With any placeholder replaced."""
    parts = files.model()
    metadata = files.bundle and read_proto(files.bundle, "executor_metadata", "ExecutorMetadata")
    declared = Declared.of(metadata)
    steps = find_steps(read_signatures(read_model(parts), declared), context)
    stated = steps[0].capacity
    if is_placeholder(stated, steps[0].subgraph):
        if context is None:
            length = min(stated // _ALIGNMENT * _ALIGNMENT or stated, DEFAULT_CONTEXT)
        else:
            length = -(-context // _ALIGNMENT) * _ALIGNMENT
            length = min(length, stated) if context <= stated else length
        parts = replace(parts, lengths=(stated, length))
        resized = {each.name: each for each in read_signatures(read_model(parts), declared)}
        steps = [resized[each.name] for each in steps]
    elif context and 0 < stated < context:
        raise InputError(
            f"the context can be at most {stated}: the model was exported with that length"
        )
    return parts, steps


class Decoder:
    def __init__(self, files: ModelFiles, loader: Loader, context: int | None) -> None:
        parts, signatures = _choose_steps(files, context)
        decode = signatures[0]
        self._places = decode.capacity or context or DEFAULT_CONTEXT
        self.capacity = context or self._places
        self.vocabulary_size = decode.outputs["logits"][-1]
        self.tokens: list[int] = []
        """The context."""
        self._state = loader.state
        self._all_states = list(decode.states)
        self._overwritten = [name for name in decode.states if decode.kind(name) is not Kind.CACHE]
        self._snapshots: dict[int, Any] = {}
        """Of the overwritten states, by how many tokens they had taken in."""
        self._is_current = True
        """Whether those states hold exactly the context."""
        self._is_finite = True
        """Whether every call since the states were cleared has ended in a finite logit."""

        signatures = [each for each in signatures if each.length <= self._places]
        signatures.sort(key=lambda each: each.length)
        names = [name for name in EMBEDDERS if any(name in each.inputs for each in signatures)]
        embedders = {n: load_embedder(files, n, self.vocabulary_size, loader) for n in names}
        self._steps: dict[int, Step] = {}
        models = loader.compile_all(parts, signatures, files.path)
        for each, model in zip(signatures, models, strict=True):
            padding = padding_of(each) if each.length > 1 else Padding()
            self._steps[each.length] = Step(each, decode, model, padding, embedders)
        self._logits = self._steps[1].outputs.index("logits")
        shapes = [(each.name, each.inputs) for each in signatures]
        device = self._steps[1].model.device
        timing_key = cache.key(
            "calls", cache.compiler_version(), len(parts.file), shapes, loader.options, device
        )
        longest = signatures[-1]

        def widen(chunks: int) -> Step:
            model = loader.compile(parts, longest, chunks)
            return Step(longest, decode, model, Padding(), embedders, chunks)

        widener = Widener(longest.length, self._places, widen, timing_key)
        self._planner = Planner(self._steps, None if self.needs_snapshots else widener, timing_key)

    @property
    def position(self) -> int:
        return len(self.tokens)

    @property
    def needs_snapshots(self) -> bool:
        return bool(self._overwritten)

    def reset(self) -> None:
        self.tokens.clear()
        self._snapshots.clear()
        # The mask hides what is left in a cache, but a NaN would show through it.
        if self.needs_snapshots or not self._is_finite:
            self._state.reset()
        self._is_current = True
        self._is_finite = True

    def rewind(self, position: int) -> None:
        """Drop the tokens from `position` on, and more if no snapshot was kept there.

        In a cache, the mask hides them until others overwrite them.
        """
        if position >= self.position:
            return
        self._forget(position)
        if self.needs_snapshots:
            del self.tokens[max(self._snapshots, default=0) :]

    def _forget(self, position: int) -> None:
        self._is_current = self._is_current and not self.needs_snapshots
        self._snapshots = {at: kept for at, kept in self._snapshots.items() if at <= position}
        del self.tokens[position:]

    def checked(self, tokens: Iterable[int], position: int) -> list[int]:
        """The tokens as a list, if they can follow `position` others."""
        try:
            tokens = list(map(operator.index, tokens))
        except TypeError:
            raise InputError("tokens must be a flat sequence of integers") from None
        if not tokens:
            raise InputError("there must be at least one token")
        for token in min(tokens), max(tokens):
            if not 0 <= token < self.vocabulary_size:
                raise InputError(
                    f"token {token} is out of range: the model's are 0 to "
                    f"{self.vocabulary_size - 1}"
                )
        if position + len(tokens) > self.capacity:
            raise ContextFullError(
                f"the context is full: the model holds {self.capacity} tokens, and this needs "
                f"{position + len(tokens)}; reset it, or give it a longer context"
            )
        return tokens

    def feed(self, tokens: Iterable[int], returns_to: Iterable[int] = ()) -> Array:
        """Append tokens, and give the logits of the next. An error appends none.

        `returns_to` are positions that a later `rewind` is likely to name.
        """
        before = self.position
        tokens = self.checked(tokens, before)
        was_finite = self._is_finite
        self._is_finite = False
        while True:
            try:
                logits = self._append(tokens, returns_to)
                self._is_finite = was_finite and math.isfinite(logits[0])
                return logits
            except RestoreAndRepeat:
                was_finite = False
                self._forget(before)
                self._is_current = False
            except BaseException:
                self._forget(before)
                raise

    def _append(self, tokens: list[int], returns_to: Iterable[int]) -> Array:
        position = len(self.tokens) if self._is_current else self._restore()
        self.tokens += tokens
        last = len(self.tokens) - 1
        if returns_to and self.needs_snapshots:
            for stop in sorted({min(each, last) for each in returns_to}):
                if stop >= max(position, 1):
                    self._prefill(position, stop)
                    self._keep_snapshot(stop)
                    position = stop
        self._prefill(position, last)
        outputs = self._steps[1](self.tokens[last:], last)
        return outputs[self._logits].reshape(-1).astype(np.float32, copy=False)

    def _keep_snapshot(self, position: int) -> None:
        if position not in self._snapshots:
            if len(self._snapshots) == _MOST_SNAPSHOTS:
                del self._snapshots[sorted(self._snapshots)[1]]  # The first ends a system prompt.
            self._snapshots[position] = self._state.snapshot(self._overwritten)

    def _restore(self) -> int:
        """Go back to the last snapshot, and give its position."""
        position = max(self._snapshots, default=0)
        if position:
            self._state.restore(self._snapshots[position])
        else:
            self._state.reset()
        self._is_current = True
        return position

    def _prefill(self, position: int, end: int) -> None:
        if position == end:
            return
        # Where a graph takes a token of the prompt for padding, that token gets a step of its own.
        pads = {step.padding.token for step in self._steps.values()}
        for stop in [at for at in range(position, end) if self.tokens[at] in pads]:
            self._cover(position, stop)
            self._steps[1](self.tokens[stop : stop + 1], stop)
            position = stop + 1
        self._cover(position, end)

    def _cover(self, position: int, end: int) -> None:
        # An update that ran past a cache's end would be clamped, and land on earlier tokens. So
        # such a call starts earlier and takes those again, which only caches allow.
        spare = self._places - end if self.needs_snapshots else self._places
        trial = partial(self._trial, position=position)
        for step in self._planner.plan(end - position, spare, trial):
            start = min(position, self._places - step.length)
            position = min(start + step.length, end)
            step(self.tokens[start:position], start)

    def _trial(self, step: Step, position: int) -> float:
        """The seconds of a call, which leaves what came before `position` as it is."""
        length = step.length
        start = min(position, self._places - length)
        tokens = self.tokens[start : start + length]
        tokens += tokens[-1:] * (length - len(tokens))
        # A call that starts early writes tokens again, and rings and recurrences get them wrong.
        is_clean = start == position or not self.needs_snapshots
        snapshot = self._state.snapshot(self._overwritten if is_clean else self._all_states)
        step.model.queue.finish()
        began = time.perf_counter()
        try:
            step(tokens, start)
            step.model.queue.finish()
            return time.perf_counter() - began
        finally:
            self._state.restore(snapshot)
