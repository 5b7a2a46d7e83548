"""Compiles the signatures of one language model, which share their state."""

from collections.abc import Callable, Sequence
from typing import Any

from ...frontend.tflite.model import ModelParts
from ...runtime.compiling.builders import shared_builders
from ...runtime.execution.state import State
from ..model import CompiledModel
from ..pipeline import start_signature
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
        with shared_builders():
            return self._start(parts, signature, chunks)()

    def compile_all(
        self, parts: ModelParts, signatures: Sequence[Signature]
    ) -> list[CompiledModel]:
        """The kernels of each are built while the passes work on the next."""
        with shared_builders():
            loads = [self._start(parts, signature, chunks=1) for signature in signatures]
            return [load() for load in loads]

    def _start(
        self, parts: ModelParts, signature: Signature, chunks: int
    ) -> Callable[[], CompiledModel]:
        wider = f" for {chunks * signature.length} tokens" if chunks > 1 else ""
        self._progress(f"compiling {signature.name}{wider}")
        return start_signature(
            parts,
            signature.name,
            carried=signature.carried,
            state=self.state,
            chunks=chunks,
            has_causal_mask=bool(signature.carried),
            **self.options,
        )
