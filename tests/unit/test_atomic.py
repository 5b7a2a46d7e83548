"""A file is replaced whole, and a killed writer's draft does not stay."""

import subprocess
import sys

import pytest

from tflgpu.atomic import atomic_output, check_writable

WRITER = """
import sys
from pathlib import Path
from tflgpu.atomic import atomic_output
with atomic_output(Path(sys.argv[1])) as draft:
    draft.write_text("new")
    print(flush=True)
    sys.stdin.read()
"""


def start_writing(path):
    command = [sys.executable, "-P", "-c", WRITER, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_the_next_writer_removes_a_dead_ones_draft_and_not_a_live_ones(tmp_path):
    (tmp_path / "killed").write_text("old")
    with start_writing(tmp_path / "slow"):
        with start_writing(tmp_path / "killed") as killed:
            killed.kill()
        with atomic_output(tmp_path / "next") as draft:
            draft.write_text("new")
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"killed": "old", "slow": "new", "next": "new"}


def test_ctrl_c_while_a_draft_is_removed_leaves_none(tmp_path):
    interrupt_once = """
import shutil
def interrupted(*_arguments, real=shutil.rmtree, **_options):
    shutil.rmtree = real
    raise KeyboardInterrupt
shutil.rmtree = interrupted
"""
    command = [sys.executable, "-P", "-c", interrupt_once + WRITER, tmp_path / "file"]
    assert b"KeyboardInterrupt" in subprocess.run(command, input=b"", capture_output=True).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_missing_folder_is_named_by_the_output_and_not_made(tmp_path):
    check_writable(tmp_path / "file")
    with pytest.raises(FileNotFoundError, match="absent/file"):
        check_writable(tmp_path / "absent/file")
    assert not list(tmp_path.iterdir())
