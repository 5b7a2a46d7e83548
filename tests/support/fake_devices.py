"""Devices that exist only as what their drivers report."""

from types import SimpleNamespace

import pyopencl as cl

from tflgpu.runtime.drivers import devices, pocl

AMD, NVIDIA, INTEL = "Advanced Micro Devices, Inc.", "NVIDIA Corporation", "Intel(R) Corporation"


def device(name, kind, driver="Own", version="1.0", vendor="", units=8, discrete=False, c="1.2"):
    handle = SimpleNamespace(
        name=name,
        vendor=vendor,
        type=getattr(cl.device_type, kind),
        platform=SimpleNamespace(name=driver, version=""),
        version="",
        extensions="",
        driver_version=version,
        opencl_c_version=f"OpenCL C {c} ",
        compiler_available=True,
        mem_base_addr_align=1024,
        host_unified_memory=not discrete,
        max_compute_units=units,
        max_clock_frequency=1000,
    )
    return devices.Device(handle, (0, 0))


def worst_first():
    return [
        device("llvmpipe (LLVM 19.1.7, 256 bits)", "CPU", "rusticl", "25.0.7"),
        device("Some FPGA", "ACCELERATOR"),
        device("old PoCL", "CPU", pocl.PLATFORM, "3.0-rc2"),
        device("new PoCL", "CPU", pocl.PLATFORM, "10.0"),
        device("Xeon", "CPU", "Intel(R) OpenCL", "2.0", INTEL),
        device("Iris Xe", "GPU", vendor=INTEL, units=96),
        device("Radeon 780M", "GPU", vendor=AMD, units=12),
        device("Arc A380", "GPU", vendor=INTEL, units=128, discrete=True),
        device("RTX 3060", "GPU", vendor=NVIDIA, units=28, discrete=True),
        device("RX 7900 XTX (radeonsi)", "GPU", "rusticl", vendor="AMD", units=96, discrete=True),
        device("gfx1100", "GPU", vendor=AMD, units=48, discrete=True),
    ]
