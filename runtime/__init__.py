"""Devices, execution, caches and profiling. Only this folder imports pyopencl."""

import os
import sys

# pyopencl would unpickle a cache of its own for each kernel, and fail where it can't write one.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

if sys.platform == "win32":
    from .drivers.intel_cpu import offer_intel_cpu_driver

    offer_intel_cpu_driver(os.environ)
