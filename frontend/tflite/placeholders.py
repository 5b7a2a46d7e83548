"""Replaces a prime length, which stands in a language model for one that the user chooses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError
from .model import Model, Operator, Subgraph, Tensor
from .rewriting import with_subgraphs
from .weights import stored_array

_SMALLEST = 11
_SIZE_OPERANDS = {"FILL": 0, "RESHAPE": 1, "BROADCAST_TO": 1, "RANGE": 1, "SLICE": 2}
"""As in LiteRT, sizes are replaced in these operands only."""


def is_placeholder(length: int, subgraph: Subgraph) -> bool:
    """A prime that also divides the size of a layer is no placeholder, since it is ambiguous."""
    if length < _SMALLEST or any(length % n == 0 for n in range(2, math.isqrt(length) + 1)):
        return False
    layers = (op for op in subgraph.operators if op.name == "FULLY_CONNECTED" and op.inputs[1:])
    weights = (subgraph.tensors[op.inputs[1]] for op in layers)
    return not any(n % length == 0 for w in weights if w.data is not None for n in w.shape)


def with_length(model: Model, placeholder: int, length: int) -> Model:
    """Multiples of the placeholder are replaced too. A table with a row a position is cut short."""

    def swapped(size: int) -> int:
        return size // placeholder * length if size % placeholder == 0 else size

    def tensor(old: Tensor) -> Tensor:
        if old.data is None:
            shape = tuple(map(swapped, old.shape))
            return old if shape == old.shape else replace(old, shape=shape, shape_signature=shape)
        if placeholder not in old.shape:
            return old
        if length > placeholder:
            raise InputError(
                f"the context can be at most {placeholder}: the model has a table of that length"
            )
        kept = tuple(slice(length if size == placeholder else None) for size in old.shape)
        return _holding(old, stored_array(old)[kept])

    def subgraph(old: Subgraph) -> Subgraph:
        tensors = list(map(tensor, old.tensors))

        def operator(op: Operator) -> Operator:
            position = _SIZE_OPERANDS.get(op.name, len(op.inputs))
            if position >= len(op.inputs):
                return op
            sizes = tensors[op.inputs[position]]
            if sizes.data is None or sizes.type not in ("INT32", "INT64"):
                return op
            # Other ops may use the same constant as a plain number, so this one gets its own.
            values = stored_array(sizes)
            new = np.array([swapped(n) for n in values.ravel().tolist()], values.dtype)
            tensors.append(_holding(sizes, new.reshape(values.shape)))
            inputs = (*op.inputs[:position], len(tensors) - 1, *op.inputs[position + 1 :])
            return replace(op, inputs=inputs)

        operators = list(map(operator, old.operators))
        return replace(old, tensors=tensors, operators=operators)

    return with_subgraphs(model, subgraph)


def _holding(tensor: Tensor, values: Any) -> Tensor:
    data = np.frombuffer(values.tobytes(), np.uint8)
    return replace(tensor, data=data, shape=values.shape, shape_signature=values.shape)
