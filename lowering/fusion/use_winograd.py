"""Trades most multiplications of a deep 3x3 convolution for two transforms."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ... import dialects as d
from ...dialects.layout import ceil_div
from ...dialects.tensors import Array
from ...dialects.winograd import WinogradInputOp, WinogradOutputOp, matrices
from ...passes.remarks import remark
from ...passes.rewriting import replace, rewrite
from ..memory import half_range
from ..target import Target
from ..vendor import WinogradRule
from ..vendors.options import TargetedPass

_LEAST_SAVING = 1.5
"""In multiplications. Tiles that hang far over a small image's edge save less."""
_LARGEST_WEIGHT = 1e30
"""The transform of anything larger might overflow."""
_FLOOR_WITHOUT_BIAS = 2**-5
"""With none, the outputs of a black region would make any pixel beside it an outlier."""


def _is_plain_3x3(op: d.Conv2DOp) -> bool:
    steps = (*op.strides.data, *op.dilations.data, op.groups)
    return op.window == (3, 3) and set(steps) == {1} and d.dtype_of(op.result) == np.float32


def _fits(rule: WinogradRule, op: d.Conv2DOp, target: Target) -> bool:
    batch, *size, outputs = d.shape_of(op.result)
    inputs = d.shape_of(op.input)[3]
    tiles = batch * math.prod(ceil_div(n, rule.tile) for n in size)
    products = tiles * (rule.tile + 2) ** 2
    return (
        rule.in_halves == target.stores_half
        and inputs >= rule.inputs
        and outputs >= rule.outputs
        and tiles >= rule.tiles
        and op.flops >= rule.flops
        and 9 * batch * math.prod(size) >= _LEAST_SAVING * products
        and 4 * products * max(inputs, outputs) <= rule.most_bytes
    )


def _is_rounded_to_steps(op: Operation) -> bool:
    users = (use.operation for result in op.results for use in result.uses)
    return any(
        isinstance(user, d.QuantizationOp)
        or (isinstance(user, d.UnaryOp | d.ClampOp) and _is_rounded_to_steps(user))
        for user in users
    )


def _refusal(op: d.Conv2DOp, target: Target) -> str | None:
    if d.quantized_constant(op.weights) or _is_rounded_to_steps(op):
        return "it is quantised"
    if (weights := d.constant_value(op.weights)) is None:
        return "its weights are not constant"
    if weights.shape[0] % 4 or weights.shape[3] % 4:
        return "its channels are no multiples of 4"
    if not np.abs(weights).max() <= _LARGEST_WEIGHT:
        return "a weight is huge or no number"
    if target.stores_half and (half_range.standardises(op) or half_range.leaves_range(op)):
        return "its constants are at the limits of half precision"
    return None


def _floor(op: d.Conv2DOp) -> float:
    """The size below which an output's own digits don't count."""
    bias = None if op.bias is None else d.constant_value(op.bias)
    size = 0 if bias is None else float(np.abs(bias).mean())
    return size if 0 < size < math.inf else _FLOOR_WITHOUT_BIAS


def _transformed_weights(weights: Array, tile: int) -> Array:
    """From [O, 3, 3, I] to [positions x O, 1, 1, I]."""
    matrix = matrices(tile).weights
    outputs, _, _, inputs = weights.shape
    taps = weights.transpose(1, 2, 0, 3).reshape(9, outputs * inputs)
    return (np.kron(matrix, matrix).astype(np.float32) @ taps).reshape(-1, 1, 1, inputs)


@dataclass
class UseWinograd(RewritePattern):
    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.Conv2DOp, rewriter: PatternRewriter, /) -> None:
        tiles = (rule.tile for rule in self.target.vendor.winograd if _fits(rule, op, self.target))
        if not _is_plain_3x3(op) or (tile := next(tiles, None)) is None:
            return
        if reason := _refusal(op, self.target):
            remark(op, f"stays a direct convolution: {reason}")
            return
        weights = d.ConstantOp(_transformed_weights(np.asarray(d.constant_value(op.weights)), tile))
        patches = WinogradInputOp(op.input, tile, op.pads.data)
        products = d.Conv2DOp(patches.result, weights.result)
        image = WinogradOutputOp(products.result, tile, d.shape_of(op.result)[1:3], _floor(op))
        biased = [] if op.bias is None else [d.AddOp(image.result, op.bias)]
        replace(rewriter, op, weights, patches, products, image, *biased)


@dataclass(frozen=True)
class UseWinogradPass(TargetedPass):
    """Turn deep 3x3 convolutions into Winograd's, where one of the target's rules says so.

    The layer becomes `winograd_input`, a 1x1 `conv2d` with a group for each position of a patch,
    and `winograd_output`, which the bias and the activation fuse into. Tiles of 4 x 4 need a
    quarter of the multiplications, and tiles of 2 x 2 four ninths. Quantised layers stay direct.

    The outputs of a tile share their sums, so they are rounded relative to the tile's largest.
    A huge value, an infinity or a NaN therefore spoils its whole tile. The last kernel watches for
    that, and the model then compiles again without this pass. A layer whose `kernel` is pinned is
    left alone.
    """

    name = "use-winograd"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (target := self.resolve(op)).vendor.winograd:
            rewrite(op, [UseWinograd(target)])
