"""Runs the user's command on one file."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..reports.wording import printable

PLACEHOLDER = "{}"
_LINES_SHOWN = 5
_COLUMNS_SHOWN = 300


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """None if it ran out of time."""
    printed: str
    seconds: float

    @property
    def tail(self) -> str:
        """Its last lines, to follow a sentence."""
        lines = self.printed.splitlines()[-_LINES_SHOWN:]
        shown = "".join(f"\n  {printable(line[:_COLUMNS_SHOWN])}" for line in lines)
        return f":{shown}" if shown else ""


def run_command(command: str, file: Path, timeout: float | None) -> Outcome:
    quoted = f'"{file}"' if sys.platform == "win32" else shlex.quote(str(file))
    start = time.monotonic()
    # A pipe would be held open by any process that the command leaves behind.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command.replace(PLACEHOLDER, quoted),
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.returncode is None:
                _end(process)
        log.seek(0)
        return Outcome(status, log.read().decode(errors="replace"), time.monotonic() - start)


def _end(process: subprocess.Popen[bytes]) -> None:
    """With all that the shell started, where the system can tell."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
