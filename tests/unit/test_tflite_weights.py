"""Quantised weights stay packed, and large constants stay views of the file."""

import copy
import os
import threading
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.tflite_builder import (
    SAME,
    Graph,
    build,
    constant,
    given,
    model_table,
    op,
    pack,
    result,
)
from support.tflite_data import Data
from support.tflite_runners import assert_same, run_litert, run_reference

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import load_module
from tflgpu.dialects.attributes import Bytes
from tflgpu.errors import ModelError, UnsupportedModelError
from tflgpu.frontend import import_tflite

data = Data(seed=5)
BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "INT8": 8, "UINT8": 8}
STEP = {"stride_h": 1, "stride_w": 1, "padding": SAME}


def integers(kind, *shape):
    lowest = 0 if kind[0] == "U" else -(2 ** (BITS[kind] - 1))
    return data.rng.integers(lowest, lowest + 2 ** BITS[kind], shape)


def stored(kind, values, grid=None):
    bits = (values.reshape(-1, 1) >> np.arange(BITS[kind]) & 1).astype(np.uint8)
    packed = np.packbits(bits, bitorder="little")
    return constant(packed, grid, shape=list(values.shape), type=getattr(schema.TensorType, kind))


def quantized(kind, shape, axis):
    """A constant with a scale and zero point for each index along `axis`, and its real values."""
    count = 1 if axis is None else shape[axis]
    values, zero_points = integers(kind, *shape), integers(kind, count) | 1
    scales = data.weights(count, low=0.01, high=0.1)
    along = [count if i == axis else 1 for i in range(len(shape))]
    real = np.float32(values - zero_points.reshape(along)) * scales.reshape(along)
    return stored(kind, values, (scales, zero_points, axis or 0)), real


def packed_ops(model):
    return [x for x in import_tflite(model).walk() if isinstance(x, d.QuantizedConstantOp)]


def _indices():
    return data.ints(5, low=0, high=3)


USES = {
    "fully_connected": ((3, 7), 0, lambda w: op("FULLY_CONNECTED", data.floats(2, 7), w)),
    "matmul": ((1, 7, 3), 2, lambda w: op("BATCH_MATMUL", data.floats(2, 7), w)),
    "adjoint": ((1, 3, 7), 1, lambda w: op("BATCH_MATMUL", data.floats(2, 7), w, adj_y=True)),
    "batches": ((2, 7, 3), 0, lambda w: op("BATCH_MATMUL", data.floats(2, 2, 7), w)),
    "lookup": ((3, 7), 0, lambda w: op("EMBEDDING_LOOKUP", _indices(), w, out=result())),
    "gather": ((3, 7), 0, lambda w: op("GATHER", w, _indices(), axis=1, out=result())),
    "convolution": (
        (3, 3, 3, 2),
        0,
        lambda w: op("CONV_2D", data.floats(1, 4, 4, 2), w, data.weights(3), **STEP),
    ),
}


def assert_acts_as(use, weights, real):
    """Gives the model. LiteRT runs its twin, which has float weights."""
    graph = Graph(use(weights))
    model, node = build(graph), graph.ops[-1]
    node.inputs[node.inputs.index(weights)] = constant(real)
    assert_same(
        run_reference(model, graph.values), run_litert(build(Graph(graph.outputs)), graph.values)
    )
    return model


@pytest.mark.parametrize("kind", BITS)
@pytest.mark.parametrize("name", USES)
def test_weights_stay_packed(name, kind):
    shape, axis, use = USES[name]
    for scaled_axis in (None, axis):
        weights, real = quantized(kind, shape, scaled_axis)
        forms = [op("DEQUANTIZE", weights, out=result())] + [weights] * (name != "gather")
        for form in forms:
            (packed,) = packed_ops(assert_acts_as(use, form, real))
            assert packed.bits.data == BITS[kind]


@pytest.mark.parametrize(
    ("shape", "axis", "use"),
    [
        ((3, 7), 1, USES["fully_connected"][2]),
        ((7, 3), 0, USES["matmul"][2]),
        ((3, 7), 0, lambda w: op("ADD", data.floats(3, 7), w)),
    ],
)
def test_other_layouts_and_uses_get_the_real_values(shape, axis, use):
    weights, real = quantized("INT2", shape, axis)
    assert not packed_ops(assert_acts_as(use, op("DEQUANTIZE", weights, out=result()), real))


def blockwise(use, values, scales, zero_points=None, kind="INT4", /, **fields):
    """A model, and its inputs. Unused ops bring the scales and zero points into the subgraph."""
    weights = stored(kind, values)
    weights.fields["name"] = "weights"
    graph = Graph(use(weights))
    extra = [constant(x) for x in (scales, zero_points) if x is not None]
    graph.ops += [op("NEG", x).producer for x in extra]
    table = model_table(graph)
    subgraph = table.subgraphs[0]
    places = [node.inputs[0] for node in subgraph.operators[-len(extra) :]]
    del subgraph.operators[-len(extra) :]
    details = schema.BlockwiseQuantizationT(*[*places, -1][:2], 32)
    vars(details).update(fields)
    (tensor,) = (x for x in subgraph.tensors if x.name == "weights")
    tensor.quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    return pack(table), graph.values


def lookup(weights):
    return op("EMBEDDING_LOOKUP", given(np.int32([0, 1, 2])), weights, out=result())


