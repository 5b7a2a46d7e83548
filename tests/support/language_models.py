"""Tiny language models of Llama's kind, as .tflite files in the converters' forms and in NumPy."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from support.language_writer import BLOCK, EPSILON, Writer
from support.tflite_builder import given


@dataclass(frozen=True)
class TinyModel:
    """`bytes(model)` is its file, and `model.logits(tokens)` what that must compute."""

    form: str = "hf"
    """`generative`: caches [1, time, heads, size], a constant mask, and attention as a composite.
    `hf`: transposed caches and a float mask. `hf_bool`: a bool mask, and `param_tensor`."""
    weights: str = "float"
    """Or `int8` or `int4`, with a scale a row, or `int4_blocks`."""
    prefills: tuple = (8,)
    capacity: int = 32
    vocabulary: int = 96
    width: int = 64
    hidden: int = 96
    layers: int = 2
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 16
    has_embedder: bool = False
    """Whether it takes `embeddings`, from the file that `embedder` gives."""
    has_more_norms: bool = False
    """As Gemma 3 has: on each head of the queries and keys, and on what a layer adds."""
    window: int = 0
    """How many positions the first layer sees, by a `local_mask`. It needs the form `hf_bool`."""
    ring: int = 0
    """The slots of that layer's caches, if they are rings."""
    recurrence: str = ""
    """If set, a state adds up the embeddings, and each token gains that sum. It says how the graph
    spots padding: by `PAD` among the `tokens`, by its `positions`, or `never`."""
    says: tuple = ()
    """Distinct tokens. It follows each with the next, and any other token with the first."""

    @cached_property
    def parameters(self):
        """A norm's scale is an array, and a matrix is its values and their scales."""
        random, width = np.random.default_rng(0), self.width
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        shapes = {"q": (queries, width), "k": (keys, width), "v": (keys, width)}
        shapes |= {"gate": (self.hidden, width), "up": (self.hidden, width)}
        shapes |= {"out": (width, queries), "down": (width, self.hidden)}
        table = random.standard_normal((self.vocabulary, width))
        found, gain = {"norm": 1 + 0.1 * random.standard_normal(width)}, 1.0
        if self.says:
            # The layers only murmur, and the first channel tells the head what to say by default.
            gain, head, table = 0.1, np.zeros_like(table), np.sign(table)
            table[:, 0] = 2
            for token, following in pairwise(self.says):
                head[following, 1:] = table[token, 1:] / 2
            head[self.says[0], 0] = width / 6
            found["head"] = head
        found["table"] = table
        for layer in range(self.layers):
            for name, (rows, depth) in shapes.items():
                found[name, layer] = random.normal(0, gain / depth**0.5, (rows, depth))
            for name in "attention_norm", "mlp_norm":
                found[name, layer] = 1 + 0.1 * random.standard_normal(width)
        if self.has_more_norms:
            found["head_norm"] = 1 + 0.1 * random.standard_normal(self.head_size)
        found = {k: self._quantize(v) if v.ndim == 2 else np.float32(v) for k, v in found.items()}
        return {"head": found["table"]} | found

    def _quantize(self, matrix):
        if self.weights == "float":
            return np.float32(matrix), np.ones((len(matrix), 1), np.float32)
        blocks = matrix.reshape(len(matrix), -1, BLOCK if self.has_blocks else matrix.shape[1])
        peaks = np.abs(blocks).max(-1).clip(0.01)
        scales = np.float16(peaks / (127 if self.weights == "int8" else 7.01))
        values = np.rint(blocks / scales[..., None]).clip(-127, 127)
        return values.reshape(matrix.shape).astype(np.int8), scales

    @property
    def has_blocks(self):
        return self.weights == "int4_blocks"

    @property
    def frequencies(self):
        return np.float32(1e4 ** -np.linspace(0, 1, self.head_size // 2, endpoint=False))

    def logits(self, tokens):
        """Of the token that follows these, in doubles and without a cache."""

        def matrix(name):
            values, scales = self.parameters[name]
            return np.float64(values) * scales.repeat(values.shape[1] // scales.shape[1], 1)

        def norm(x, name):
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * self.parameters[name]

        def heads(x, name):
            y = (x @ matrix(name).T).reshape(len(x), -1, self.head_size).swapaxes(0, 1)
            return y.repeat(self.heads // len(y), 0)

        def more(x, name):
            return norm(x, name) if self.has_more_norms else x

        def rotate(x):
            x = more(x, "head_norm")
            low, high = np.split(x, 2, -1)
            turned = (low + 1j * high) * np.exp(1j * np.outer(range(len(tokens)), self.frequencies))
            return np.concatenate([turned.real, turned.imag], -1)

        x = matrix("table")[list(tokens)]
        if self.recurrence:
            x = x + 0.2 * x.cumsum(0)
        for layer in range(self.layers):
            q, k, v = (heads(norm(x, ("attention_norm", layer)), (name, layer)) for name in "qkv")
            scores = np.tril(np.exp(rotate(q) @ rotate(k).swapaxes(1, 2) / self.head_size**0.5))
            if self.window and layer == 0:
                scores = np.triu(scores, 1 - self.window)
            mixed = (scores / scores.sum(-1, keepdims=True)) @ v
            x = x + more(
                mixed.swapaxes(0, 1).reshape(len(x), -1) @ matrix(("out", layer)).T, "norm"
            )
            h = norm(x, ("mlp_norm", layer))
            gate, up = h @ matrix(("gate", layer)).T, h @ matrix(("up", layer)).T
            x = x + more((gate / (1 + np.exp(-gate)) * up) @ matrix(("down", layer)).T, "norm")
        return norm(x[-1], "norm") @ matrix("head").T

    def __bytes__(self):
        lengths = {f"prefill_{length}": length for length in self.prefills} | {"decode": 1}
        writer = Writer(self, len(lengths))
        return writer.file({name: writer.step(length) for name, length in lengths.items()})

    def embedder(self):
        writer, tokens = Writer(self, 1), given(np.zeros((1, 1), np.int32))
        signature = {"token_ids": tokens}, {"embeddings": writer.embed(tokens, 1)}
        return writer.file({"embedder": signature})
