"""Devices, execution, caches and profiling. Only this folder imports pyopencl."""

import os

# pyopencl would unpickle a cache of its own for each kernel, and fail where it can't write one.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
