"""Compiles the signatures of one language model, which share their state."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Any

from ...frontend.tflite.model import ModelParts
from ...runtime.compiling.builders import shared_builders
from ...runtime.execution.state import State
from ..model import CompiledModel
from ..pipeline import start_signature
from .ahead import lowering_ahead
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
        self, parts: ModelParts, signatures: Sequence[Signature], path: str | None = None
    ) -> list[CompiledModel]:
        """The kernels of each are built while the passes work on the next.

        If `parts` are the main model of a file at `path`, other processes may run those passes.
        """
        later = {each.name: self._keywords(each, chunks=1) for each in signatures[1:]}
        loads: list[Callable[[], CompiledModel]] = []
        with shared_builders(), lowering_ahead(path, parts, later) as lowered:
            for signature in signatures:
                if signature.name in lowered:
                    wait([lowered[signature.name]])
                loads.append(self._start(parts, signature, chunks=1))
            return [load() for load in loads]

    def _start(
        self, parts: ModelParts, signature: Signature, chunks: int
    ) -> Callable[[], CompiledModel]:
        wider = f" for {chunks * signature.length} tokens" if chunks > 1 else ""
        self._progress(f"compiling {signature.name}{wider}")
        keywords = self._keywords(signature, chunks)
        return start_signature(parts, signature.name, state=self.state, **keywords)

    def _keywords(self, signature: Signature, chunks: int) -> dict[str, Any]:
        return {
            "carried": signature.carried,
            "chunks": chunks,
            "has_causal_mask": bool(signature.carried),
            **self.options,
        }
