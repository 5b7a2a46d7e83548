"""Where a device's tuning is kept: in the user's file, or else as the same text in the cache."""

import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ...atomic import atomic_output, check_writable
from ...errors import CompileError, TuningWarning
from ...lowering.tuning.file import (
    FORMAT,
    Result,
    Tuning,
    other_version,
    own_version,
    parse_tuning,
    warn_of_age,
)
from ...lowering.tuning.use_tuning import read_checked
from ...runtime import cache
from ...runtime.drivers import matrix_units
from ...runtime.drivers.devices import Device


def options_of(device: Device) -> dict[str, int | bool]:
    """The options of `--compile` that describe it."""
    # These must first win a trial, for each target and precision.
    unproven = dict.fromkeys(matrix_units.FEATURES, False)
    return {**device.features, **unproven, **device.speed, "lanes": device.lanes}


def without_tuning(target: str | None) -> tuple[str | None, str | None]:
    """The two parts of a target such as `mali,tuning=t.json`."""
    found = target and re.search(r",\s*tuning\s*=([^,]*)", target)
    return (target.replace(found[0], ""), found[1].strip()) if target and found else (target, None)


def tuning_path(target: str | None, tuning: str | os.PathLike[str] | None) -> str | None:
    """The file, by whichever of the two arguments names it."""
    _, in_target = without_tuning(target)
    if tuning is not None and in_target is not None:
        raise CompileError("the tuning file is named twice: by itself, and in the target")
    path = in_target if tuning is None else os.fspath(tuning)
    if path == "":
        raise CompileError("the tuning file has no name")
    return path and str(Path(path).expanduser())


@dataclass(frozen=True)
class TuningStore:
    device: Device
    path: str | None

    def load(self) -> Tuning | None:
        """What to compile with. A file that is not for this device and version is noticed."""
        if self.path is None:
            return self._cached()
        tuning = read_checked(self.path)
        if difference := self._other_device(tuning):
            message = f"{self.path} {difference}. The model is not tuned"
            warnings.warn(message, TuningWarning, stacklevel=2)
            return None
        if difference := self._other_driver(tuning) or other_version(tuning):
            warn_of_age(self.path, difference)
        return tuning

    def load_to_add(self) -> Tuning:
        """What to go on from. Fails now, if `add` would after the search."""
        if self.path is None:
            return self._cached() or self._empty()
        try:
            check_writable(Path(self.path))
        except OSError as error:
            raise CompileError(f"can't write {self.path}: {error.strerror}") from None
        return self._in_file(self.path) or self._empty()

    def add(self, before: Tuning, results: Sequence[Result]) -> Tuning:
        """Other processes may have added to it since `before` was loaded, and that is kept."""
        if not results:
            return before
        if self.path is None:
            tuning = (self._cached() or before).adding(results)
            cache.store(self._cache_key(), tuning.text().encode())
            return tuning
        lock = Path(f"{os.path.realpath(self.path)}.lock")
        with FileLock(lock):
            tuning = (self._in_file(self.path) or before).adding(results)
            with atomic_output(Path(self.path)) as draft:
                draft.write_text(tuning.text(), encoding="utf-8")
            with suppress(OSError):
                lock.unlink()
        return tuning

    def _empty(self) -> Tuning:
        device = self.device
        return Tuning(own_version(), device.name, device.driver.strip(), options_of(device))

    def _cache_key(self) -> str:
        return cache.key("tuning", FORMAT, self.device.identity, self.device.features)

    def _cached(self) -> Tuning | None:
        content = cache.load(self._cache_key())
        return parse_tuning(content, "the cache's tuning") if content else None

    def _in_file(self, path: str) -> Tuning | None:
        """One file holds the times of one device, driver and version, so that none goes stale."""
        file = Path(path)
        if not file.exists() or (file.is_file() and not file.stat().st_size):
            return None
        tuning = read_checked(path)
        difference = self._other_device(tuning) or self._other_driver(tuning)
        if difference := difference or other_version(tuning):
            raise CompileError(f"{path} {difference}. Tune into another file")
        return tuning

    def _other_device(self, tuning: Tuning) -> str:
        if tuning.device.strip() == self.device.name:
            return ""
        return f"is for the device {tuning.device!r}, and this is {self.device.name!r}"

    def _other_driver(self, tuning: Tuning) -> str:
        if tuning.driver.strip() == self.device.driver.strip():
            return ""
        return f"was made with the driver {tuning.driver!r}, and this is {self.device.driver!r}"
