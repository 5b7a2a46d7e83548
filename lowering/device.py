"""The facts of a device. They are plain data, so compiling needs no device."""

from dataclasses import dataclass

from .selection.speed import Speed

_PART_OF = {"hopper": "ptx", "shuffles": "subgroups"}
"""Features that are turned off with another."""


@dataclass(frozen=True)
class Device(Speed):
    """The defaults are those of a cautious, typical GPU. `vendors/options.py` describes those that
    a driver reports."""

    images: bool = True
    half: bool = False
    ptx: bool = False
    hopper: bool = False
    subgroups: bool = False
    shuffles: bool = False
    wmma11: bool = False
    wmma12: bool = False
    dpas8: bool = False
    dpas16: bool = False
    wide_vectors: bool = True
    avx2: bool = False
    vnni: bool = False
    khr_dot: bool = False
    arm_dot: bool = False
    qcom_dot: bool = False
    sdot4: bool = False
    sudot4: bool = False
    emulate: bool = False
    lanes: int = 4
    compute_units: int = 8
    max_threads: int = 256
    local_bytes: int = 16384
    constant_bytes: int = 65536
    image_size: int = 2048
    read_images: int = 16
    """One Adreno driver allows no more."""

    keeps_half_denormals: bool = False
    """OpenCL lets a device turn halves below 0.00006 into zeros, and Adreno does."""
    pointers: int = 128
    """The most that one kernel may take as arguments. OpenCL promises 1024 bytes of them."""
    registers: int = 65536
    """Of a compute unit, which its resident work groups share."""
    thread_registers: int = 128
    """The most that one thread may have before it spills."""
    unit_local_bytes: int = 227 * 1024
    """Of a compute unit."""

    def has(self, feature: str) -> bool:
        return getattr(self, feature) and getattr(self, _PART_OF.get(feature, feature))
