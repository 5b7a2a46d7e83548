"""Picks the next token from its logits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError
from .tokenizer import check_text

# Temperatures that a float32 holds, and beyond which nothing changes.
_COLDEST = 1e-30
_HOTTEST = 1e30
_BLOCK = 512
"""A running sum is slow, so a draw picks a block by the blocks' totals, and then a token in it."""


def check_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a caller may ask of one answer. docs/language-models.md explains each."""

    max_tokens: int | None = None
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float = 1.0
    seed: int | None = None
    repetition_penalty: float = 1.0
    stop: str | Iterable[str] | None = ()
    logprobs: int | None = None
    json_schema: Mapping[str, Any] | None = None
    enable_thinking: bool | None = None
    template_variables: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_count("max_tokens", self.max_tokens, 1)
        check_count("logprobs", self.logprobs, 0)
        self.sampler()
        penalty: Any = self.repetition_penalty
        if not (isinstance(penalty, Real) and _COLDEST < float(penalty) < _HOTTEST):
            raise InputError(f"repetition_penalty must be a number above 0, not {penalty!r}")
        for name in "json_schema", "template_variables":
            if not isinstance(getattr(self, name), Mapping | None):
                raise InputError(f"{name} must be a dictionary")

    def sampler(self) -> "Sampler":
        return Sampler(self.temperature, self.top_k, self.top_p, self.seed)

    def stops(self) -> list[str]:
        stops = [self.stop] if isinstance(self.stop, str) else list(self.stop or ())
        if not all(map(check_text, stops)):
            raise InputError("a stop text can't be empty")
        return stops

    def variables(self) -> dict[str, Any]:
        variables = dict(self.template_variables or {})
        if self.enable_thinking is not None:
            variables["enable_thinking"] = self.enable_thinking
        return variables


class TokenChoice(NamedTuple):
    """Log-probabilities are the model's own: before any temperature, penalty or schema."""

    token: int
    logprob: float
    likeliest: dict[int, float]


def score(logits: Array, token: int, count: int) -> TokenChoice:
    """With the `count` likeliest tokens, in that order."""
    shifted = logits - logits.max()
    logprobs = shifted - math.log(np.exp(shifted).sum(dtype=np.float64))
    best: list[int] = _largest(logprobs, min(count, len(logits))).tolist() if count else []
    best.sort(key=lambda each: -logprobs[each])
    return TokenChoice(token, float(logprobs[token]), {t: float(logprobs[t]) for t in best})


def penalise(logits: Array, is_seen: Array, penalty: float) -> None:
    """Make the tokens that were seen less likely, as transformers' `repetition_penalty` does."""
    seen = logits[is_seen]
    logits[is_seen] = np.where(seen > 0, seen / penalty, seen * penalty)


class Sampler:
    """Applies the temperature, then `top_k`, then `top_p`. It never sorts a whole vocabulary."""

    def __init__(self, temperature: Any, top_k: int | None, top_p: Any, seed: int | None) -> None:
        if not (isinstance(temperature, Real) and 0 <= float(temperature) < math.inf):
            raise InputError(f"temperature must be a number of at least 0, not {temperature!r}")
        if not (isinstance(top_p, Real) and 0 < float(top_p) <= 1):
            raise InputError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        check_count("top_k", top_k, 0)
        check_count("seed", seed, 0)
        self.temperature = float(temperature)
        self.top_k = top_k
        self.top_p = float(top_p)
        self.random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())  # Or the first NaN.
        if not math.isfinite(logits[best]):
            raise ModelError(f"the model gave {logits[best]} as the logit of token {best}")
        if self.temperature < _COLDEST:
            return best
        tokens = None
        if self.top_k and self.top_k < len(logits):
            tokens = _largest(logits, self.top_k)
        with np.errstate(over="ignore"):
            gaps = (logits if tokens is None else logits[tokens]) - logits[best]
            weights = np.exp(gaps / min(self.temperature, _HOTTEST))
        if self.top_p < 1:
            kept = _nucleus(weights, self.top_p)
            tokens = kept if tokens is None else tokens[kept]
            weights = weights[kept]
        start = _BLOCK * self._draw(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)))
        index = start + self._draw(weights[start : start + _BLOCK])
        return index if tokens is None else int(tokens[index])

    def _draw(self, weights: Array) -> int:
        sums: Array = np.cumsum(weights, dtype=np.float64)
        return int(np.searchsorted(sums, self.random.random() * float(sums[-1]), "right"))


def _largest(values: Array, count: int) -> Array:
    """Their indices. Of equal values the first are taken, as greedy decoding does."""
    # A thin sample gives a bound that few values pass, and only those are looked at closely.
    sample = values[:: math.isqrt(len(values) // count)]
    found = np.flatnonzero(values >= np.partition(sample, -count)[-count])
    least = np.partition(values[found], -count)[-count]
    found = found[values[found] >= least]
    ties = np.flatnonzero(values[found] == least)
    return np.delete(found, ties[len(ties) - (len(found) - count) :])


def _nucleus(weights: Array, share: float) -> Array:
    """The indices of the fewest weights that make up `share` of the total."""
    total = float(weights.sum())
    # All the weights below this bound can't add up to the share that is left out.
    found = np.flatnonzero(weights >= (1 - share) * total / len(weights))
    sums = np.cumsum(np.sort(weights[found])[::-1], dtype=np.float64)
    count = min(int(np.searchsorted(sums, share * total)) + 1, len(found))
    return found[_largest(weights[found], count)]
