"""A bundle in the form of Google's own Gemma 4, with random weights, at any size.

It follows published descriptions of that file: 2-, 4- and 8-bit weights, activations and caches in
int8 with fixed scales, attention as two `odml.runtime_bmm`, a window that the graph builds itself,
later layers that read earlier caches, and an embedding table for each layer.
"""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata
from support.bundles import bundle_of
from support.language_writer import Writer
from support.tflite_builder import Graph, constant, given, op, result

ACTIVATION_SCALE = 6 / 127
"""The weights keep every activation's deviation near 1."""
KEY_SCALE, VALUE_SCALE = 0.006, 0.047
_TYPES = {2: schema.TensorType.INT2, 4: schema.TensorType.INT4, 8: schema.TensorType.INT8}


@dataclass(frozen=True)
class StaticModel:
    """By default tiny. `bytes(model)` is its bundle."""

    vocabulary: int = 320
    width: int = 64
    hidden: int = 64
    """The layers that share caches have twice as many, in 2 bits."""
    layer_width: int = 16
    layers: int = 4
    writing_layers: int = 2
    period: int = 2
    """The last of so many layers is global, with heads of twice the size."""
    heads: int = 4
    head_size: int = 16
    window: int = 8
    capacity: int = 67
    prefills: tuple = (8,)

    def __bytes__(self):
        lengths = {"decode": 1} | {f"prefill_{length}": length for length in self.prefills}
        writer = _Writer(self, len(lengths))
        models = {
            "PREFILL_DECODE": writer.file({key: writer.step(n) for key, n in lengths.items()}),
            "EMBEDDER": _Writer(self, 1).embedder(1, self.width, 2),
            "PER_LAYER_EMBEDDER": _Writer(self, 1).embedder(self.layers, self.layer_width, 4),
        }
        return bundle_of(models, metadata=LlmMetadata(stop_tokens=[{"token_str": "<end>"}]))


GEMMA_4_E2B = StaticModel(
    vocabulary=262_144,
    width=1536,
    hidden=6144,
    layer_width=256,
    layers=35,
    writing_layers=15,
    period=5,
    heads=8,
    head_size=256,
    window=512,
    capacity=32_003,
    prefills=(128, 1024),
)


def _shaped(name, shape, *inputs, dtype=np.float32, grid=None, **options):
    return op(name, *inputs, out=result(dtype, grid, tuple(shape)), **options)


def _each(name, x, *others, **options):
    return _shaped(name, x.shape, x, *others, **options)


def _reshape(x, *shape):
    return _shaped("RESHAPE", shape, x, list(shape), dtype=x.dtype, grid=x.grid)


def _swap(x, first, second):
    order = list(range(len(x.shape)))
    order[first], order[second] = second, first
    return _shaped("TRANSPOSE", [x.shape[axis] for axis in order], x, order)


def _slice(x, axis, start, size):
    shape = [size if each == axis else n for each, n in enumerate(x.shape)]
    starts = [start if each == axis else 0 for each in range(len(shape))]
    return _shaped("SLICE", shape, x, starts, shape, dtype=x.dtype)


def _quantize(x, scale=ACTIVATION_SCALE):
    return _shaped("QUANTIZE", x.shape, x, dtype=np.int8, grid=(scale, 0))


def _input(*shape, dtype=np.float32, grid=None):
    return given(np.broadcast_to(np.zeros((), dtype), shape), grid)


