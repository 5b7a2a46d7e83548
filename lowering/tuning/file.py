"""A tuning file: what one device is like, and which choices were the quickest on it.

`runtime/c/tuning_file.c` writes the same format.
"""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from ...errors import CompileError, TuningWarning

FORMAT = 1
BY_THE_RULES = "the rules"
"""The choice of a result for which no candidate was quicker."""
_MOST_BYTES = 64 << 20
_KERNEL = re.compile(r"\w+(, \w+ = \d{1,9})*", re.ASCII)
_PLAN = re.compile(r"blocks=(on|off|auto),storage=(images|buffers|auto)")


@dataclass(frozen=True)
class Result:
    target: str
    """With the precision, and the options that are not the device's own."""
    subject: str
    """A layer or a whole model, as `subjects.py` names it."""
    choice: str
    """A layer's kernel and tile sizes, or a model's plan: its blocks and its storage."""
    speedup: float
    """Over the rules' choice. It is only for people to read."""


@dataclass(frozen=True)
class Tuning:
    version: str
    """Of the tflgpu that chose the candidates."""
    device: str
    driver: str
    options: Mapping[str, int | bool]
    """The options of `--compile` that describe the device. All results are for just these."""
    results: tuple[Result, ...] = ()

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(each.target for each in self.results))

    def choices(self, target: str) -> dict[str, str]:
        """By subject."""
        return {each.subject: each.choice for each in self.results if each.target == target}

    def adding(self, results: Iterable[Result]) -> Tuning:
        newest = {(each.target, each.subject): each for each in (*self.results, *results)}
        return replace(self, results=tuple(newest.values()))

    def text(self) -> str:
        """With a line for each result, which keeps the differences between versions small."""
        head = {"format": FORMAT, **vars(self)}
        del head["results"]
        lines = "".join(f"  {json.dumps(key)}: {json.dumps(head[key])},\n" for key in head)
        results = ",".join(f"\n    {line}" for line in self.result_lines())
        return f'{{\n{lines}  "results": [{results}\n  ]\n}}\n'

    def result_lines(self) -> list[str]:
        return [json.dumps(asdict(each)) for each in self.results]


def own_version() -> str:
    return version("tflgpu")


def other_version(tuning: Tuning) -> str:
    """Words that follow the file's name, if another version made it."""
    if tuning.version == own_version():
        return ""
    return f"was made by tflgpu {tuning.version}, and this is {own_version()}"


def warn_of_age(name: str, difference: str) -> None:
    message = f"{name} {difference}. Its choices are used, but may no longer be the quickest"
    warnings.warn(f"{message}: tune again, into a new file", TuningWarning, stacklevel=2)


class _DamageError(ValueError):
    pass


def _field(record: object, name: str, *kinds: type) -> Any:
    found = cast("dict[str, object]", record).get(name) if isinstance(record, dict) else None
    if type(found) not in kinds:
        raise _DamageError(f"{name!r} is missing, or has the wrong type")
    return found


def _result(record: object) -> Result:
    target = _field(record, "target", str)
    subject = _field(record, "subject", str)
    choice = _field(record, "choice", str)
    form = _PLAN if subject.startswith("model ") else _KERNEL
    if choice != BY_THE_RULES and not form.fullmatch(choice):
        raise _DamageError(f"{choice[:80]!r} is no choice for {subject[:80]!r}")
    return Result(target, subject, choice, _field(record, "speedup", int, float))


def parse_tuning(content: bytes, name: str) -> Tuning:
    try:
        if len(content) > _MOST_BYTES:
            raise _DamageError(f"it is larger than {_MOST_BYTES >> 20} MB")
        record = json.loads(content)
        format_ = _field(record, "format", int)
        if format_ == FORMAT:
            options = _field(record, "options", dict)
            return Tuning(
                version=_field(record, "version", str),
                device=_field(record, "device", str),
                driver=_field(record, "driver", str),
                options={key: _field(options, key, int, bool) for key in options},
            ).adding(map(_result, _field(record, "results", list)))
    except (ValueError, RecursionError) as error:
        raise CompileError(f"{name} is damaged, or is no tuning file: {error}") from None
    raise CompileError(
        f"{name} is a tuning file of format {format_}, and this tflgpu reads format {FORMAT}. "
        "Upgrade it, or tune again into a new file"
    )


def read_tuning(path: str | os.PathLike[str]) -> Tuning:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise CompileError(f"can't read the tuning file {path}: {error.strerror}") from None
    return parse_tuning(content, os.fspath(path))
