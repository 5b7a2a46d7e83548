"""The public Python interface. Each part is imported when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import (
    CompileError,
    DeviceError,
    InputError,
    ModelError,
    PassError,
    PrecisionError,
    PrecisionWarning,
    StateError,
    TflgpuError,
    TuningWarning,
    UnsupportedModelError,
)

if TYPE_CHECKING:
    from ..frontend.loading import load_module
    from ..passes.debugging import reduce_module, run_passes
    from .compiling import compile_model
    from .delegate import GpuDelegate, gpu_delegate
    from .interpreter import Delegate, Interpreter, OpResolverType, SignatureRunner, load_delegate
    from .language import ContextFullError, LanguageModel
    from .model import CompiledModel
    from .saving import save_model

__all__ = [
    "CompileError",
    "CompiledModel",
    "ContextFullError",
    "Delegate",
    "DeviceError",
    "GpuDelegate",
    "InputError",
    "Interpreter",
    "LanguageModel",
    "ModelError",
    "OpResolverType",
    "PassError",
    "PrecisionError",
    "PrecisionWarning",
    "SignatureRunner",
    "StateError",
    "TflgpuError",
    "TuningWarning",
    "UnsupportedModelError",
    "compile_model",
    "gpu_delegate",
    "load_delegate",
    "load_module",
    "reduce_module",
    "run_passes",
    "save_model",
]

_HOMES = {
    "CompiledModel": ".model",
    "ContextFullError": ".language",
    "Delegate": ".interpreter",
    "GpuDelegate": ".delegate",
    "Interpreter": ".interpreter",
    "LanguageModel": ".language",
    "OpResolverType": ".interpreter",
    "SignatureRunner": ".interpreter",
    "compile_model": ".compiling",
    "gpu_delegate": ".delegate",
    "load_delegate": ".interpreter",
    "load_module": "..frontend.loading",
    "reduce_module": "..passes.debugging",
    "run_passes": "..passes.debugging",
    "save_model": ".saving",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
