"""Finds OpenCL devices, and keeps one context and queue for each."""

import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import pyopencl as cl

from ...errors import DeviceError
from ..compiling import pocl_header
from ..compiling.build_worker import name_unknown_cpu, subgroup_language
from . import pocl, probe, self_test
from .enqueue import start_drivers
from .matrix_units import claimed_dots, claimed_features
from .ranking import merit

T = TypeVar("T")
_NO_DRIVER = (
    "no OpenCL device was found. Install your GPU's OpenCL driver, or PoCL to run on the CPU "
    "(on Debian and Ubuntu: apt install pocl-opencl-icd)"
)
_SLOW_HALVES = (6, 1)
"""The compute capability of a GTX 1080, which does 2 half operations a clock, and 128 in floats."""
_SHUFFLES = {"cl_khr_subgroup_shuffle", "cl_intel_subgroups"}
_INTEL_UNITS_A_SUBSLICE = 8
_USUAL_SUBGROUP = 32
_USUAL_INTEL_SUBGROUP = 16
"""Its compiler picks 8, 16 or 32, by the registers that a kernel needs."""
_lock = threading.RLock()
_devices: list["Device"] = []
_owner_process = 0


@contextmanager
def _one_connection() -> Generator[None]:
    """NVIDIA's driver starts sooner with one hardware queue. CUDA code keeps its usual eight."""
    name = "CUDA_DEVICE_MAX_CONNECTIONS"
    is_users = name in os.environ
    os.environ.setdefault(name, "1")
    try:
        yield
    finally:
        if not is_users:
            del os.environ[name]


def _in_background(function: Callable[..., T], *arguments: object) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


