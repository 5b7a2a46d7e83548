"""Runs a language model's signatures on tokens. The caches stay on the device."""

import operator
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...dialects.tensors import Array, DType
from ...errors import InputError, UnsupportedModelError
from ...runtime.execution.state import State
from ..model import CompiledModel
from ..pipeline import compile_signature
from .signatures import Signature, find_steps, read_signatures

Progress = Callable[[str], None]

_CALL_COST = 16
"""In tokens. A call reads every weight, however few tokens it takes, and that is roughly as slow
as this many tokens' arithmetic: more on a GPU, and fewer on a CPU."""


class ContextFullError(InputError):
    """A language model's context has no room for more tokens."""


@lru_cache(maxsize=256)
def cheapest_cover(count: int, lengths: tuple[int, ...]) -> tuple[int, ...]:
    """The calls, longest first, that take `count` tokens soonest. The last may be padded."""
    costs, choices = [0], [0]
    for left in range(1, count + 1):
        cost, length = min((_CALL_COST + n + costs[max(left - n, 0)], n) for n in lengths)
        costs.append(cost)
        choices.append(length)
    cover: list[int] = []
    while count > 0:
        cover.append(choices[count])
        count -= cover[-1]
    return tuple(sorted(cover, reverse=True))


def _causal_rows(capacity: int, dtype: DType) -> Array:
    """The mask of each position, as overlapping views of one short array."""
    seen = np.arange(2 * capacity - 1) < capacity
    values = seen if dtype.kind == "b" else np.where(seen, 0, -np.inf).astype(dtype)
    return sliding_window_view(values, capacity)[::-1]


class _Step:
    """A compiled signature, with input arrays that every call reuses."""

    def __init__(self, signature: Signature, model: CompiledModel) -> None:
        self.model, self.length = model, signature.length
        self.inputs = {
            tensor.port.signature_name: np.zeros(tensor.shape, tensor.dtype)
            for tensor in model.inputs
        }
        self.outputs = [tensor.port.signature_name for tensor in model.outputs]
        self.positions = np.arange(signature.capacity, dtype=np.int32)
        if "mask" in self.inputs:
            self.masks = _causal_rows(signature.capacity, self.inputs["mask"].dtype)

    def __call__(self, tokens: list[int], start: int, embed: "_Embedder | None") -> list[Array]:
        inputs, end = self.inputs, start + self.length
        tokens = tokens + [0] * (self.length - len(tokens))
        inputs["input_pos"][:] = self.positions[start:end]
        if "tokens" in inputs:
            inputs["tokens"][0] = tokens
        if embed:
            embed(tokens, inputs["embeddings"])
        if "mask" in inputs:
            inputs["mask"][...] = self.masks[start:end]
        if "param_tensor" in inputs:
            inputs["param_tensor"][..., :3] = start, end, end
        return self.model(*inputs.values())


class _Embedder:
    """The model that some bundles keep their embedding table in."""

    def __init__(self, models: Iterable[CompiledModel]) -> None:
        self.models = {model.inputs[0].shape[-1]: model for model in models}

    def __call__(self, tokens: list[int], embeddings: Array) -> None:
        length = len(tokens) if len(tokens) in self.models else 1
        for start in range(0, len(tokens), length):
            ids = np.array([tokens[start : start + length]], np.int32)
            embeddings[:, start : start + length] = self.models[length](ids)[0]


class Decoder:
    """`options` are the precision, target and device."""

    def __init__(
        self, source: memoryview, embedder: memoryview | None, progress: Progress, **options: Any
    ) -> None:
        self._state = State()

        def compiled(file: memoryview, signature: Signature) -> CompiledModel:
            progress(f"compiling {signature.name}")
            carried = {name: name for name in signature.caches}
            return compile_signature(
                file, signature.name, carried=carried, state=self._state, **options
            )

        steps = find_steps(read_signatures(source))
        self.capacity, self.vocabulary_size = steps[0].capacity, steps[0].outputs["logits"][-1]
        self.tokens: list[int] = []
        """The context."""
        self._embed = None
        if "embeddings" in steps[0].inputs:
            lookups = read_signatures(embedder) if embedder else []
            if not embedder or {"token_ids": (1, 1)} not in [each.inputs for each in lookups]:
                raise UnsupportedModelError(
                    "the model takes 'embeddings', so it needs a bundle with a tf_lite_embedder"
                )
            self._embed = _Embedder(compiled(embedder, each) for each in lookups)
        self._steps = {each.length: _Step(each, compiled(source, each)) for each in steps}
        self._logits = self._steps[1].outputs.index("logits")

    @property
    def position(self) -> int:
        return len(self.tokens)

    def reset(self) -> None:
        self.tokens.clear()
        self._state.reset()

    def rewind(self, position: int) -> None:
        """Drop the tokens from `position` on. The mask hides them until others overwrite them."""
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
                f"{position + len(tokens)}; reset it, or export the model with a longer cache"
            )
        return tokens

    def feed(self, tokens: Iterable[int]) -> Array:
        """Append tokens, and give the logits of the next. An error appends none."""
        position = self.position
        self.tokens += self.checked(tokens, position)
        try:
            last = self.position - 1
            if position < last:
                self._prefill(position, last)
            outputs = self._steps[1](self.tokens[last:], last, self._embed)
        except BaseException:
            self.rewind(position)
            raise
        return outputs[self._logits].reshape(-1).astype(np.float32, copy=False)

    def _prefill(self, position: int, end: int) -> None:
        for length in cheapest_cover(end - position, tuple(self._steps)):
            # An update that ran past the cache's end would be clamped, and land on earlier
            # tokens. So such a call starts earlier, and takes those tokens again.
            start = min(position, self.capacity - length)
            position = start + length
            self._steps[length](self.tokens[start:position], start, self._embed)
