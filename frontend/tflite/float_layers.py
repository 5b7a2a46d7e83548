"""Has a language model's quantised layers multiply in floats, between the same two roundings.

Their weights then stay in their 2, 4 or 8 bits, as one copy for all signatures, and get the kernels
that were made for a token. Floats feed these layers, so their integers are not exact anyway.
"""

from dataclasses import replace

import numpy as np

from .model import ABSENT, Operator, Subgraph


def _conversion(name: str, source: int, result: int) -> Operator:
    return Operator(name, False, (source,), (result,), None, np.zeros(0, np.uint8))


def with_float_layers(subgraph: Subgraph) -> Subgraph:
    tensors = list(subgraph.tensors)
    operators: list[Operator] = []

    def is_quantized_layer(op: Operator) -> bool:
        if op.name != "FULLY_CONNECTED" or op.is_custom or len(op.outputs) != 1:
            return False
        if len(op.inputs) < 2 or ABSENT in op.inputs[:2] or set(op.inputs[2:]) - {ABSENT}:
            return False
        source, weights, result = (tensors[index] for index in (*op.inputs[:2], *op.outputs))
        return bool(source.grid and result.grid) and weights.data is not None

    def in_floats(index: int) -> int:
        tensors.append(replace(tensors[index], type="FLOAT32", quantization=None, data=None))
        return len(tensors) - 1

    for op in subgraph.operators:
        if not is_quantized_layer(op):
            operators.append(op)
            continue
        source = in_floats(op.inputs[0])
        result = in_floats(op.outputs[0])
        operators += [
            _conversion("DEQUANTIZE", op.inputs[0], source),
            replace(op, inputs=(source, *op.inputs[1:]), outputs=(result,)),
            _conversion("QUANTIZE", result, op.outputs[0]),
        ]
    return replace(subgraph, tensors=tensors, operators=operators)
