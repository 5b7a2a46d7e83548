"""Models for delegates. A hybrid gives its file, inputs, number of parts and ops for the CPU."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from . import tflite_builder
from .tflite_builder import Graph, build, constant, effect, given, op, result
from .tflite_data import Data
from .tflite_runners import PLAIN

data = Data(seed=0)
VALID = {"stride_h": 1, "stride_w": 1, "padding": tflite_builder.VALID}


def interpreter_for(model, *delegates, **options):
    options |= {"experimental_delegates": list(delegates), "experimental_op_resolver_type": PLAIN}
    return Interpreter(model_content=model, **options)


def call(interpreter, inputs):
    details = interpreter.get_input_details()
    for detail, x in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != x.shape:
            interpreter.resize_tensor_input(detail["index"], x.shape)
    interpreter.allocate_tensors()
    for detail, x in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def nodes_of(interpreter):
    return [node["op_name"] for node in interpreter._get_ops_details()].count("DELEGATE")


def dense(x, weights=None):
    weights = data.weights(4, 4) if weights is None else weights
    return op("FULLY_CONNECTED", x, weights, out=result(shape=(2, 4)))


def through_doubles(x):
    doubles = op("CAST", x, out=result(np.float64, shape=x.shape))
    return op("CAST", doubles, out=result(shape=x.shape))


def _hybrid(output, parts, on_cpu):
    graph = Graph(output)
    return build(graph), graph.values, parts, on_cpu


def doubles_in_the_middle():
    return _hybrid(op("TANH", through_doubles(dense(data.floats(2, 4)))), 2, ["CAST", "CAST"])


def where():
    scores = dense(data.floats(2, 4))
    is_high = op("GREATER", scores, np.float32(0), out=result(bool))
    places = op("WHERE", is_high, out=result(np.int64))
    return _hybrid(op("GATHER_ND", scores, places), 1, ["WHERE", "GATHER_ND"])


def strings():
    words = [
        given(np.array([b"cat", word]), type=schema.TensorType.STRING) for word in (b"a", b"b")
    ]
    for each in words:
        each.dtype = np.dtype(np.uint8)
    is_same = op("EQUAL", *words, out=result(bool, shape=(2,)))
    return _hybrid(op("MUL", op("CAST", is_same, out=result()), data.floats(2)), 1, ["EQUAL"])


def shared_weights():
    """Both parts need them, though only the first holds their DEQUANTIZE."""
    weights = op("DEQUANTIZE", constant(np.float16(data.weights(4, 4))), out=result(shape=(4, 4)))
    first = dense(data.floats(2, 4), weights)
    return _hybrid(dense(through_doubles(first), weights), 2, ["CAST", "CAST"])


def shape_from_another_part():
    first = dense(data.floats(2, 4))
    shape = op("SHAPE", first, out=result(np.int32, shape=(2,)), out_type=schema.TensorType.INT32)
    later = op("TANH", through_doubles(op("NEG", first, out=result(shape=(2, 4)))))
    return _hybrid(op("RESHAPE", later, shape), 2, ["CAST", "CAST", "SHAPE"])


HYBRIDS = {
    each.__name__: each
    for each in (doubles_in_the_middle, where, strings, shared_weights, shape_from_another_part)
}


def recurrent():
    x, state = data.floats(1, 4), result(shape=(1, 4), is_variable=True)
    weights = data.weights(4, 4), data.weights(4, 4), data.weights(4)
    return build(op("RNN", x, *weights, state, fused_activation_function=4)), [x.value]


def counter(is_hybrid):
    """`add` adds to a total, and `read` multiplies it. A hybrid also has a variable of doubles."""

    def handle(name):
        resource = result(type=schema.TensorType.RESOURCE)
        return op("VAR_HANDLE", out=resource, container="", shared_name=name)

    def total():
        return op("READ_VARIABLE", handle("total"), out=result(shape=(2,)))

    setup = Graph([], effects=[effect("ASSIGN_VARIABLE", handle("total"), np.float32([0, 0]))])
    start = [effect("CALL_ONCE", init_subgraph_index=setup) for _ in range(2)]
    added = op("ADD", total(), data.floats(2), out=result(shape=(2,)))
    effects = [start[0], effect("ASSIGN_VARIABLE", handle("total"), added)]
    if is_hybrid:
        doubles = op("CAST", added, out=result(np.float64, shape=(2,)))
        effects.append(effect("ASSIGN_VARIABLE", handle("doubles"), doubles))
    read = Graph(op("MUL", total(), data.floats(2)), effects=start[1:])
    return build(Graph(added, effects=effects), read, signatures=["add", "read"])
