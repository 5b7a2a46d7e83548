"""One call of a signature. Each input has a feeder, which fills it from the call's tokens."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...dialects.signatures import usual_name
from ...dialects.tensors import Array, DType
from ..model import CompiledModel
from .embedders import Embedder
from .padding import Padding
from .signatures import Signature


@dataclass(slots=True)
class Chunk:
    tokens: list[int]
    """With padding."""
    start: int
    end: int
    """The position after the last token that is no padding."""


Feeder = Callable[[Chunk], object]
"""Gives what can be assigned to the input's array."""


def _range(first: int, count: int) -> Array:
    return np.arange(first, first + count, dtype=np.int32)


def _mask_values(is_seen: Array, dtype: DType) -> Array:
    return is_seen if dtype.kind == "b" else np.where(is_seen, 0, -np.inf).astype(dtype)


def _causal_mask(array: Array) -> Feeder:
    length, capacity = array.shape[-2:]
    if length > 1:
        # The device computes the mask from these.
        return lambda chunk: _range(chunk.start, length)[:, None]
    # The rows of all positions are overlapping views of one short array.
    values = _mask_values(_range(0, 2 * capacity - 1) < capacity, array.dtype)
    return lambda chunk: values[capacity - 1 - chunk.start :][:capacity]


def _local_mask(array: Array, slots: int, window: int) -> Feeder:
    """Position p lies in slot p mod `slots`.

    The mask covers the slots once the chunk is written; or as they were, and then the chunk.
    """
    length, width = array.shape[-2:]

    def feed(chunk: Chunk) -> Array:
        queries = _range(chunk.start, length)
        newest = int(queries[-1]) if width == slots else chunk.start - 1
        held: Array = newest - (newest - _range(0, slots)) % slots
        keys = held if width == slots else np.concatenate([held, queries])
        oldest: Array = np.maximum(queries - window + 1, 0)
        return _mask_values((oldest[:, None] <= keys) & (keys <= queries[:, None]), array.dtype)

    return feed


def _positions(length: int, padding: Padding) -> Feeder:
    if length == 1:
        return lambda chunk: chunk.start

    def feed(chunk: Chunk) -> Array:
        positions = _range(chunk.start, length)
        if padding.stops_positions:
            positions[chunk.end - chunk.start :] = 0
        return positions

    return feed


def _parameters(array: Array) -> Feeder:
    rest = [0] * (array.shape[-1] - 3)
    return lambda chunk: [chunk.start, chunk.end, chunk.end, *rest]


class Step:
    """A compiled signature, with input arrays that every call reuses."""

    def __init__(
        self,
        signature: Signature,
        decode: Signature,
        model: CompiledModel,
        padding: Padding,
        embedders: Mapping[str, Embedder],
        chunks: int = 1,
    ) -> None:
        """`chunks` is how many times the signature's length the model was widened to."""
        self.model = model
        self.length = signature.length * chunks
        self.padding = padding
        self.outputs = [tensor.port.signature_name for tensor in model.outputs]
        self._arrays = [np.zeros(tensor.shape, tensor.dtype) for tensor in model.inputs]

        def feeder(name: str, array: Array) -> Feeder:
            if name in embedders:
                return lambda chunk: embedders[name](chunk.tokens).reshape(array.shape)
            if name == "local_mask":
                assert signature.declared.window
                return _local_mask(array, decode.inputs[name][-1], signature.declared.window)
            if name == "input_pos":
                return _positions(self.length, padding)
            if name == "tokens":
                return lambda chunk: chunk.tokens
            return _causal_mask(array) if name == "mask" else _parameters(array)

        names = (usual_name(tensor.port.signature_name or "") for tensor in model.inputs)
        self._feeders = [
            (array, feeder(name, array)) for name, array in zip(names, self._arrays, strict=True)
        ]

    def __call__(self, tokens: list[int], start: int) -> list[Array]:
        padded = tokens + [self.padding.token or 0] * (self.length - len(tokens))
        chunk = Chunk(padded, start, start + len(tokens))
        for array, feed in self._feeders:
            array[...] = feed(chunk)
        return self.model(*self._arrays)
