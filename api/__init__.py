"""The public Python interface."""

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
from ..frontend.loading import load_module
from ..passes.debugging import reduce_module, run_passes
from .delegate import GpuDelegate, gpu_delegate
from .interpreter import Delegate, Interpreter, OpResolverType, SignatureRunner, load_delegate
from .language import ContextFullError, LanguageModel
from .model import CompiledModel
from .pipeline import compile_model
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