class Device:
    def __init__(self, handle: cl.Device, address: tuple[int, int]) -> None:
        """The address is the platform's index, and the device's within it."""
        name_unknown_cpu(handle)
        self.handle = handle
        self.address = address
        self.name = handle.name.strip()
        self.is_gpu = bool(handle.type & cl.device_type.GPU)
        self.is_cpu = bool(handle.type & cl.device_type.CPU) and not self.is_gpu
        self.is_card = self.is_gpu and not handle.host_unified_memory
        self.alignment = handle.mem_base_addr_align // 8
        self.is_pocl = pocl.PLATFORM in handle.platform.name
        self.vendor = handle.vendor
        self.is_nvidia = not self.is_pocl and "cl_nv_device_attribute_query" in handle.extensions
        self.driver = f"{handle.platform.name} {handle.driver_version}"
        self._opened: tuple[cl.Context, cl.CommandQueue] | None = None
        self._verdict: Future[str] | None = None
        self._figures: Future[dict[str, int]] | None = None

    def __str__(self) -> str:
        kind = "GPU" if self.is_gpu else "CPU" if self.is_cpu else "accelerator"
        return f"{self.name} ({kind}, {self.driver})"

    @cached_property
    def identity(self) -> str:
        """Everything that a compiled binary depends on, besides its source."""
        return f"{self} {self.vendor} {self.handle.version} {self.handle.platform.version}"

    @property
    def fault(self) -> str:
        """Why this device is passed over; empty if it is sound. The first use runs a self-test."""
        return self.obstacle or self.start_self_test().result()

    def start_self_test(self) -> Future[str]:
        with _lock:
            if self._verdict is None:
                self._verdict = _in_background(self_test.fault_of, self.identity, self.address)
            return self._verdict

    @property
    def is_on_trial(self) -> bool:
        """Looking an earlier result up in the cache does not count."""
        if self._verdict and not (self._verdict.done() or self_test.has_passed(self.identity)):
            return True
        is_probing = self.is_gpu and self._figures is not None and not self._figures.done()
        return is_probing and not probe.has_figures(self.identity)

    def forget_self_test(self) -> None:
        """The next use tests it again, unless the cache holds a verdict."""
        self._verdict = None

    @cached_property
    def obstacle(self) -> str:
        """What keeps it from running any kernel."""
        language = self.handle.opencl_c_version.strip()
        if not self.handle.compiler_available:
            return "its driver has no compiler"
        if re.match(r"OpenCL C 1\.[01]\b", language):
            return f"it has {language}, and 1.2 is needed"
        # PoCL would abort the whole process at the first kernel. On Windows it links by itself.
        if self.is_pocl and self.is_cpu and sys.platform != "win32" and not shutil.which("ld"):
            return "PoCL needs the linker `ld` on the PATH. Install binutils"
        return ""

    @cached_property
    def is_bundled(self) -> bool:
        return self.is_cpu and pocl_header.is_bundled(self.handle.platform.version)

    @cached_property
    def hides_avx512(self) -> bool:
        """An LLVM that takes a CPU for an older one aborts on PoCL's AVX-512 built-ins."""
        is_mistaken = self.is_pocl and self.handle.version.endswith(("-znver3", "-generic"))
        return is_mistaken and self.handle.native_vector_width_float == 16

    @property
    def has_wide_functions(self) -> bool:
        """Whether `pocl_source` can give AVX-512 back to the kernels that it outlines."""
        return self.hides_avx512 and self.is_bundled

    @cached_property
    def _x86_features(self) -> set[str]:
        """Those of the host, if it is the device and its compiler takes inline assembly."""
        if not (self.is_pocl and self.is_cpu and self.handle.native_vector_width_float >= 8):
            return set()
        with suppress(OSError):
            for line in Path("/proc/cpuinfo").read_text("ascii", "replace").splitlines():
                if line.startswith("flags"):
                    return set(line.split())
        return set()

    @cached_property
    def features(self) -> dict[str, Any]:
        """The options of the compiler's passes that describe this device."""
        handle = self.handle
        capability = handle.compute_capability_major_nv if self.is_nvidia else 0
        minor = handle.compute_capability_minor_nv if self.is_nvidia else 0
        # NVIDIA's compiler takes half arithmetic without listing the extension.
        has_half = "cl_khr_fp16" in handle.extensions or capability >= 6
        return {
            "images": bool(handle.image_support),
            "half": has_half and (capability, minor) != _SLOW_HALVES,
            "ptx": capability >= 8,
            "wide_vectors": not self.hides_avx512,
            "compute_units": self._compute_units(),
            "max_threads": min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            "local_bytes": handle.local_mem_size,
            "constant_bytes": handle.max_constant_buffer_size,
            "image_size": min(handle.image2d_max_width, handle.image2d_max_height),
            "read_images": handle.max_read_image_args,
            "subgroups": subgroup_language(handle) is not None,
            "subgroup_size": self.subgroup_size,
            "shuffles": not _SHUFFLES.isdisjoint(handle.extensions.split()),
            **claimed_features(handle),
            **claimed_dots(handle),
            "hopper": (capability, minor) == (9, 0),
            "avx2": "avx2" in self._x86_features,
            "vnni": "avx512_vnni" in self._x86_features,
        }

    @property
    def subgroup_size(self) -> int:
        """The usual one, as far as a GPU's driver tells. It may pick another for any kernel."""
        handle = self.handle
        extensions = handle.extensions.split()
        if not self.is_gpu or self.is_nvidia:
            return _USUAL_SUBGROUP
        if "cl_intel_subgroups" in extensions:
            return _USUAL_INTEL_SUBGROUP
        size = 0
        with suppress(cl.Error):
            if "cl_amd_device_attribute_query" in extensions:
                size = cast(int, handle.get_info(cl.device_info.WAVEFRONT_WIDTH_AMD))
            elif handle.version.startswith("OpenCL 3"):
                size = cast(int, handle.get_info(cl.device_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE))
        return size if size > 1 and size.bit_count() == 1 else _USUAL_SUBGROUP

    def _compute_units(self) -> int:
        """Those that a work group runs on. Intel's GPUs count their execution units instead."""
        count = self.handle.max_compute_units
        is_intel_gpu = self.is_gpu and "cl_intel_subgroups" in self.handle.extensions
        return max(count // _INTEL_UNITS_A_SUBSLICE, 1) if is_intel_gpu else count

    @cached_property
    def speed(self) -> dict[str, int]:
        """More options, which a GPU's first use measures. The cost model knows only GPUs."""
        return self.start_probe().result()

    def start_probe(self) -> Future[dict[str, int]]:
        with _lock:
            if self._figures is None:
                self._figures = _in_background(self._probe)
            return self._figures

    def _probe(self) -> dict[str, int]:
        if not self.is_gpu or self.obstacle:
            return {}
        features = self.features
        return probe.figures_of(
            self.identity, self.address, features["half"], features["compute_units"]
        )

    @property
    def lanes(self) -> int:
        if not (self.features["wide_vectors"] or self.has_wide_functions):
            return 8
        return min(max(self.handle.native_vector_width_float, 4), 16) if self.is_cpu else 8

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """Shared by all models, so that one's results are ready for the next without a wait."""
        return self._connection()[1]

    @cached_property
    def context(self) -> cl.Context:
        return self._connection()[0]

    def _connection(self) -> tuple[cl.Context, cl.CommandQueue]:
        # Both are kept: a released context is invalid, even while its queue refers to it.
        with _lock:
            self._opened = self._opened or self._open()
            return self._opened

    def _open(self) -> tuple[cl.Context, cl.CommandQueue]:
        if self.obstacle:
            raise DeviceError(f"can't use {self}: {self.obstacle}")
        try:
            with _one_connection():
                context = cl.Context([self.handle])
                return context, cl.CommandQueue(context)
        except cl.Error as error:
            raise DeviceError(f"can't open {self}: {error}. Check its driver") from None


def _discover() -> list[Device]:
    found: list[Device] = []
    with pocl.starting(), suppress(cl.Error):
        with _one_connection():
            start_drivers()
        for i, platform in enumerate(cl.get_platforms()):
            with suppress(cl.Error):
                found += [Device(handle, (i, j)) for j, handle in enumerate(platform.get_devices())]
    return [device for device in found if device.handle.available]


def is_forked() -> bool:
    """Whether this process was forked after a driver had started, and so lacks its threads."""
    return _owner_process not in (0, os.getpid())


def list_devices() -> list[Device]:
    global _owner_process
    if is_forked():
        raise DeviceError(
            "OpenCL does not survive a fork. Compile the model before forking, or start the "
            'processes with multiprocessing.get_context("spawn")'
        )
    with _lock:
        if not _owner_process:
            _devices.extend(_discover())
            _owner_process = os.getpid()
    if not _devices:
        raise DeviceError(_NO_DRIVER)
    return list(_devices)


@cache
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=1)


