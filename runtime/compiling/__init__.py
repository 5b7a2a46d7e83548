"""Builds kernels with a device's compiler."""
