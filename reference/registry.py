"""The table from an op's class to its NumPy meaning."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import Operation

from ..dialects.tensors import Array, dtype_of

MEANINGS: dict[type[Operation], Callable[..., Any]] = {}
"""Each takes the op and its operands' arrays. Halves arrive as float32."""

F = TypeVar("F", bound=Callable[..., Any])


def meaning(*op_types: type[Operation]) -> Callable[[F], F]:
    def register(function: F) -> F:
        MEANINGS.update(dict.fromkeys(op_types, function))
        return function

    return register


def apply_meaning(op: Operation, operands: Sequence[Array]) -> list[Array]:
    widened = [x.astype(np.float32) if x.dtype == np.float16 else x for x in operands]
    with np.errstate(all="ignore"):
        found = MEANINGS[type(op)](op, *widened)
        results = found if len(op.results) > 1 else [found]
        return [
            np.asarray(array).astype(dtype_of(result), copy=False)
            for array, result in zip(results, op.results, strict=True)
        ]
