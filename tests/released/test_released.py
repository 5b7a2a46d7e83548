"""Each folder here holds what users made with one release. Add folders; never edit one."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.sample_files import classifier

SCRIPTS = sorted(Path(__file__).parent.glob("*/*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_release_s_script_and_files_still_work(script, tmp_path):
    (tmp_path / "model.tflite").write_bytes(classifier())
    command = [sys.executable, script, tmp_path / "model.tflite"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
