"""Writes the CHECK lines of a FileCheck test from what its RUN lines print.

python -m tflgpu.tools.write_checks TEST.mlir ...
"""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..atomic import atomic_output
from .common import ArgumentParser, UsageError, run_tool

_RUN = re.compile(r"^\s*// RUN:(.*)", re.MULTILINE)
_CHECKED = re.compile(r"(?P<command>.*)\|\s*(?:filecheck|FileCheck)\b(?P<options>[^|]*)")
_PREFIX = re.compile(r"--check-prefix(?:es)?[= ]([\w-]+)")
_FUNCTION = re.compile(r"\s*func\.func (?:\w+ )?(@[\w$.]+\()")
_SEPARATOR = "// -----"
_TOKEN = re.compile(r'(?P<value>%[\w$.]+)|"(?:[^"\\]|\\.)*"|[^%"]+|.')
_SPECIAL = re.compile(r"\[(?=\[|$)|\{(?=\{)|(?<=[A-Z}]):|(?<=END)\.|(?<=expected)-")
"""What FileCheck would read as a pattern, and what would turn a name into a directive."""


def _commands(text: str) -> dict[str, str]:
    """By the prefix of their checks."""
    lines = "\n".join(_RUN.findall(text)).replace("\\\n", " ").splitlines()
    found: dict[str, str] = {}
    for match in filter(None, map(_CHECKED.fullmatch, lines)):
        prefix = _PREFIX.search(match["options"])
        found.setdefault(prefix[1] if prefix else "CHECK", match["command"].strip())
    return found


def _output(command: str, test: Path) -> str:
    """Without the test's own path and line numbers, which the new lines will shift."""
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        paths = {"%s": test, "%S": test.parent, "%t": Path(folder, "t")}
        expanded = re.sub("%[sSt]", lambda match: shlex.quote(str(paths[match[0]])), command)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", expanded],
            env=os.environ | {"PATH": search_path},
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if done.returncode:
        raise UsageError(f"{command} failed on {test}:\n{done.stderr.strip() or done.stdout}")
    return re.sub(rf"{re.escape(str(test))}(:\d+)*", "", done.stdout)


def _pattern(line: str, variables: dict[str, str]) -> str:
    """Values become variables, so the test outlasts a change of their names."""
    parts: list[str] = []
    for token in _TOKEN.finditer(line.strip()):
        if not token["value"]:
            parts.append(_SPECIAL.sub(lambda match: f"{{{{{re.escape(match[0])}}}}}", token[0]))
        elif token[0] in variables:
            parts.append(f"[[{variables[token[0]]}]]")
        else:
            name = re.sub(r"\W", "_", token[0][1:]).upper()
            while not name[0].isalpha() or name in variables.values():
                name = f"V{name}"
            variables[token[0]] = name
            parts.append(f"[[{name}:%[^ ,:)]+]]")
    return "".join(parts)


def _checks(output: str, source: Sequence[str], prefix: str) -> Iterator[tuple[int, str]]:
    """Each with the index of the source's line that it goes above."""
    place = next((i for i, line in enumerate(source) if not line.startswith("//")), len(source))
    searched = 0
    variables: dict[str, str] = {}
    follows_check = False
    for line in output.splitlines():
        function = _FUNCTION.match(line)
        if mark := _SEPARATOR if line == _SEPARATOR else function and function[1]:
            variables = {}
            if (found := _find(mark, source, searched)) is not None:
                searched = found + 1
                place = max(place, _above_expectations(found, source) if function else searched)
        if function:
            yield place, f"// {prefix}-LABEL: {function[0].strip()}"
            yield place, f"// {prefix}-SAME: {_pattern(line[function.end() :], variables)}"
        elif line.rstrip() in ("", _SEPARATOR) or line.startswith(("builtin.module", "}")):
            follows_check = False
            continue
        else:
            suffix = "-NEXT" if follows_check else ""
            yield place, f"// {prefix}{suffix}: {_pattern(line, variables)}"
        follows_check = True


def _find(mark: str, source: Sequence[str], start: int) -> int | None:
    """A separator; or a function, if it comes before the next separator."""
    for index in range(start, len(source)):
        function = _FUNCTION.match(source[index])
        if mark == (function[1] if function else source[index].strip()):
            return index
        if source[index].strip() == _SEPARATOR:
            break
    return None


def _above_expectations(index: int, source: Sequence[str]) -> int:
    """An `expected-error @+1` must stay next to its line."""
    while index and "expected-error" in source[index - 1]:
        index -= 1
    return index


def write_checks(test: Path) -> None:
    text = test.read_text("utf-8-sig")
    if not (commands := _commands(text)):
        raise UsageError(
            f"{test} needs a line such as // RUN: gpu-opt --optimize %s | filecheck %s"
        )
    old_check = re.compile(
        rf"\s*// ({'|'.join(map(re.escape, commands))})(-[A-Z\d-]+)?(\{{LITERAL\}})?:"
    )
    source = [line for line in text.splitlines() if not old_check.match(line)]
    checks = defaultdict[int, list[str]](list)
    for prefix, command in commands.items():
        for place, check in _checks(_output(command, test.absolute()), source, prefix):
            checks[place].append(check)
    lines = [each for index, line in enumerate(source) for each in (*checks[index], line)]
    with atomic_output(test) as draft:
        draft.write_text("\n".join([*lines, *checks[len(source)], ""]), "utf-8")
    print(f"wrote {sum(map(len, checks.values()))} checks into {test}; read them before you commit")


def main(argv: Sequence[str] | None = None) -> int:
    def tool() -> None:
        parser = ArgumentParser(
            "python -m tflgpu.tools.write_checks",
            "Run each test's RUN lines, and replace its CHECK lines by what they print.",
        )
        parser.add_argument("tests", nargs="+", type=Path, metavar="TEST")
        for test in parser.parse_args(argv).tests:
            write_checks(test)

    return run_tool("write_checks", tool)


if __name__ == "__main__":
    sys.exit(main())
