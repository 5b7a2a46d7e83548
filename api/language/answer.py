"""An answer as it is made, and what is known about it."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .sampling import TokenChoice
from .streaming import Part


@dataclass
class Statistics:
    """Of one answer. The times leave out what the caller does between pieces."""

    cached_tokens: int = 0
    """Those of the prompt that the model had read already."""
    prompt_tokens: int = 0
    """The others."""
    prompt_seconds: float = 0.0
    answer_tokens: int = 0
    """Those that were sampled, stop tokens too."""
    answer_seconds: float = 0.0
    """From the first of them, which comes with the prompt, to the last."""

    def count(self, seconds: float) -> None:
        """One more token, which took that long."""
        if self.answer_tokens:
            self.answer_seconds += seconds
        else:
            self.prompt_seconds = seconds
        self.answer_tokens += 1

    @property
    def prompt_rate(self) -> float:
        """Tokens a second, or 0 if there were none to time."""
        return self.prompt_seconds and self.prompt_tokens / self.prompt_seconds

    @property
    def answer_rate(self) -> float:
        return self.answer_seconds and (self.answer_tokens - 1) / self.answer_seconds


class Answer(Generator[str, None, None]):
    """Yields the answer's text in pieces. Its attributes hold what has been made so far."""

    steps: Generator[list[Part]]
    """For each token, the parts of the answer and of the thoughts that it completes."""

    def __init__(self) -> None:
        self.text = ""
        self.thoughts = ""
        self.finish_reason: Literal["stop", "length"] | None = None
        self.logprobs: list[TokenChoice] = []
        """Of each token outside the thoughts, if they were asked for."""
        self.statistics = Statistics()
        self._unread: list[Part] = []

    def add(self, parts: list[Part]) -> None:
        self.text += "".join(part.text for part in parts if not part.is_thought)
        self.thoughts += "".join(part.text for part in parts if part.is_thought)

    def parts(self) -> Iterator[Part]:
        """The thoughts too, in the order in which they are made."""
        while True:
            while self._unread:
                yield self._unread.pop(0)
            if (parts := next(self.steps, None)) is None:
                return
            self._unread += parts

    def send(self, value: None) -> str:
        return next(part.text for part in self.parts() if not part.is_thought)

    def throw(self, typ: Any, val: Any = None, tb: Any = None) -> str:
        self._unread.clear()
        self.steps.close()
        raise typ
