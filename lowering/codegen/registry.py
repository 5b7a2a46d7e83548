"""The table from an op's class to its reader."""

from collections.abc import Callable
from typing import Any

from ...dialects import GraphOp

Body = list[str] | None
"""The statements of a function of `(Place p, int c)` that returns an op's vector there, or None if
only single lanes can be read."""
Reader = Callable[[Any, Any, int], Body]
"""It takes the prelude, the op and the lanes."""
READERS: dict[type[GraphOp], Reader] = {}


def reader_of(*op_types: type[GraphOp]) -> Callable[[Reader], Reader]:
    def register(function: Reader) -> Reader:
        READERS.update(dict.fromkeys(op_types, function))
        return function

    return register
