"""Between ops, a quantised tensor is f32 that lies on its grid. These put it there and back."""

from collections.abc import Container

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import DType, require
from ..builder import Builder
from ..tflite.model import Grid


def check_grid(grid: Grid, dtype: DType) -> None:
    limits = np.iinfo(dtype)
    require(2.0**-126 <= grid.scale < np.inf, f"scale {grid.scale:g} must be positive and finite")
    require(
        limits.min <= grid.zero_point <= limits.max,
        f"zero point {grid.zero_point} is outside the range of {dtype}",
    )


def round_to_grid(
    graph: Builder, x: SSAValue, grid: Grid, dtype: DType, shared: Container[SSAValue]
) -> SSAValue:
    """Round an operator's result ahead of its final reshape, and in place of its final clamp.

    The ops that made the values in `shared` belong to other operators, and stay as they are.
    """
    producer = None if x in shared else x.owner
    if isinstance(producer, d.ReshapeOp):
        rounded = round_to_grid(graph, producer.input, grid, dtype, shared)
        return graph.reshape(rounded, d.shape_of(x))
    bounds = (-np.inf, np.inf)
    if isinstance(producer, d.ReluOp):
        x, bounds = producer.input, (0, np.inf)
    elif isinstance(producer, d.ClampOp):
        x, bounds = producer.input, (producer.min.value, producer.max.value)
    limits = np.iinfo(dtype)
    steps = np.rint(np.divide(bounds, grid.scale)) + grid.zero_point
    lowest, highest = map(int, np.clip(steps, limits.min, limits.max))
    return graph.add(d.FakeQuantOp(x, *grid, (lowest, highest)))


def to_integers(graph: Builder, x: SSAValue, grid: Grid, dtype: DType) -> SSAValue:
    """The stored integers of a value on the grid."""
    producer, limits = x.owner, np.iinfo(dtype)
    if isinstance(producer, d.QuantizationOp) and grid == (
        producer.scale.value,
        producer.zero_point.data,
    ):
        if isinstance(producer, d.DequantizeOp) and d.dtype_of(producer.input) == dtype:
            return producer.input
        if isinstance(producer, d.FakeQuantOp) and x.first_use is None:
            x, steps = producer.input, producer.range.data
            if steps != (limits.min, limits.max):
                x = graph.add(d.ClampOp(x, *((q - grid.zero_point) * grid.scale for q in steps)))
    return graph.add(d.QuantizeOp(x, dtype, *grid))
