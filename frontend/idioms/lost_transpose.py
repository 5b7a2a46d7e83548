"""Mends the attention that litert-torch 0.10 writes for heads that all share one key head.

Its decomposition reshapes the keys where it should transpose them. LiteRT's CPU runs the composite
by its name, and gives the source model's answer; the decomposition alone gives noise.
"""

import math
from collections import Counter
from collections.abc import Iterator

from xdsl.ir import SSAValue

from ...dialects.tensors import shape_of
from ..builder import Builder
from ..node import options_of
from ..tflite.model import Operator, Subgraph

KEYS = 1
"""Their place among the composite's inputs."""
_ATTENTION = b"odml.scaled_dot_product_attention"
_FAULTY_PATH = ["RESHAPE", "BROADCAST_TO", "RESHAPE", "BATCH_MATMUL"]


def _sole_readers(body: Subgraph, tensor: int) -> Iterator[Operator]:
    """The operators that a tensor flows through, until its path forks."""
    uses = Counter(index for operator in body.operators for index in operator.inputs)
    for operator in body.operators:
        if tensor in operator.inputs:
            if uses[tensor] > 1 or operator.is_custom or len(operator.outputs) != 1:
                return
            yield operator
            (tensor,) = operator.outputs


def loses_transpose(name: memoryview, body: Subgraph) -> bool:
    if bytes(name) != _ATTENTION or len(body.inputs) <= KEYS:
        return False
    keys = body.inputs[KEYS]
    shape = body.tensors[keys].shape
    path = list(_sole_readers(body, keys))
    if path and path[0].name == "MUL":
        factors = [body.tensors[index].shape for index in path.pop(0).inputs if index != keys]
        if list(map(math.prod, factors)) != [1]:
            return False
    if len(shape) != 4 or [operator.name for operator in path[:4]] != _FAULTY_PATH:
        return False
    batch, time, _, size = shape
    reshape, _, flatten, product = path[:4]
    return (
        body.tensors[reshape.outputs[0]].shape == (batch, 1, size, time)
        and product.inputs[1:] == flatten.outputs
        and not options_of(product, "BatchMatMulOptions").adj_y
    )


def transposed_in_place(graph: Builder, keys: SSAValue) -> SSAValue:
    """In their old shape, but in the order that the faulty reshape takes them to be in."""
    return graph.reshape(graph.transpose(keys, (0, 2, 3, 1)), shape_of(keys))
