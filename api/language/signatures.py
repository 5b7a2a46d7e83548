"""Finds the signatures of a language model, and what their tensors stand for."""

import re
from dataclasses import dataclass

from ...dialects.tensors import Shape
from ...errors import UnsupportedModelError
from ...frontend.tflite.model import Source
from ...frontend.tflite.reader import read_model

_CACHE = re.compile(r"(?:kv_cache_([kv])|([kv])_cache)_\d+")
_STEP_INPUTS = {"tokens", "embeddings", "input_pos", "mask", "param_tensor"}


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]

    @property
    def length(self) -> int:
        """How many tokens one call takes."""
        return self.inputs["input_pos"][0]

    @property
    def caches(self) -> dict[str, Shape]:
        return {name: shape for name, shape in self.inputs.items() if _CACHE.fullmatch(name)}

    @property
    def capacity(self) -> int:
        """How many positions the caches have."""
        if "mask" in self.inputs:
            return self.inputs["mask"][-1]
        # The names sort so that these are one layer's.
        names = sorted(self.caches)
        keys, values = self.inputs[names[0]], self.inputs[names[len(names) // 2]]
        # Both are [1, time, heads, size]; or K is [1, heads, time, size], and V its transpose.
        is_transposed = keys[2:] == values[:1:-1] and (keys != values or keys[1] < keys[2])
        return keys[2 if is_transposed else 1]


def read_signatures(source: Source) -> list[Signature]:
    model, found = read_model(source), list[Signature]()
    for key, entry in model.signatures.items():
        tensors, sides = model.subgraphs[entry.subgraph].tensors, (entry.inputs, entry.outputs)
        inputs, outputs = ({name: tensors[i].shape for name, i in side.items()} for side in sides)
        found.append(Signature(key, inputs, outputs))
    return found


def find_steps(signatures: list[Signature]) -> list[Signature]:
    """The signature that decodes a token, then one for each length of prefill."""
    decodes = [each for each in signatures if each.name.startswith("decode")]
    if not decodes:
        names = ", ".join(repr(each.name) for each in signatures) or "none"
        raise UnsupportedModelError(
            f"not a language model: it needs a signature 'decode', and has {names}"
        )
    usable = [each for each in decodes if not _obstacle(each)]
    if not usable:
        raise UnsupportedModelError(f"signature {decodes[0].name!r} {_obstacle(decodes[0])}")
    decode = max(usable, key=lambda each: each.capacity)
    prefills = {
        each.length: each
        for each in signatures
        if each.name.startswith("prefill")
        and not _obstacle(each)
        and each.caches == decode.caches
        and 1 < each.length <= decode.capacity
    }
    return [decode, *prefills.values()]


def _obstacle(signature: Signature) -> str | None:
    """Why the signature can't be driven, if it can't."""
    inputs, caches = signature.inputs, signature.caches
    if unknown := sorted(inputs.keys() - _STEP_INPUTS - caches.keys()):
        return f"takes inputs that tflgpu can't supply: {', '.join(map(repr, unknown))}"
    if len(inputs.get("input_pos", ())) != 1:
        return "has no input 'input_pos' of one dimension"
    if inputs.get("tokens", inputs.get("embeddings", ()))[:2] != (1, signature.length):
        return f"has no input 'tokens' of shape [1, {signature.length}]"
    if "mask" in inputs and inputs["mask"][-2:-1] != (signature.length,):
        return "has a 'mask' that lacks a row for each token"
    if not caches or any(len(shape) != 4 for shape in caches.values()):
        return "has no caches of four dimensions, named as 'kv_cache_k_0' is"
    for name, shape in caches.items():
        if name not in signature.outputs:
            return f"does not return its cache {name!r}"
        if signature.capacity not in shape[1:]:
            return f"has a ring buffer, {name!r}, in place of {signature.capacity} positions"
    if signature.name.startswith("decode") and (
        signature.length != 1 or not signature.outputs.get("logits")
    ):
        return "does not turn one token into 'logits'"
    return None
