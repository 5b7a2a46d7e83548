"""Finds, ranks and tests OpenCL devices."""
