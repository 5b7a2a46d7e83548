"""Runs each .mlir file of this folder through lit."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FILES = sorted(HERE.rglob("*.mlir"))
MOST_QUICK_RUNS = 3
"""Each run starts the compiler anew, so a file with more is a slow test."""
SUFFIXES = r"(-(NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+))?(\{LITERAL\})?"


def file_id(path):
    return path.relative_to(HERE).as_posix()


def case(path):
    is_slow = path.read_text("utf-8").count("RUN:") > MOST_QUICK_RUNS
    return pytest.param(path, id=file_id(path), marks=pytest.mark.slow if is_slow else ())


@pytest.mark.parametrize("path", [case(path) for path in FILES])
def test_lit(path, tmp_path):
    lit = Path(sysconfig.get_path("scripts"), "lit")
    command = [lit, "-v", "-j1", f"-Dexec_root={tmp_path}", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def ignored_directives(text):
    """The comments that look like directives, but that filecheck or lit would silently skip."""
    runs = re.findall(r"// RUN:(.*)", text)
    named = [names for run in runs for names in re.findall(r"--check-prefix(?:es)?[= ](\S+)", run)]
    prefixes = {prefix for names in named for prefix in names.split(",")}
    commands = [command for run in runs for command in run.split("|") if "filecheck" in command]
    if any("--check-prefix" not in command for command in commands):
        prefixes.add("CHECK")
    valid = "|".join(["RUN:", *(f"{prefix}{SUFFIXES}:" for prefix in prefixes)])
    suspect = "|".join([r"[A-Z][\w{}-]*[A-Z}]:", r"(?i:check[\w-]*:)", r"CHECK\b", *prefixes])
    comments = re.findall(r"^\s*//\s*(.*)", text, re.MULTILINE)
    return [line for line in comments if re.match(suspect, line) and not re.match(valid, line)]


def test_no_directive_is_misspelt():
    found = {file_id(path): ignored_directives(path.read_text("utf-8")) for path in FILES}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "line", ["CHECK-NXT: a", "CHEKC: a", "CHECK a", "CHECK-NOT : a", "check: a", "MALI: a"]
)
def test_the_lint_finds(line):
    assert ignored_directives(f"// RUN: gpu-opt %s | filecheck %s\n// {line}\n") == [line]
