"""One of the benchmark's language models in PyTorch, with the weights of its file.

A prompt takes one pass, on weights in 16 bits. For a token, `packed` keeps them as the file does.
A layer is compiled once for all layers, and the CUDA graph hides the calls between them.
"""

from typing import Any

import numpy as np
from torch_runtime import Recording, functional, torch

from tflgpu.dialects.tensors import Array

_EPSILON = 1e-5
_JOINED = {"qkv": ("q", "k", "v"), "out": ("out",), "gate_up": ("gate", "up"), "down": ("down",)}
_OPTIONS = {"coordinate_descent_tuning": True}
"""With it, inductor writes its own kernels for a matrix times a vector."""


def _matrix(parts: list[tuple[Array, Array]], kind: str, like: dict[str, Any]) -> dict[str, Any]:
    """From integers and their scales, by row or by block."""
    values, scales = (torch.tensor(np.vstack(each)) for each in zip(*parts, strict=True))
    values = values.to(like["device"])
    scales = scales.to(**like)
    dense = (values.view(*scales.shape, -1) * scales[..., None]).flatten(1)
    if kind == "int8":
        return {"dense": dense, "bytes": values, "scales": scales.flatten()}
    if kind == "int4_blocks":
        offset = (values + 8).to(torch.uint8)
        inner_tiles = 8 if values.shape[1] % 128 == 0 else 4
        pack = torch.ops.aten._convert_weight_to_int4pack
        nibbles = pack(offset[:, ::2] << 4 | offset[:, 1::2], inner_tiles)
        with_zeros = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
        return {"dense": dense, "nibbles": nibbles, "scales": with_zeros}
    return {"dense": dense}


def _project(x: Any, matrix: dict[str, Any]) -> Any:
    if len(x) == 1 and "bytes" in matrix:
        return functional.linear(x, matrix["bytes"].to(x.dtype)) * matrix["scales"]
    if len(x) == 1 and "nibbles" in matrix:
        block = x.shape[1] // len(matrix["scales"])
        return torch.ops.aten._weight_int4pack_mm(x, matrix["nibbles"], block, matrix["scales"])
    return functional.linear(x, matrix["dense"])


def _norm(x: Any, gains: Any) -> Any:
    return functional.rms_norm(x, gains.shape, gains, _EPSILON)


def _attend_to_cache(query: Any, keys: Any, values: Any, position: Any) -> Any:
    """For one query. As plain sums, which inductor fuses, it beats PyTorch's attention kernels."""
    groups, capacity, size = keys.shape
    scores = torch.sum(query.reshape(groups, -1, 1, size).float() * keys.unsqueeze(1), -1)
    is_seen = torch.arange(capacity, device=keys.device) <= position
    weights = torch.where(is_seen, scores * size**-0.5, -torch.inf).softmax(-1)
    return torch.sum(weights.unsqueeze(-1) * values.unsqueeze(1), 2).to(query.dtype)


def _layer(x: Any, pending: Any, positions: Any, turns: Any, own: dict[str, Any]) -> Any:
    """The last product is left `pending`, so that adding it fuses into the next layer's norm."""
    x = x + pending
    groups, _, size = own["keys"].shape
    heads = _project(_norm(x, own["attention_norm"]), own["qkv"]).unflatten(1, (-1, size))
    turning, value = heads.transpose(0, 1).tensor_split([-groups])
    cos, signed_sin = turns[:, positions]
    query, key = (turning * cos + turning.roll(size // 2, -1) * signed_sin).tensor_split([-groups])
    own["keys"].index_copy_(1, positions, key)
    own["values"].index_copy_(1, positions, value)
    if len(x) == 1:
        mixed = _attend_to_cache(query, own["keys"], own["values"], positions)
    else:
        batch = (each.unsqueeze(0) for each in (query, key, value))
        mixed = functional.scaled_dot_product_attention(*batch, is_causal=True, enable_gqa=True)
        mixed = mixed.transpose(1, 2)
    x = x + _project(mixed.reshape(len(x), -1), own["out"])
    gate, up = _project(_norm(x, own["mlp_norm"]), own["gate_up"]).chunk(2, 1)
    return x, _project(functional.silu(gate) * up, own["down"])


def _logits(x: Any, pending: Any, gains: Any, head: dict[str, Any]) -> Any:
    return _project(_norm((x + pending)[-1:], gains), head).float()


def translate(twin: Any, packed: bool, device: str) -> Any:
    """A function from tokens and their positions to logits. Several tokens must be the first."""
    kind = twin.weights if packed else "dense"
    parameters = twin.parameters
    # PyTorch's 4-bit kernel takes only bfloat16.
    like = {"device": device, "dtype": torch.bfloat16 if kind == "int4_blocks" else torch.float16}

    def weights_of(layer: int) -> dict[str, Any]:
        cache = (twin.kv_heads, twin.capacity, twin.head_size)
        own = {name: torch.zeros(cache, **like) for name in ("keys", "values")}
        for name in "attention_norm", "mlp_norm":
            own[name] = torch.tensor(parameters[name, layer], **like)
        for name, parts in _JOINED.items():
            own[name] = _matrix([parameters[part, layer] for part in parts], kind, like)
        return own

    layers = [weights_of(layer) for layer in range(twin.layers)]
    table = _matrix([parameters["table"]], kind, like)
    gains = torch.tensor(parameters["norm"], **like)
    angles: Array = np.outer(range(twin.capacity), twin.frequencies)
    cos = np.cos(angles)
    sin = np.sin(angles)
    turns = torch.tensor(np.stack([np.hstack([cos, cos]), np.hstack([-sin, sin])]), **like)
    layer, logits = (
        torch.compile(part, fullgraph=True, dynamic=False, options=_OPTIONS)
        for part in (_layer, _logits)
    )

    def forward(tokens: Any, positions: Any) -> list[Any]:
        x = table["dense"][tokens]
        pending = torch.zeros_like(x)
        for own in layers:
            x, pending = layer(x, pending, positions, turns, own)
        return [logits(x, pending, gains, table)]

    return forward


class Llama:
    def __init__(self, twin: Any, packed: bool, prompt_length: int) -> None:
        forward = translate(twin, packed, "cuda")
        self.position = 0
        self.calls = {n: Recording(forward, [np.arange(n)] * 2) for n in (1, prompt_length)}

    def reset(self) -> None:
        self.position = 0

    def feed(self, tokens: list[int]) -> Array:
        length = len(tokens) if len(tokens) in self.calls and not self.position else 1
        logits = list[Array]()
        for start in range(0, len(tokens), length):
            positions = np.arange(self.position, self.position + length)
            logits = self.calls[length](np.array(tokens[start : start + length]), positions)
            self.position += length
        return logits[0]
