"""Instructions that have never run on their hardware: which a device claims, and gets right."""

from pathlib import Path

import numpy as np
import pyopencl as cl

from .. import cache
from ..compiling.build_worker import build_source
from .enqueue import device_sizes

SOURCE = Path(__file__).with_suffix(".cl")
FEATURES = ("wmma11", "wmma12", "dpas8", "dpas16")
"""AMD's and Intel's matrix instructions."""
DOTS = ("arm_dot", "qcom_dot", "sdot4", "sudot4", "khr_dot")
"""Products of four bytes. A vendor's own comes before Khronos's."""
_INTEL_EXTENSION = "cl_intel_subgroup_matrix_multiply_accumulate"
_SUB_GROUP_SIZES_INTEL = 0x4108
_THREADS = 32


def claimed_features(device: cl.Device) -> dict[str, bool]:
    """No extension announces AMD's. Its own drivers name a device by its chip, as in gfx1100."""
    has_dpas = _INTEL_EXTENSION in device.extensions.split()
    lanes = min(device_sizes(device, _SUB_GROUP_SIZES_INTEL), default=0) if has_dpas else 0
    return {
        "wmma11": device.name.startswith("gfx11"),
        "wmma12": device.name.startswith("gfx120"),
        "dpas8": lanes == 8,
        "dpas16": lanes == 16,
    }


def claimed_dots(device: cl.Device) -> dict[str, bool]:
    extensions = device.extensions.split()
    return {
        "arm_dot": "cl_arm_integer_dot_product_accumulate_int8" in extensions,
        "qcom_dot": "cl_qcom_dot_product8" in extensions,
        "sdot4": device.name.startswith(("gfx906", "gfx908", "gfx90a", "gfx94", "gfx103")),
        "sudot4": device.name.startswith(("gfx11", "gfx120")),
        "khr_dot": "cl_khr_integer_dot_product" in extensions,
    }


def source_for(feature: str) -> str:
    return f"#define {feature}\n{SOURCE.read_text()}"


def gives_known_answer(queue: cl.CommandQueue, identity: str, feature: str) -> bool:
    """False too if the driver can't build it. A pass is remembered."""
    source = source_for(feature)
    passed = cache.key("known answer", identity, source)
    if cache.load(passed) is not None:
        return True
    x = np.random.default_rng(0).standard_normal((32, 64), np.float32)
    y = np.zeros(_THREADS, np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    try:
        program = build_source(queue.context, queue.device, source, [feature])
        buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in (x, y)]
        cl.Kernel(program, "matrix_product")(queue, (_THREADS,), (_THREADS,), *buffers)
        cl.enqueue_copy(queue, y, buffers[1])
    except cl.Error:
        return False
    is_right = bool((y == 1).all())
    if is_right:
        cache.store(passed, b"")
    return is_right
