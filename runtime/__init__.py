"""Devices, execution, caches and profiling. Only this folder imports pyopencl."""
