"""Rounds what a translator gives, as the kind of its op asks."""

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ..builder import Builder
from ..node import Node
from ..ops import Kind
from ..tflite.model import DTYPES, Tensor
from .quantization import check_grid, round_to_grid, to_integers
from .scope import Value


def settle(graph: Builder, result: Value, tensor: Tensor, node: Node, kind: Kind) -> Value:
    """Bring a result in f32 to the quantised tensor that holds it."""
    if not (
        tensor.type in ("INT16", "INT8", "UINT8")
        and kind is not Kind.PASSES
        and isinstance(result, SSAValue)
        and d.dtype_of(result) == np.float32
    ):
        return result
    dtype, inputs = DTYPES[tensor.type], map(node.tensor, filter(node.has, node.positions))
    sources = {(source.grid, source.type) for source in inputs if source.is_quantized}
    if kind is not Kind.COMPUTES and not isinstance(result.owner, d.ClampOp | d.TanhOp):
        if sources == {(tensor.grid, tensor.type)}:
            return result
        if kind is Kind.COPIES and len(sources) == 1 and (grid := sources.pop()[0]):
            return to_integers(graph, result, grid, dtype)
    if tensor.grid is None:
        return result
    check_grid(tensor.grid, dtype)
    return round_to_grid(graph, result, tensor.grid, dtype, node.values_read)
