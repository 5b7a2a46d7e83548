"""`compile_model`. This file is quick to import, so the device can start ahead of the compiler."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import TYPE_CHECKING

from ..runtime.drivers.devices import start_device

if TYPE_CHECKING:
    from ..frontend.loading import InputShapes
    from .model import CompiledModel
    from .pipeline import Source


def compile_model(
    source: Source,
    precision: str | None = None,
    target: str | None = None,
    device: int | str | None = None,
    input_shapes: InputShapes | None = None,
    signature: str | None = None,
    tune: bool | float = False,
    tuning: str | os.PathLike[str] | None = None,
) -> CompiledModel:
    """Compile a .tflite model or MLIR of any stage, given as a path, as bytes or as a module.

    `tune` times other kernels, blocks and storage on the device, for a minute or for that many
    seconds. The file `tuning` is read, and `tune` adds to it; without one, the cache stands in.
    Unless given, the precision and the target are those that MLIR carries, else f32 and the
    device's own. A program that is already compiled keeps its own. A module is not changed.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, ".pipeline", __package__)
        start_device(device)
    from .pipeline import compile_signature

    if isinstance(source, bytearray | memoryview):
        source = bytes(source)  # The caller may write to it later.
    return compile_signature(
        source,
        signature,
        precision=precision,
        target=target,
        device=device,
        input_shapes=input_shapes,
        tune=tune,
        tuning=tuning,
    )
