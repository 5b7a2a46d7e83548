"""Quantised convolutions and matrix products: exact sums, and one scaling of each."""

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Ints
from .fixed_point import Destination, Multiplier, rescale, rescale_by_double, rescale_wide
from .recipes import recipe
from .terms import Term


def _sums(op: d.ContractionOp, *operands: Term) -> Term:
    zero_points = Ints.of(d.quantization_of(value).zero_points[0] for value in op.operands[:2])
    layer = op.create(
        operands=[term.value for term in operands],
        result_types=op.result_types,
        properties=op.properties | {"zero_points": zero_points},
    )
    return operands[0].steps.add(layer.giving(layer.result_dtype()))


@recipe(d.Conv2DOp, d.DepthwiseConv2DOp, d.TransposeConv2DOp, d.FullyConnectedOp, d.MatMulOp)
def layer(op: d.ContractionOp, *operands: Term) -> Term:
    source, weights, result = map(d.quantization_of, (*op.operands[:2], op.result))
    factor = np.array(weights.scales).squeeze() * source.scale / result.scale
    sums = _sums(op, *operands)
    to = Destination.of(op.result)
    if isinstance(op, d.FullyConnectedOp):
        return rescale_by_double(sums, factor, to)
    by = Multiplier.of(factor)
    return rescale_wide(sums, by, to) if sums.dtype == np.int64 else rescale(sums, by, to)
