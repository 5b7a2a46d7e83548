"""Intel's CPU driver, which the install brings on Windows, where pip has no PoCL."""

import os
from collections.abc import MutableMapping
from importlib import metadata
from pathlib import Path

_PACKAGE = "intel-opencl-rt"
_DRIVER = "intelocl64.dll"


def offer_intel_cpu_driver(environment: MutableMapping[str, str]) -> None:
    """The wheel is in no registry key, so name it to the loader before pyopencl loads that."""
    for package in metadata.distributions(name=_PACKAGE):
        for file in package.files or ():
            if file.name == _DRIVER:
                driver = Path(str(file.locate())).resolve()
                _append(environment, "OCL_ICD_FILENAMES", str(driver))
                # It loads its compiler and its thread library by name, from beside itself.
                _append(environment, "PATH", str(driver.parent))


def _append(environment: MutableMapping[str, str], name: str, path: str) -> None:
    listed = [each for each in environment.get(name, "").split(os.pathsep) if each]
    if path not in listed:
        environment[name] = os.pathsep.join([*listed, path])