def test_blocks_mean_what_they_do_in_litert():
    scales = data.weights(3, 2).astype(np.float16)
    model, inputs = blockwise(lookup, integers("INT4", 3, 64), scales)
    assert_same(run_reference(model, inputs), run_litert(model, inputs))
    (packed,) = packed_ops(model)
    assert (packed.block.data, packed.block_scales.dtype) == (32, np.float16)


@pytest.mark.parametrize("kind", BITS)
@pytest.mark.parametrize("use", [lookup, lambda w: op("DEQUANTIZE", w, out=result())])
def test_blocks_may_have_zero_points_and_a_shape(kind, use):
    values, scales, offsets = integers(kind, 3, 64), data.weights(3, 4), integers(kind, 3, 4)
    model, inputs = blockwise(use, values, scales, np.int32(offsets), kind, blockShape=[1, 16])
    real = np.float32(values - offsets.repeat(16, 1)) * scales.repeat(16, 1)
    assert_same(run_reference(model, inputs), [real])


@pytest.mark.parametrize(
    ("scales", "fields", "error", "cause"),
    [
        (data.weights(3, 2), {"blockShape": [3, 32]}, UnsupportedModelError, "equal parts"),
        (data.weights(3, 2), {"blockSize": 48}, UnsupportedModelError, "equal parts"),
        (np.ones((3, 2), np.int8), {}, UnsupportedModelError, "scales that is INT8"),
        (data.weights(3, 2), {"blockSize": 0}, ModelError, "blocks of 0"),
        (data.weights(3, 2), {"scales": 99}, ModelError, "names tensor 99"),
        (data.weights(3, 1), {}, ModelError, "3 scales for 6 blocks"),
        (np.full((3, 2), np.inf, np.float16), {}, ModelError, "not finite"),
    ],
)
def test_other_blocks_are_refused(scales, fields, error, cause):
    with pytest.raises(error, match=cause):
        import_tflite(blockwise(lookup, integers("INT4", 3, 64), scales, **fields)[0])


def test_a_tied_table_is_one_op():
    weights, _ = quantized("INT4", (3, 8), 0)
    assert len(packed_ops(build(op("FULLY_CONNECTED", lookup(weights), weights)))) == 1


@pytest.mark.parametrize("is_dequantized", [False, True])
def test_weights_stay_packed_on_their_way_into_a_composite(is_dequantized):
    (weights, real), x = quantized("INT4", (3, 8), 0), data.floats(2, 8)
    inner = given(real) if is_dequantized else given(real, weights.grid, **weights.fields)
    passed = op("DEQUANTIZE", weights, out=result()) if is_dequantized else weights
    outer = op("STABLEHLO_COMPOSITE", x, passed, decomposition_subgraph_index=1)
    model = build(outer, Graph(op("FULLY_CONNECTED", x, inner), inputs=[x, inner]))
    assert_same(run_reference(model, [x.value]), [x.value @ real.T])
    assert len(packed_ops(model)) == 1


def test_loading_a_file_holds_its_weights_once(tmp_path):
    side, path = 2048, tmp_path / "model.tflite"
    y = op("FULLY_CONNECTED", data.floats(1, side), data.weights(side // 8, side))
    y = op("FULLY_CONNECTED", y, quantized("INT8", (side, side // 8), 0)[0])
    table = quantized("INT4", (side, side), 0)[0]
    y = op("FULLY_CONNECTED", y, op("DEQUANTIZE", table, out=result()))
    path.write_bytes(build([y, lookup(table)]))
    load_module(path)
    tracemalloc.start()
    load_module(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size * 17 / 16


def test_a_buffer_may_lie_past_4_gb(tmp_path):
    x, weights, path = data.floats(5), data.weights(5), tmp_path / "model.tflite"
    table = model_table(op("MUL", x, weights))
    table.buffers[1] = schema.BufferT(offset=2**32 + 64, size=20)
    with path.open("wb") as file:
        file.write(pack(table))
        file.seek(2**32 + 64)  # A hole, which takes no room.
        file.write(weights.tobytes())
    module = import_tflite(np.memmap(path, mode="r").data)
    assert_same(reference.run(module, [x.value]), [x.value * weights])
    path.unlink()


def test_a_model_may_come_through_a_pipe(tmp_path):
    x, path = data.floats(3), tmp_path / "pipe"
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[build(op("NEG", x))], daemon=True).start()
    assert_same(reference.run(load_module(path), [x.value]), [-x.value])


def test_a_module_does_not_follow_later_changes_to_a_bytearray():
    x, weights = data.floats(1000), data.weights(1000)
    model = bytearray(build(op("MUL", x, weights)))
    module = import_tflite(model)
    model[:] = bytes(len(model))
    assert_same(reference.run(module, [x.value]), [x.value * weights])


def test_bytes_are_equal_by_content_whatever_holds_them():
    content = data.rng.bytes(2**19)
    view = Bytes.of(np.frombuffer(content, np.float32))
    assert isinstance(view.data, memoryview)
    assert len({view, Bytes(content), Bytes(memoryview(content[:])), copy.deepcopy(view)}) == 1
    changed = bytearray(content)
    changed[400_000] ^= 1
    assert view != Bytes(bytes(changed)) and view != Bytes(content[:-1])
