"""Finds the signatures of a language model, and what their tensors stand for."""

import math
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ...dialects.signatures import usual_name
from ...dialects.tensors import Shape
from ...errors import UnsupportedModelError
from ...frontend.tflite.model import Model, Subgraph

_FED = {
    *("tokens", "embeddings", "per_layer_embeddings", "input_pos"),
    *("mask", "local_mask", "param_tensor"),
}
_KEYS_OR_VALUES = re.compile(r"(?:kv_cache_[kv]|[kv]_cache)_\d+")
_OTHER_STATE = re.compile(r"kv_cache_[a-z]+_\d+")


class Kind(Enum):
    """Of a state."""

    CACHE = auto()
    """It has a place for every position, so it can be rewound."""
    RING = auto()
    """Later positions take the places of earlier ones."""
    RECURRENCE = auto()
    """Every token changes all of it."""


@dataclass(frozen=True)
class Declared:
    """What a bundle's executor metadata says. Older bundles have none."""

    outputs: dict[tuple[str, bool], str] = field(default_factory=dict[tuple[str, bool], str])
    """For a state's input, and whether that is one of `decode`."""
    time_axes: dict[str, int] = field(default_factory=dict[str, int])
    window: int | None = None

    @staticmethod
    def of(metadata: Any) -> "Declared":
        """Of an `ExecutorMetadata`, or of None."""
        if metadata is None:
            return Declared()
        own = metadata.llm_executor_metadata
        declared = Declared(window=own.attention_mask_settings.sliding_window_size or None)
        for state in own.state_buffers:
            declared.outputs[state.decode_input_name, True] = state.decode_output_name
            declared.outputs[state.prefill_input_name, False] = state.prefill_output_name
            if state.type != state.TYPE_LINEAR_ATTENTION and state.HasField("sequence_axis"):
                declared.time_axes[state.decode_input_name] = state.sequence_axis
        return declared


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: dict[str, Shape]
    """By their usual names."""
    outputs: dict[str, Shape]
    subgraph: Subgraph
    tensors: dict[str, int]
    """The index of each input in the subgraph."""
    declared: Declared

    @property
    def is_decode(self) -> bool:
        return self.name.startswith("decode")

    @property
    def length(self) -> int:
        """How many tokens one call takes."""
        return math.prod(self.inputs["input_pos"])

    @property
    def carried(self) -> dict[str, str]:
        """For the input of each state, the output that replaces it."""
        declared = self.declared.outputs
        return {
            name: declared.get((name, self.is_decode)) or name
            for name in self.inputs
            if (name, self.is_decode) in declared
            or _KEYS_OR_VALUES.fullmatch(name)
            or _OTHER_STATE.fullmatch(name)
        }

    @property
    def states(self) -> dict[str, Shape]:
        return {name: self.inputs[name] for name in self.carried}

    @property
    def capacity(self) -> int:
        """How many positions the caches have; 0 if there are none."""
        if "mask" in self.inputs:
            return self.inputs["mask"][-1]
        return max(map(self.positions_in, self.states), default=0)

    def positions_in(self, state: str) -> int:
        """0 for a recurrence."""
        shape = self.inputs[state]
        if (axis := self.declared.time_axes.get(state, len(shape))) < len(shape):
            return shape[axis]
        if not _KEYS_OR_VALUES.fullmatch(state) or len(shape) != 4:
            return 0
        if "mask" in self.inputs and self.capacity in shape[1:]:
            return self.capacity
        keys = self.inputs.get(re.sub(r"(^|_)v_", r"\1k_", state), shape)
        values = self.inputs.get(re.sub(r"(^|_)k_", r"\1v_", state), shape)
        # Both are [1, time, heads, size]; or K is [1, heads, time, size], and V its transpose.
        is_transposed = keys[2:] == values[:1:-1] and (keys != values or keys[1] < keys[2])
        return keys[2 if is_transposed else 1]

    def kind(self, state: str) -> Kind:
        if not (positions := self.positions_in(state)):
            return Kind.RECURRENCE
        return Kind.CACHE if positions == self.capacity else Kind.RING


def read_signatures(model: Model, declared: Declared | None = None) -> list[Signature]:
    found: list[Signature] = []
    for key, entry in model.signatures.items():
        subgraph = model.subgraphs[entry.subgraph]
        tensors = {usual_name(name): index for name, index in entry.inputs.items()}
        inputs = {name: subgraph.tensors[index].shape for name, index in tensors.items()}
        outputs = {name: subgraph.tensors[index].shape for name, index in entry.outputs.items()}
        found.append(Signature(key, inputs, outputs, subgraph, tensors, declared or Declared()))
    return found


def find_steps(signatures: list[Signature], context: int | None = None) -> list[Signature]:
    """The signature that decodes a token, then one for each length of prefill.

    Of several lengths of cache, the shortest that holds `context` is taken, or else the longest.
    """
    decodes = [each for each in signatures if each.is_decode]
    if not decodes:
        names = ", ".join(repr(each.name) for each in signatures) or "none"
        raise UnsupportedModelError(
            f"not a language model: it needs a signature 'decode', and has {names}"
        )
    usable = [each for each in decodes if not _obstacle(each, each)]
    if not usable:
        first = decodes[0]
        raise UnsupportedModelError(f"signature {first.name!r} {_obstacle(first, first)}")
    usable.sort(key=lambda each: each.capacity)
    decode = next((each for each in usable if context and each.capacity >= context), usable[-1])
    prefills = {
        each.length: each
        for each in signatures
        if each.name.startswith("prefill")
        and each.states == decode.states
        and not _obstacle(each, decode)
        and each.length > 1
    }
    return [decode, *prefills.values()]


def _obstacle(signature: Signature, decode: Signature) -> str | None:
    """Why the signature can't be driven beside `decode`, if it can't."""
    inputs = signature.inputs
    if unknown := sorted(inputs.keys() - _FED - signature.carried.keys()):
        return f"takes inputs that tflgpu can't supply: {', '.join(map(repr, unknown))}"
    if not inputs.get("input_pos") or inputs["input_pos"][-1] != signature.length:
        return "has no input 'input_pos' with a position for each token"
    length = signature.length
    if inputs.get("tokens", inputs.get("embeddings", ()))[:2] != (1, length):
        return f"has no input 'tokens' of shape [1, {length}]"
    for name in inputs.keys() & {"mask", "local_mask"}:
        if inputs[name][-2:-1] != (length,):
            return f"has a {name!r} that lacks a row for each token"
    if not signature.carried:
        return "has no caches, named as 'kv_cache_k_0' is"
    for name, output in signature.carried.items():
        if output not in signature.outputs:
            return f"does not return its cache {name!r}"
    if signature.is_decode and (length != 1 or not signature.outputs.get("logits")):
        return "does not turn one token into 'logits'"
    if "local_mask" in inputs:
        if signature.declared.window is None:
            return "takes a 'local_mask', and the file does not say how long its window is"
        slots = decode.inputs.get("local_mask", (0,))[-1]
        is_whole = signature.is_decode or slots == decode.capacity
        if inputs["local_mask"][-1] not in (slots + length, slots if is_whole else None):
            return "has a 'local_mask' that fits neither a cache nor a ring"
    return None
