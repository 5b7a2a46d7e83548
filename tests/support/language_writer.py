"""Writes a `TinyModel` as a .tflite file, with the ops that the converters use."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from support.tflite_builder import Graph, constant, given, model_table, op, pack, result

EPSILON = 1e-5
BLOCK = 32
PAD = 5


def _reshape(x, *shape):
    return op("RESHAPE", x, list(shape))


def _transpose(x, *order):
    return op("TRANSPOSE", x, list(order))


def _floats(*shape):
    return given(np.zeros(shape, np.float32))


class Writer:
    def __init__(self, model, signature_count):
        self.model, self.signature_count = model, signature_count
        self.decompositions, self.block_scales = [], {}

    def matrix(self, name):
        values, scales = self.model.parameters[name]
        if self.model.weights == "float":
            return constant(values)
        if self.model.weights == "int8":
            return constant(values, (scales.ravel(), 0))
        packed = values.ravel()[::2] & 15 | values.ravel()[1::2] << 4
        fields = {"type": schema.TensorType.INT4, "shape": list(values.shape), "name": str(name)}
        if not self.model.has_blocks:
            return constant(packed, (scales.ravel(), 0), **fields)
        self.block_scales[str(name)] = scales
        return constant(packed, **fields)

    def linear(self, x, name):
        return op("FULLY_CONNECTED", x, self.matrix(name), None, keep_num_dims=True)

    def embed(self, tokens, length):
        rows = op("EMBEDDING_LOOKUP", _reshape(tokens, length), self.matrix("table"), out=result())
        shape = (1, length, self.model.width)
        return op("RESHAPE", rows, list(shape), out=result(shape=shape))

    def composite(self, name, attributes, meaning, inputs, shapes):
        """Its result has the first input's shape."""
        parameters = [_floats(*shape) for shape in shapes]
        self.decompositions.append(Graph(meaning(*parameters), inputs=parameters))
        self.decompositions[-1].outputs[0].shape = shapes[0]
        table = op(
            "STABLEHLO_COMPOSITE",
            *inputs,
            out=result(shape=shapes[0]),
            decomposition_subgraph_index=self.signature_count + len(self.decompositions) - 1,
            composite_attributes=list(flexbuffers.Dumps(attributes)),
        )
        table.producer.options["name"] = name
        return table

    def norm(self, x, name, *rows):
        """`x` is [1, *rows, width]."""

        def meaning(x, scale):
            mean = op("MEAN", op("MUL", x, x), [len(rows) + 1], keep_dims=False)
            factor = op("RSQRT", _reshape(op("ADD", mean, [EPSILON]), 1, *rows, 1))
            return op("MUL", op("MUL", x, factor), scale)

        scale = self.model.parameters[name]
        shapes = [(1, *rows, len(scale)), scale.shape]
        return self.composite("odml.rms_norm", {"epsilon": EPSILON}, meaning, [x, scale], shapes)

    def rotate(self, x, heads, length, cos, sin):
        """`x` is [1, heads, length, size]."""
        half = self.model.head_size // 2
        low, high = (op("SLICE", x, [0, 0, 0, at], [1, heads, length, half]) for at in (0, half))
        if self.model.form == "generative":
            first = op("SUB", op("MUL", low, cos), op("MUL", high, sin))
            second = op("ADD", op("MUL", high, cos), op("MUL", low, sin))
            return op("CONCATENATION", first, second, axis=3)
        turned = op("CONCATENATION", op("MUL", high, [-1.0]), low, axis=3)
        return op("ADD", op("MUL", x, cos), op("MUL", turned, sin))

    def attention_composite(self, q, keys, values, mask, length):
        m, scale = self.model, self.model.head_size**-0.5

        def spread(cache):
            y = _reshape(_transpose(cache, 0, 2, 1, 3), m.kv_heads, 1, m.capacity, m.head_size)
            y = op("BROADCAST_TO", y, [m.kv_heads, m.heads // m.kv_heads, m.capacity, m.head_size])
            return _reshape(y, 1, m.heads, m.capacity, m.head_size)

        def meaning(q, keys, values, mask):
            q = _transpose(op("MUL", q, [scale]), 0, 2, 1, 3)
            scores = op("ADD", op("BATCH_MATMUL", q, spread(keys), adj_y=True), mask)
            mixed = op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), spread(values), adj_y=False)
            return _transpose(mixed, 0, 2, 1, 3)

        inputs = [_transpose(q, 0, 2, 1, 3), keys, values, mask]
        shapes = [(1, length, m.heads, m.head_size), keys.shape, values.shape]
        shapes.append((1, 1, length, m.capacity))
        name = "odml.scaled_dot_product_attention"
        return self.composite(name, {"scale": scale}, meaning, inputs, shapes)

    def plain_attention(self, q, keys, values, mask, length):
        m, group = self.model, self.model.heads // self.model.kv_heads
        q = _reshape(op("MUL", q, [m.head_size**-0.5]), 1, m.kv_heads, group * length, m.head_size)
        masks = op("CONCATENATION", *[mask] * group, axis=2)
        scores = op("ADD", op("BATCH_MATMUL", q, keys, adj_y=True), masks)
        mixed = op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), values, adj_y=True)
        return _transpose(_reshape(mixed, 1, m.heads, length, m.head_size), 0, 2, 1, 3)

    def mask(self, inputs, length):
        m, shape = self.model, (1, 1, length, self.model.capacity)
        if m.form == "generative":
            rows = np.float32(np.where(np.tri(m.capacity), 0, -np.inf))
            picked = op("GATHER_ND", rows, _reshape(inputs["input_pos"], length, 1), out=result())
            return _reshape(picked, *shape)
        inputs["mask"] = given(np.zeros(shape, np.float32 if m.form == "hf" else bool))
        if m.form == "hf":
            return inputs["mask"]
        return op("SELECT_V2", inputs["mask"], [0.0], [-np.inf], out=result())

    def recur(self, x, inputs, outputs, length):
        m = self.model
        state = inputs["kv_cache_c_0"] = _floats(1, 1, m.width)
        is_token = None
        if length > 1 and m.recurrence == "tokens":
            is_token = op("NOT_EQUAL", inputs["tokens"], [PAD], out=result(bool))
        elif length > 1 and m.recurrence == "positions":
            later, earlier = (op("SLICE", inputs["input_pos"], [at], [length - 1]) for at in (1, 0))
            rises = op("GREATER", later, earlier, out=result(bool))
            is_token = op("CONCATENATION", [True], rises, axis=0)
        counted = x
        if is_token is not None:
            counted = op("MUL", x, _reshape(op("CAST", is_token, out=result()), 1, length, 1))
        sums = op("ADD", op("CUMSUM", counted, 1, exclusive=False), state)
        last = op("SLICE", sums, [0, length - 1, 0], [1, 1, m.width], out=result(shape=state.shape))
        outputs["kv_cache_c_0"] = last
        return op("ADD", x, op("MUL", sums, [0.2]))

    def ring(self, name, new, axis, inputs, outputs, length):
        """`new` has its time on `axis`. Gives what attention reads."""
        m, slots = self.model, self.model.ring
        shape = [1, m.kv_heads, m.head_size, m.head_size]
        shape[axis] = slots
        old = inputs[name] = _floats(*shape)
        parameters = _reshape(inputs["param_tensor"], 7)
        first, end = (op("SLICE", parameters, [at], [1]) for at in (0, 1))
        # As the converter has it, a call that is longer than the ring writes its last tokens.
        skipped = max(length - slots, 0)
        offsets = np.arange(length, dtype=np.int32)[:, None] - skipped
        is_written = op("LESS", offsets, op("SUB", end, first), out=result(bool))
        places = op("FLOOR_MOD", op("ADD", first, offsets + skipped), [slots])
        routes = op("EQUAL", places, np.arange(slots, dtype=np.int32), out=result(bool))
        routes = op("LOGICAL_AND", op("LOGICAL_AND", routes, is_written), offsets >= 0)
        routes = op("CAST", routes, out=result())
        if axis == 2:
            written = op("BATCH_MATMUL", routes, new, adj_x=True)
        else:
            written = op("BATCH_MATMUL", new, routes, adj_x=False)
        kept = op("SUB", [1.0], op("SUM", routes, [0], keep_dims=False))
        kept = op("MUL", old, _reshape(kept, slots, 1) if axis == 2 else kept)
        outputs[name] = op("ADD", kept, written, out=result(shape=old.shape))
        return outputs[name] if length == 1 else op("CONCATENATION", old, new, axis=axis)

    def local_mask(self, inputs, length):
        m = self.model
        width = m.ring + (length if length > 1 else 0) if m.ring else m.capacity
        inputs["local_mask"] = given(np.zeros((1, 1, length, width), bool))
        return op("SELECT_V2", inputs["local_mask"], [0.0], [-np.inf], out=result())

    def step(self, length):
        """The inputs and outputs of a signature, by name."""
        m, is_generative = self.model, self.model.form == "generative"
        inputs, outputs = {"input_pos": given(np.zeros(length, np.int32))}, {}
        if m.has_embedder:
            x = inputs["embeddings"] = _floats(1, length, m.width)
        else:
            inputs["tokens"] = given(np.zeros((1, length), np.int32))
            x = self.embed(inputs["tokens"], length)
        if m.recurrence:
            x = self.recur(x, inputs, outputs, length)
        mask, start = self.mask(inputs, length), inputs["input_pos"]
        if m.form == "hf_bool":
            inputs["param_tensor"] = given(np.zeros((1, 1, 1, 7), np.int32))
            start = _reshape(inputs["param_tensor"], 7)
        start = op("RESHAPE", op("SLICE", start, [0], [1]), np.zeros(0, np.int32))
        positions = op("CAST", _reshape(inputs["input_pos"], 1, length, 1), out=result())
        angles = op("MUL", positions, m.frequencies.reshape(1, 1, -1))
        angles = angles if is_generative else op("CONCATENATION", angles, angles, axis=2)
        cos, sin = op("COS", angles), op("SIN", angles)

        def heads(h, name, count):
            y = _reshape(self.linear(h, name), 1, length, count, m.head_size)
            if m.has_more_norms and name[0] != "v":
                y = self.norm(y, "head_norm", length, count)
            return _transpose(y, 0, 2, 1, 3)

        def added(x, y):
            return op("ADD", x, self.norm(y, "norm", length) if m.has_more_norms else y)

        def cached(name, new, order):
            new = new if order == (0, 1, 2, 3) else _transpose(new, *order)
            if m.ring and name.endswith("_0"):
                return self.ring(name, new, order.index(2), inputs, outputs, length)
            sizes = (1, m.kv_heads, m.capacity, m.head_size)
            cache = inputs[name] = _floats(*(sizes[axis] for axis in order))
            at = op("PACK", *(start if axis == 2 else 0 for axis in order), values_count=4)
            outputs[name] = op(
                "DYNAMIC_UPDATE_SLICE", cache, new, at, out=result(shape=cache.shape)
            )
            return outputs[name]

        orders = [(0, 2, 1, 3)] * 2 if is_generative else [(0, 1, 2, 3), (0, 1, 3, 2)]
        attend = self.attention_composite if is_generative else self.plain_attention
        for layer in range(m.layers):
            h = self.norm(x, ("attention_norm", layer), length)
            q = self.rotate(heads(h, ("q", layer), m.heads), m.heads, length, cos, sin)
            k = self.rotate(heads(h, ("k", layer), m.kv_heads), m.kv_heads, length, cos, sin)
            keys = cached(f"kv_cache_k_{layer}", k, orders[0])
            values = cached(f"kv_cache_v_{layer}", heads(h, ("v", layer), m.kv_heads), orders[1])
            seen = self.local_mask(inputs, length) if m.window and layer == 0 else mask
            mixed = _reshape(attend(q, keys, values, seen, length), 1, length, -1)
            x = added(x, self.linear(mixed, ("out", layer)))
            h = self.norm(x, ("mlp_norm", layer), length)
            gate, up = self.linear(h, ("gate", layer)), self.linear(h, ("up", layer))
            gated = op("MUL", op("MUL", gate, op("LOGISTIC", gate)), up)
            x = added(x, self.linear(gated, ("down", layer)))
        if length == 1:
            outputs["logits"] = self.linear(self.norm(x, "norm", 1), "head")
            outputs["logits"].shape = (1, 1, m.vocabulary)
        return inputs, outputs

    def file(self, signatures):
        graphs = [Graph([*ys.values()], inputs=[*xs.values()]) for xs, ys in signatures.values()]
        table = model_table(*graphs, *self.decompositions, signatures=signatures)
        for entry, (inputs, outputs) in zip(table.signatureDefs, signatures.values(), strict=True):
            for port, name in zip(entry.inputs + entry.outputs, [*inputs, *outputs], strict=True):
                port.name = name
        for subgraph in table.subgraphs:
            for tensor in [t for t in subgraph.tensors if t.name in self.block_scales]:
                _add_block_scales(table, subgraph, tensor, self.block_scales[tensor.name])
        _share_buffers(table)
        return pack(table)


def _add_block_scales(table, subgraph, tensor, scales):
    details = schema.BlockwiseQuantizationT(len(subgraph.tensors), zeroPoints=-1, blockSize=BLOCK)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    tensor.quantization = schema.QuantizationParametersT(detailsType=kind, details=details)
    shape, name = list(scales.shape), f"{tensor.name} scales"
    subgraph.tensors.append(
        schema.TensorT(shape, schema.TensorType.FLOAT16, len(table.buffers), name)
    )
    table.buffers.append(schema.BufferT(np.frombuffer(scales.tobytes(), np.uint8)))


def _share_buffers(table):
    """Signatures and tied tables hold one copy of their weights."""
    places, buffers, table.buffers = {}, table.buffers, table.buffers[:1]
    for tensor in (t for subgraph in table.subgraphs for t in subgraph.tensors if t.buffer):
        buffer = buffers[tensor.buffer]
        tensor.buffer = places.setdefault(buffer.data.tobytes(), len(table.buffers))
        if tensor.buffer == len(table.buffers):
            table.buffers.append(buffer)
