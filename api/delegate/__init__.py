"""tflgpu as a delegate of LiteRT's own `Interpreter`."""

from .delegate import GpuDelegate, gpu_delegate

__all__ = ["GpuDelegate", "gpu_delegate"]
