"""One file for each vendor: its preferences, as data and as selection rules."""

import re

from ..target import Target
from . import adreno, amd, apple, cpu, generic, intel, mali, nvidia, powervr

TARGETS: dict[str, Target] = {
    vendor.TARGET.name: vendor.TARGET
    for vendor in (adreno, mali, powervr, apple, amd, intel, nvidia, cpu, generic)
}


def detect_target(is_cpu: bool, vendor: str, name: str) -> str:
    """The type comes first, since a CPU's name holds its maker's too.

    Then the vendor, and then the name, which is all that layers such as Rusticl give away.
    """
    if is_cpu:
        return "cpu"
    for text in (vendor, name):
        words = set(re.findall(r"[a-z]+", text.lower()))
        for target in TARGETS.values():
            if words.intersection(target.vendor.keywords):
                return target.name
    return "generic"
