"""A compiler from TFLite models to OpenCL kernels, built on xDSL. Start at `tflgpu.api`."""
