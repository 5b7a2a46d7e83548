"""A call that takes many chunks of a long prompt at once, which no signature of the file does."""

import math
from collections.abc import Callable

from ...errors import DeviceError
from ...passes.widen_prefill import CannotWidenError
from ...runtime import cache
from .steps import Step

WIDE_CALL = 512
"""In tokens. Products of so many rows fill a large GPU, and padding them wastes little."""


class Widener:
    """Compiles that call when a prompt first needs it."""

    def __init__(self, length: int, places: int, widen: Callable[[int], Step], key: str) -> None:
        """`widen` compiles a number of chunks of `length` tokens, for caches with `places`."""
        is_narrow = 1 < length <= WIDE_CALL // 2
        self._chunks = min(math.ceil(WIDE_CALL / length), places // length) if is_narrow else 1
        self.length = self._chunks * length if self._chunks > 1 else 0
        """Of that call, or 0 once it is known that there is none."""
        self._widen = widen
        self._declined_key = cache.key("not widened", key, self._chunks)
        self._step: Step | None = None

    def step(self) -> Step | None:
        if self.length and self._step is None:
            self._step = self._compile()
            if self._step is None:
                self.length = 0
        return self._step

    def _compile(self) -> Step | None:
        if cache.load(self._declined_key):
            return None
        try:
            return self._widen(self._chunks)
        except CannotWidenError as error:
            # Finding that out takes seconds for a large model.
            cache.store(self._declined_key, str(error).encode())
        except DeviceError:
            pass  # The device has no room for its tensors, and the file's own calls still run.
        return None
