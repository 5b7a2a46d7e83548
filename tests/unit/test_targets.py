"""Which target, and which of several devices, real drivers' strings lead to."""

from types import SimpleNamespace

import pyopencl as cl
import pytest

from tflgpu.api import DeviceError
from tflgpu.lowering.vendors import detect_target
from tflgpu.runtime import devices

AMD = "Advanced Micro Devices, Inc."


@pytest.mark.parametrize(
    ("vendor", "name", "target"),
    [
        ("QUALCOMM", "QUALCOMM Adreno(TM)", "adreno"),
        ("QUALCOMM", "QUALCOMM Adreno(TM) 830", "adreno"),
        ("Microsoft", "Qualcomm(R) Adreno(TM) X1-85 GPU", "adreno"),
        ("ARM", "Mali-G710 r0p0", "mali"),
        ("ARM", "Mali-G720-Immortalis MC12 r0p0", "mali"),
        ("Mesa", "Mali-G610 (Panfrost)", "mali"),
        ("Imagination Technologies", "PowerVR Rogue GE8320", "powervr"),
        ("Imagination Technologies", "PowerVR B-Series BXE-4-32", "powervr"),
        ("Apple", "Apple M2 Pro", "apple"),
        ("AMD", "AMD Radeon Pro 5500M Compute Engine", "amd"),
        (AMD, "gfx1100", "amd"),
        (AMD, "Ellesmere", "amd"),
        ("Samsung Electronics Co., Ltd.", "Samsung Xclipse 920", "amd"),
        ("Intel(R) Corporation", "Intel(R) Arc(TM) A770 Graphics", "intel"),
        ("Intel Inc.", "Intel(R) Iris(TM) Plus Graphics 655", "intel"),
        ("NVIDIA Corporation", "NVIDIA H100 80GB HBM3", "nvidia"),
        ("NVIDIA Corporation", "Tesla T4", "nvidia"),
        ("Microsoft", "NVIDIA GeForce RTX 3060", "nvidia"),
        ("Vivante Corporation", "Vivante OpenCL Device GC7000L.6214.0000", "generic"),
        ("Broadcom", "VideoCore IV GPU", "generic"),
        ("Harmony Power", "Normalizer", "generic"),
    ],
)
def test_gpu(vendor, name, target):
    assert detect_target(False, vendor, name) == target


@pytest.mark.parametrize(
    ("vendor", "name"),
    [
        ("GenuineIntel", "pthread-Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz"),
        ("AuthenticAMD", "cpu-znver3-AMD Ryzen 7 5700G with Radeon Graphics"),
        ("Intel(R) Corporation", "Intel(R) Xeon(R) Platinum 8480+"),
        ("ARM", "cpu--cortex-a76"),
    ],
)
def test_a_cpu_is_never_taken_for_its_makers_gpu(vendor, name):
    assert detect_target(True, vendor, name) == "cpu"


def device(name, kind, version="1.0", unified=True, units=8):
    handle = SimpleNamespace(
        name=name,
        vendor="",
        type=getattr(cl.device_type, kind),
        platform=SimpleNamespace(name="Platform"),
        driver_version=version,
        mem_base_addr_align=1024,
        host_unified_memory=unified,
        max_compute_units=units,
        max_clock_frequency=1000,
    )
    return devices.Device(handle, (0, 0))


WORST_FIRST = [
    device("FPGA Emulation Device", "ACCELERATOR"),
    device("old PoCL", "CPU", "3.0-rc2"),
    device("new PoCL", "CPU", "10.0"),
    device("integrated", "GPU", units=96),
    device("small discrete", "GPU", unified=False, units=20),
    device("large discrete", "GPU", unified=False, units=80),
]


@pytest.mark.parametrize("count", range(1, len(WORST_FIRST) + 1))
def test_the_best_device_is_the_default(monkeypatch, count):
    monkeypatch.setattr(devices, "list_devices", lambda: WORST_FIRST[:count])
    assert devices.select_device() is WORST_FIRST[count - 1]


def test_a_device_by_index_or_by_part_of_its_name(monkeypatch):
    monkeypatch.setattr(devices, "list_devices", lambda: WORST_FIRST)
    chosen = [devices.select_device(wanted).name for wanted in (1, "3", "SMALL", "pocl")]
    assert chosen == ["old PoCL", "integrated", "small discrete", "new PoCL"]
    for wanted in (6, -1, "radeon"):
        with pytest.raises(DeviceError, match=r"there is no device .* 5: large discrete"):
            devices.select_device(wanted)
