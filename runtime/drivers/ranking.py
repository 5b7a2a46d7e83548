"""Which device is likely the fastest, from what the drivers report."""

import re
from enum import IntEnum

import pyopencl as cl

from . import pocl

_EMULATORS = re.compile("llvmpipe|softpipe|swiftshader|basic render|oclgrind|emulation", re.I)
_LAYERS = re.compile(f"rusticl|clover|clvk|openclon12|{pocl.PLATFORM}", re.I)
"""Drivers that are not the work of the device's own vendor."""
_LAYER_SHARE = 0.4
"""Below a half, since on one GPU a layer may count twice as many units as its vendor does."""
_LANES_PER_UNIT = {"nvidia": 128, "apple": 128, "advanced micro": 96, "amd": 96, "intel": 8}
"""A compute unit is a whole multiprocessor to some, and one vector unit to Intel.

AMD's has 64 lanes or 128, by generation.
"""
_USUAL_LANES = 32


class _Kind(IntEnum):
    EMULATOR = 0
    ACCELERATOR = 1
    CPU = 2
    INTEGRATED_GPU = 3
    DISCRETE_GPU = 4


def _kind(device: cl.Device) -> _Kind:
    if _EMULATORS.search(device.name):
        return _Kind.EMULATOR
    if device.type & cl.device_type.GPU:
        return _Kind.INTEGRATED_GPU if device.host_unified_memory else _Kind.DISCRETE_GPU
    return _Kind.CPU if device.type & cl.device_type.CPU else _Kind.ACCELERATOR


def _throughput(device: cl.Device) -> float:
    maker = f"{device.vendor} {device.name}".lower()
    lanes = next((n for word, n in _LANES_PER_UNIT.items() if word in maker), _USUAL_LANES)
    return device.max_compute_units * lanes * max(device.max_clock_frequency, 1)


def merit(device: cl.Device) -> tuple[int, float, str, list[int]]:
    """Greater is better. Versions are compared only within one driver."""
    kind = _kind(device)
    driver = device.platform.name
    # All of a machine's CPU devices are one processor, whatever their drivers make of it.
    speed = 1 if kind is _Kind.CPU else _throughput(device)
    version = [int(number) for number in re.findall(r"\d+", device.driver_version)]
    return kind, speed * (_LAYER_SHARE if _LAYERS.search(driver) else 1), driver, version
