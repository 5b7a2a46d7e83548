"""Compiles the signatures of one language model, which share their state."""

from collections.abc import Callable
from typing import Any

from ...frontend.tflite.model import ModelParts
from ...runtime.execution.state import State
from ..model import CompiledModel
from ..pipeline import compile_signature
from .signatures import Signature

Progress = Callable[[str], None]


class Loader:
    def __init__(self, progress: Progress, **options: Any) -> None:
        """`options` are the precision, target and device."""
        self.options = options
        self.state = State()
        self._progress = progress

    def compile(self, parts: ModelParts, signature: Signature, chunks: int = 1) -> CompiledModel:
        """A prefill takes `chunks` times its tokens, unless that raises `CannotWidenError`."""
        wider = f" for {chunks * signature.length} tokens" if chunks > 1 else ""
        self._progress(f"compiling {signature.name}{wider}")
        return compile_signature(
            parts,
            signature.name,
            carried=signature.carried,
            state=self.state,
            chunks=chunks,
            **self.options,
        )
