"""The table from an op's class to its NumPy meaning."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation

MEANINGS: dict[type[Operation], Callable[..., Any]] = {}
"""Each takes the op and its operands' arrays. Halves arrive as float32."""

F = TypeVar("F", bound=Callable[..., Any])


def meaning(*op_types: type[Operation]) -> Callable[[F], F]:
    def register(function: F) -> F:
        MEANINGS.update(dict.fromkeys(op_types, function))
        return function

    return register