class _Writer(Writer):
    def __init__(self, model, signature_count):
        super().__init__(model, signature_count)
        self.weights = cache(self.weights)

    def weights(self, name, rows, depth, bits, deviation):
        """Random fields, but for the lowest value, which would shift their mean."""
        random = np.random.default_rng(zlib.crc32(repr(name).encode()))
        fields = np.arange(256)[:, None] >> np.arange(0, 8, bits) & 2**bits - 1
        fields[fields == 2 ** (bits - 1)] = 0
        of_byte = (fields << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
        data = random.bytes(rows * depth * bits // 8).translate(of_byte.tobytes())
        spread = np.where(fields < 2 ** (bits - 1), fields, fields - 2**bits).std()
        scales = np.float32(random.uniform(0.8, 1.2, rows) * deviation / spread)
        shape = {"type": _TYPES[bits], "shape": [rows, depth]}
        return constant(np.frombuffer(data, np.uint8), (scales, 0), **shape)

    def dense(self, x, name, rows, bits):
        """Of int8, or for the last layer of floats."""
        depth, shape = x.shape[-1], (*x.shape[:-1], rows)
        operands = x, self.weights(name, rows, depth, bits, depth**-0.5), None
        types = {"dtype": x.dtype, "grid": x.grid}
        y = _shaped("FULLY_CONNECTED", shape, *operands, **types, keep_num_dims=True)
        return _each("DEQUANTIZE", y) if x.grid else y

    def wrapped(self, name, meaning, *inputs):
        """As a composite, which may have several results."""
        parameters = [_input(*x.shape, dtype=x.dtype, grid=x.grid) for x in inputs]
        self.decompositions.append(graph := Graph(meaning(*parameters), inputs=parameters))
        results = op(
            "STABLEHLO_COMPOSITE",
            *inputs,
            out=[result(y.dtype, y.grid, y.shape) for y in graph.outputs],
            decomposition_subgraph_index=self.signature_count + len(self.decompositions) - 1,
            composite_attributes=list(flexbuffers.Dumps({})),
        )
        results[0].producer.options["name"] = name
        return results if len(results) > 1 else results[0]

    def normed(self, x, gain=1.0):
        def meaning(x, scale):
            shape, last = (*x.shape[:-1], 1), [len(x.shape) - 1]
            mean = _shaped("MEAN", shape, _each("MUL", x, x), last, keep_dims=True)
            return _each("MUL", _each("MUL", x, _each("RSQRT", _each("ADD", mean, [1e-6]))), scale)

        scale = gain * np.linspace(0.9, 1.1, x.shape[-1], dtype=np.float32)
        return self.wrapped("odml.rms_norm", meaning, x, constant(scale))

    def embedder(self, count, width, bits):
        size, token = self.model.vocabulary, _input(1, 1, dtype=np.int32)
        low = _each("GREATER_EQUAL", token, [0], dtype=bool)
        is_known = _each("LOGICAL_AND", low, _each("LESS", token, [size], dtype=bool), dtype=bool)
        row = _reshape(_each("SELECT_V2", is_known, token, [0], dtype=np.int32), 1)
        tables = (self.weights(("table", bits, n), size, width, bits, 0.25) for n in range(count))
        rows = [_shaped("EMBEDDING_LOOKUP", (1, width), row, table) for table in tables]
        joined = _shaped("CONCATENATION", (count, width), *rows, axis=0)
        shape = (1, 1, width) if count == 1 else (1, 1, count, width)
        outputs = {"embeddings": _each("MUL", _reshape(joined, *shape), [4.0])}
        return self.file({"embedder": ({"token_ids": token}, outputs)})

    def update(self, key, value, parameters, keys, values):
        def meaning(key, value, parameters, keys, values):
            start = _slice(_reshape(parameters, 7), 0, 0, 1)

            def updated(old, new, axis):
                parts = [start if each == axis else [0] for each in range(4)]
                at = _shaped("CONCATENATION", [4], *parts, dtype=np.int32, axis=0)
                new = _quantize(new, old.grid[0])
                return _each("DYNAMIC_UPDATE_SLICE", old, new, at, dtype=np.int8, grid=old.grid)

            return [updated(keys, key, 2), updated(values, _swap(value, 2, 3), 3)]

        return self.wrapped("odml.cache_update", meaning, key, value, parameters, keys, values)

    def product(self, x, held, parameters):
        def meaning(x, held, _parameters):
            shape = (*x.shape[:3], held.shape[2])
            return _shaped("BATCH_MATMUL", shape, x, _each("DEQUANTIZE", held), adj_y=True)

        return self.wrapped("odml.runtime_bmm", meaning, x, held, parameters)

    def step(self, length):
        m = self.model
        x = _input(1, length, m.width)
        inputs = {
            "embeddings": x,
            "per_layer_embeddings": _input(1, length, m.layers, m.layer_width),
            "input_pos": _input(length, dtype=np.int32),
            "mask": _input(1, 1, length, m.capacity, dtype=bool),
            "param_tensor": _input(1, 1, 1, 7, dtype=np.int32),
        }
        outputs, caches, parameters = {}, {}, inputs["param_tensor"]
        position = _reshape(inputs["input_pos"], 1, 1, length, 1)
        places, square = np.arange(m.capacity, dtype=np.int32), inputs["mask"].shape
        is_past = _shaped("GREATER_EQUAL", square, position, places, dtype=bool)
        is_near = _shaped("LESS", square, position, places + m.window, dtype=bool)
        local = _each("LOGICAL_AND", is_past, is_near, dtype=bool)
        scores_shape = (1, 1, m.heads * length, m.capacity)
        masks = [
            _shaped("CONCATENATION", scores_shape, *[mask] * m.heads, dtype=bool, axis=2)
            for mask in (local, inputs["mask"])
        ]

        @cache
        def turns(size):
            rates = np.float32(1e4 ** -np.linspace(0, 1, size // 2, endpoint=False))
            times = _reshape(_each("CAST", inputs["input_pos"]), 1, length, 1, 1)
            angles = _shaped("MUL", (1, length, 1, size // 2), times, rates)
            return _each("COS", angles), _each("SIN", angles)

        def heads(h, name, count, size, gain=None):
            """As [1, count, length, size]. Those with a gain are rotated."""
            y = _reshape(self.dense(h, name, count * size, 4), 1, length, count, size)
            y = self.normed(y, gain or 1.0)
            if gain:
                (cos, sin), half = turns(size), size // 2
                low, high = _slice(y, 3, 0, half), _slice(y, 3, half, half)
                first = _each("SUB", _each("MUL", low, cos), _each("MUL", high, sin))
                second = _each("ADD", _each("MUL", high, cos), _each("MUL", low, sin))
                y = _shaped("CONCATENATION", y.shape, first, second, axis=3)
            return _swap(y, 1, 2)

        def added(x, y, name, bits):
            return _each("ADD", x, self.normed(self.dense(_quantize(y), name, m.width, bits), 0.5))

        own = self.dense(_quantize(x), "to layers", m.layers * m.layer_width, 8)
        own = self.normed(_reshape(own, 1, length, m.layers, m.layer_width))
        own = _each("MUL", _each("ADD", own, inputs["per_layer_embeddings"]), [0.5**0.5])
        for layer in range(m.layers):
            is_global, writes = layer % m.period == m.period - 1, layer < m.writing_layers
            size = m.head_size * (2 if is_global else 1)
            h = _quantize(self.normed(x))
            if writes:
                names = f"kv_cache_k_{layer}", f"kv_cache_v_{layer}"
                keys = _input(1, 1, m.capacity, size, dtype=np.int8, grid=(KEY_SCALE, 0))
                values = _input(1, 1, size, m.capacity, dtype=np.int8, grid=(VALUE_SCALE, 0))
                key, value = heads(h, ("k", layer), 1, size, 0.15), heads(h, ("v", layer), 1, size)
                caches[is_global] = self.update(key, value, parameters, keys, values)
                inputs |= dict(zip(names, (keys, values), strict=True))
                outputs |= dict(zip(names, caches[is_global], strict=True))
            keys, values = caches[is_global]
            query = heads(h, ("q", layer), m.heads, size, 8 / size**0.5)
            scores = self.product(_reshape(query, 1, 1, m.heads * length, size), keys, parameters)
            scores = _each("SELECT_V2", masks[is_global], scores, [-1e30])
            mixed = self.product(_each("SOFTMAX", scores, beta=1.0), values, parameters)
            mixed = _swap(_reshape(mixed, 1, m.heads, length, size), 1, 2)
            x = added(x, _reshape(mixed, 1, length, m.heads * size), ("out", layer), 4)

            h = _quantize(self.normed(x))
            hidden, bits = (m.hidden, 4) if writes else (2 * m.hidden, 2)
            gate, up = (self.dense(h, (name, layer), hidden, bits) for name in ("gate", "up"))
            gated = _each("MUL", _each("GELU", gate, approximate=True), up)
            x = added(x, gated, ("down", layer), bits)

            gate = self.dense(_quantize(x), ("layer gate", layer), m.layer_width, 8)
            mine = _reshape(_slice(own, 2, layer, 1), *gate.shape)
            gated = _each("MUL", _each("GELU", gate, approximate=True), mine)
            x = _each("MUL", added(x, gated, ("from layer", layer), 8), [0.76])
        if length == 1:
            outputs["activations"] = x = self.normed(x)
            capped = _each("TANH", _each("MUL", self.dense(x, "head", m.vocabulary, 2), [1 / 30]))
            outputs["logits"] = _each("MUL", capped, [30.0])
        return inputs, outputs
