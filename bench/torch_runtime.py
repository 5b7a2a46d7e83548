"""PyTorch at its quickest from host to host: one CUDA graph a call, between pinned buffers."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from tflgpu.dialects.tensors import Array

torch: Any = importlib.import_module("torch")
functional: Any = torch.nn.functional

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False

_WARM_UPS = 3
"""They compile, and let cuDNN and Triton time their algorithms, which a recording can't."""


class Recording:
    """Of `forward`, which takes and gives tensors on the GPU. It is called with NumPy arrays."""

    def __init__(self, forward: Callable[..., list[Any]], samples: Sequence[Array]) -> None:
        self.forward = forward
        self.graph = torch.cuda.CUDAGraph()
        self.pinned = [torch.tensor(x).pin_memory() for x in samples]
        first, *_ = (self._on_device() for _ in range(_WARM_UPS))
        outputs = [torch.empty(y.shape, pin_memory=True) for y in first]
        with torch.cuda.graph(self.graph):
            for output, y in zip(outputs, self._on_device(), strict=True):
                output.copy_(y, non_blocking=True)
        self.sources, self.results = ([x.numpy() for x in xs] for xs in (self.pinned, outputs))

    def _on_device(self) -> list[Any]:
        return self.forward(*(x.cuda(non_blocking=True) for x in self.pinned))

    def __call__(self, *inputs: Array) -> list[Array]:
        for source, x in zip(self.sources, inputs, strict=True):
            source[...] = x
        self.graph.replay()
        torch.cuda.synchronize()
        return [result.copy() for result in self.results]
