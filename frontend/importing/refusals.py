"""Gathers what a model needs that tflgpu lacks, into one short message."""

from collections import Counter

from ...errors import UnsupportedModelError
from ..tflite.model import Unsupported, UnsupportedTensor

_MOST_CAUSES = 20
"""A screenful."""


class Refusals:
    """One line for each cause, with its first place and how many it has."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], str] = {}
        self._counts = Counter[tuple[str, str]]()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, place: str, op: str, reason: Unsupported) -> None:
        cause = ("", reason.cause) if isinstance(reason, UnsupportedTensor) else (op, str(reason))
        self._lines.setdefault(cause, f"{place}: {reason}")
        self._counts[cause] += 1

    @property
    def first(self) -> str | None:
        return next(iter(self._lines.values()), None)

    def error(self) -> UnsupportedModelError:
        lines = [
            self._lines[cause] + (f" (the first of {count:,} places)" if count > 1 else "")
            for cause, count in self._counts.items()
        ]
        if len(lines) > _MOST_CAUSES + 1:
            lines[_MOST_CAUSES:] = [f"and {len(lines) - _MOST_CAUSES:,} more causes"]
        return UnsupportedModelError("\n  ".join(["tflgpu can't run this model:", *lines]))
