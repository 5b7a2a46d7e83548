"""Transformers at the sizes of well-known ones, with random weights and the converters' ops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from support.benchmark_models import Layers
from support.language_models import TinyModel
from support.language_writer import BLOCK
from support.tflite_builder import build, given, op, pack, result
from support.tflite_runners import PLAIN

WIDTH = 384


def _reshape(x, *shape):
    return op("RESHAPE", x, list(shape), out=result(x.dtype, shape=shape))


def _transpose(x, *order):
    return op("TRANSPOSE", x, list(order), out=result(shape=tuple(x.shape[i] for i in order)))


def _each(name, x, *operands, **options):
    """An op that keeps the shape of `x`."""
    return op(name, x, *operands, out=result(shape=x.shape), **options)


def _reduce(name, x, axis):
    shape = tuple(1 if i == axis else n for i, n in enumerate(x.shape))
    return op(name, x, [axis], out=result(shape=shape), keep_dims=True)


class Encoder(Layers):
    """On tensors of [batch, tokens, width]."""

    def __init__(self, width=WIDTH):
        super().__init__()
        self.width = width

    def norm(self, x):
        mean = _reduce("MEAN", x, 2)
        variance = _reduce("MEAN", _each("SQUARED_DIFFERENCE", x, mean), 2)
        factor = _each("RSQRT", _each("ADD", variance, [1e-6]))
        scaled = _each("MUL", _each("MUL", _each("SUB", x, mean), factor), self.gains())
        return self.add(scaled, self.random(self.width, 100))

    def gains(self):
        return 1 + self.random(self.width, 100)

    def attention(self, x, heads, mask=None):
        batch, tokens, _ = x.shape
        size = self.width // heads
        q, k, v = (
            _transpose(_reshape(self.dense(x, self.width), batch, tokens, heads, size), 0, 2, 1, 3)
            for _ in "qkv"
        )
        square = result(shape=(batch, heads, tokens, tokens))
        scores = op("BATCH_MATMUL", _each("MUL", q, [size**-0.5]), k, adj_y=True, out=square)
        weights = _each("SOFTMAX", scores if mask is None else self.add(scores, mask), beta=1.0)
        mixed = op("BATCH_MATMUL", weights, v, adj_y=False, out=result(shape=v.shape))
        return self.dense(_reshape(_transpose(mixed, 0, 2, 1, 3), *x.shape), self.width)

    def mlp(self, x):
        return self.dense(
            _each("GELU", self.dense(x, 4 * self.width), approximate=False), self.width
        )

    def with_positions(self, x):
        return self.add(x, self.random((1, *x.shape[1:]), 4))


def minilm():
    """A sentence of 128 tokens to its embedding, as all-MiniLM-L6-v2 does."""
    net, ids = Encoder(), given(np.zeros((1, 128), np.int32), name="input_ids")
    shown = _each("CAST", given(np.ones((1, 128), np.int32), name="attention_mask"))
    mask = _reshape(_each("MUL", _each("SUB", shown, [1.0]), [1e4]), 1, 1, 1, 128)
    table = net.random((30522, WIDTH), 1)
    rows = op("EMBEDDING_LOOKUP", _reshape(ids, 128), table, out=result(shape=(128, WIDTH)))
    x = net.norm(net.with_positions(_reshape(rows, 1, 128, WIDTH)))
    for _ in range(6):
        x = net.norm(net.add(x, net.attention(x, 12, mask)))
        x = net.norm(net.add(x, net.mlp(x)))
    shown = _reshape(shown, 1, 128, 1)
    mean = _each("DIV", _reduce("SUM", _each("MUL", x, shown), 1), _reduce("SUM", shown, 1))
    length = _each("SQRT", _reduce("SUM", _each("MUL", mean, mean), 2))
    return build(_reshape(_each("DIV", mean, length), 1, WIDTH))


def dinov2_small():
    net, pixels = Encoder(), given(np.zeros((1, 3, 224, 224), np.float32))
    patches = _reshape(net.conv(_transpose(pixels, 0, 2, 3, 1), WIDTH, 14, 14, 0), 1, 256, WIDTH)
    first, out = net.random((1, 1, WIDTH), 1), result(shape=(1, 257, WIDTH))
    x = net.with_positions(op("CONCATENATION", first, patches, axis=1, out=out))
    for _ in range(12):
        x = net.add(x, _each("MUL", net.attention(net.norm(x), 6), net.gains()))
        x = net.add(x, _each("MUL", net.mlp(net.norm(x)), net.gains()))
    return build(net.norm(x))


def vit_b16():
    """ViT-B at a batch of 16, to its class tokens."""
    net, pixels = Encoder(768), given(np.zeros((16, 3, 224, 224), np.float32))
    patches = _reshape(net.conv(_transpose(pixels, 0, 2, 3, 1), 768, 16, 16, 0), 16, 196, 768)
    first = net.random((1, 1, 768), 1).repeat(16, axis=0)
    out = result(shape=(16, 197, 768))
    x = net.with_positions(op("CONCATENATION", first, patches, axis=1, out=out))
    for _ in range(12):
        x = net.add(x, net.attention(net.norm(x), 12))
        x = net.add(x, net.mlp(net.norm(x)))
    return build(op("SLICE", net.norm(x), [0, 0, 0], [16, 1, 768], out=result(shape=(16, 1, 768))))


def whisper_tiny_encoder():
    net, features = Encoder(), given(np.zeros((1, 80, 3000), np.float32))
    x = _reshape(_transpose(features, 0, 2, 1), 1, 1, 3000, 80)
    for stride in 1, 2:
        constants = net.random((WIDTH, 1, 3, x.shape[3]), 3 * x.shape[3]), net.random(WIDTH, 100)
        x = _each("GELU", net.window("CONV_2D", x, constants, WIDTH, stride), approximate=False)
    x = net.with_positions(_reshape(x, 1, 1500, WIDTH))
    for _ in range(4):
        x = net.add(x, net.attention(net.norm(x), 6))
        x = net.add(x, net.mlp(net.norm(x)))
    return build(net.norm(x))


@dataclass(frozen=True)
class LargeModel(TinyModel):
    """Draws its quantised weights directly, since a billion doubles would not fit in memory."""

    capacity: int = 1280
    head_size: int = 64

    @cached_property
    def parameters(self):
        random, peak = np.random.default_rng(0), 127 if self.weights == "int8" else 7

        def matrix(rows, depth):
            blocks, scale = depth // BLOCK if self.has_blocks else 1, (3 / depth) ** 0.5 / peak
            scales = np.float16(scale * random.uniform(0.5, 1, (rows, blocks)))
            return random.integers(-peak, peak, (rows, depth), np.int8, endpoint=True), scales

        def gains():
            return np.float32(random.normal(1, 0.1, self.width))

        table = matrix(self.vocabulary, self.width)
        found = {"table": table, "head": table, "norm": gains()}
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        outputs = {"q": queries, "k": keys, "v": keys, "gate": self.hidden, "up": self.hidden}
        inputs = {"out": queries, "down": self.hidden}
        for layer in range(self.layers):
            found |= {(name, layer): matrix(n, self.width) for name, n in outputs.items()}
            found |= {(name, layer): matrix(self.width, n) for name, n in inputs.items()}
            found |= {(name, layer): gains() for name in ("attention_norm", "mlp_norm")}
        return found

    def __bytes__(self):
        """With the shape of every tensor, which the writer leaves open and XNNPACK needs."""
        data = super().__bytes__()
        table = schema.ModelT.InitFromPackedBuf(data)
        plain = Interpreter(model_content=data, experimental_op_resolver_type=PLAIN)
        for index in range(len(table.signatureDefs)):
            plain._interpreter.AllocateTensors(index)
        for index, subgraph in enumerate(table.subgraphs):
            for detail in plain.get_tensor_details(index):
                if detail["index"] < len(subgraph.tensors):
                    subgraph.tensors[detail["index"]].shape = detail["shape"]
        return pack(table)


_SMOLLM2 = {"vocabulary": 49152, "width": 576, "hidden": 1536, "layers": 30, "heads": 9}
_LLAMA = {"vocabulary": 128256, "width": 2048, "hidden": 8192, "layers": 16, "heads": 32}
LANGUAGE_MODELS = {
    "smollm2_135m_int8": LargeModel("generative", "int8", (64,), kv_heads=3, **_SMOLLM2),
    "smollm2_135m_int4": LargeModel("generative", "int4_blocks", (64,), kv_heads=3, **_SMOLLM2),
    "llama_1b_int4": LargeModel("hf", "int4_blocks", (512,), kv_heads=8, **_LLAMA),
}