def _best_sound(ranked: Sequence[Device]) -> Device:
    for place, device in enumerate(ranked):
        if not device.fault:
            for other in ranked[:place]:
                _warn_once(f"using {device}, not {other}: {other.fault}")
            return device
    faults = "; ".join(f"{device}: {device.fault}" for device in ranked)
    for device in ranked:
        device.forget_self_test()
    raise DeviceError(f"no OpenCL device is fit for use. {faults}")


def _ranked(wanted: int | str | None) -> list[Device]:
    devices = list_devices()
    if wanted is None:
        matches = devices
    elif str(wanted).isdecimal():
        matches = devices[int(wanted) : int(wanted) + 1]
    else:
        matches = [device for device in devices if str(wanted).lower() in str(device).lower()]
    if not matches:
        listed = "; ".join(f"{i}: {device}" for i, device in enumerate(devices))
        raise DeviceError(f"there is no device {wanted!r}. The devices are {listed}")
    return sorted(matches, key=lambda device: merit(device.handle), reverse=True)


def select_device(wanted: int | str | None = None) -> Device:
    """By index, by part of its name, or else the best that has no fault."""
    ranked = _ranked(wanted)
    if wanted is not None and all(device.fault for device in ranked):
        _warn_once(f"results on {ranked[0]} may be wrong: {ranked[0].fault}")
        return ranked[0]
    return _best_sound(ranked)


def start_device(wanted: int | str | None = None) -> None:
    """Start the drivers, and the likeliest device's self-test and probe, side by side.

    It raises no `DeviceError`: that comes again when the device is selected.
    """
    with suppress(DeviceError):
        first = _ranked(wanted)[0]
        if not first.obstacle:
            first.start_probe()
            first.start_self_test()


def is_on_trial(wanted: int | str | None = None) -> bool:
    """Whether the likeliest device's self-test or probe is still running, as at its first use."""
    return _ranked(wanted)[0].is_on_trial


def device_to_compile_for(wanted: int | str | None = None) -> Device:
    """The device that `select_device` will give, if it gives one. Run nothing on it before that.

    Where there is no other, its self-test decides nothing yet, and goes on beside the passes.
    """
    start_device(wanted)
    first, *others = _ranked(wanted)
    return select_device(wanted) if others or first.obstacle else first
