"""Holds an answer to a JSON schema, by ruling out each token that would break it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError
from ...extras import import_llm_extra
from .chat_format import ChatFormat

_NO_TEXT = b"\xff<>"
"""llguidance lets no grammar match a token that starts with this byte."""
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
"""Where white space is free, a small model may write nothing else."""


class Vocabulary:
    """A model's tokens as llguidance takes them, and one more that stands for any stop."""

    bos_token_id = None

    def __init__(self, form: ChatFormat, size: int) -> None:
        self._tokenizer = tokenizer = form.tokenizer
        self.stops = [stop[0] for stop in form.stop_tokens if len(stop) == 1 and stop[0] < size]
        barred = {*tokenizer.spellings, *self.stops, *form.settings.suppressed}
        self.tokens = [
            (token not in barred and tokenizer.token_bytes(token)) or _NO_TEXT
            for token in range(size)
        ]
        self.eos_token_id = len(self.tokens)
        self.tokens.append(_NO_TEXT)
        self._of_bytes = {data: token for token, data in enumerate(self.tokens)}
        library = import_llm_extra("llguidance")
        self.compiled = library.LLTokenizer(library.TokenizerWrapper(self))

    def __call__(self, data: bytes) -> list[int]:
        """The tokens of text that the schema dictates, in the middle of an answer."""
        tokens = self._tokenizer.encode([data.decode(errors="replace")])
        if b"".join(self.tokens[min(token, self.eos_token_id)] for token in tokens) == data:
            return tokens
        # The tokenizer took it for the start of a text, and added a space.
        tokens = list[int]()
        while data:
            sizes = range(len(data), 0, -1)
            size = next((n for n in sizes if data[:n] in self._of_bytes), 1)
            tokens.append(self._of_bytes.get(data[:size], self.eos_token_id))
            data = data[size:]
        return tokens


class SchemaMatcher:
    def __init__(self, schema: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        matcher = import_llm_extra("llguidance").LLMatcher
        try:
            grammar = matcher.grammar_from_json_schema(json.dumps(schema), overrides=_LAYOUT)
        except (TypeError, ValueError) as error:
            raise InputError(f"json_schema is not a JSON schema: {error}") from None
        self._stops = vocabulary.stops
        self._matcher = matcher(vocabulary.compiled, grammar, log_level=0)
        if self._matcher.is_error():
            raise InputError(f"json_schema can't be used: {self._matcher.get_error()}")

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_stopped()

    def restrict(self, logits: Array) -> None:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        allowed = np.unpackbits(bits, count=len(logits), bitorder="little").view(bool)
        allowed[self._stops] = self._matcher.is_accepting()
        logits[~allowed] = -np.inf

    def take(self, token: int) -> None:
        if token not in self._stops:
            self._matcher.consume_token(token)
            self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            reason = self._matcher.get_error().splitlines()[0]
            raise ModelError(f"the answer can't be held to json_schema: {reason}")
