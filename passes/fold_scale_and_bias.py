"""Folds arithmetic with a per-channel constant into the weights and bias of a layer beside it."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from .. import dialects as d
from ..dialects.constant import is_constant
from ..dialects.target import TargetAttr
from ..dialects.tensors import Array
from .remarks import remark
from .rewriting import (
    SMALL_CONSTANT,
    KeepsBits,
    PatternPass,
    cheap_constant,
    is_open,
    must_stay_packed,
    named_after,
    replace,
    with_operands,
)

Layer: TypeAlias = d.Conv2DOp | d.DepthwiseConv2DOp | d.TransposeConv2DOp | d.FullyConnectedOp
Arithmetic: TypeAlias = d.AddOp | d.SubOp | d.MulOp | d.DivOp

_HALF = np.finfo(np.float16)
_LARGEST_INPUT_SHIFT = 256
"""A larger shift may cancel most of the input, and summing first would lose those digits."""
_LARGEST_CANCELLED = 2048
"""The same for the terms that the shift adds to a sum, which a scale may have made far larger."""
_LARGEST_HALF_SCALE = 256
"""Either way. The layer's input is then a half before it is scaled, and must be in range."""


class _DeclinedError(Exception):
    """Says why the fold would be wrong, or not worth it."""


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise _DeclinedError(reason)


@dataclass(frozen=True)
class _Affine:
    """`input * scale + shift`, with one scale and shift per channel. None leaves a term out."""

    scale: Array | None
    shift: Array | None


def _runtime_operand(op: Arithmetic) -> SSAValue | None:
    """The operand that is no constant, if the other is one and the op is linear in it."""
    lhs, rhs = map(is_constant, op.operands)
    if lhs == rhs or (lhs and isinstance(op, d.DivOp)):
        return None
    return op.rhs if lhs else op.lhs


def _affine(op: Arithmetic, source: SSAValue) -> _Affine:
    constant = cheap_constant(op.rhs if source is op.lhs else op.lhs)
    if constant is None:
        raise _DeclinedError("the constant is large and quantised")
    _require(constant.dtype == np.float32, f"it rounds to {constant.dtype}")
    _require(source.type == op.result.type, "the constant widens the tensor")
    _require(
        constant.shape[-1:] in ((), (constant.size,)),
        "the constant is neither a scalar nor per-channel",
    )
    values = np.broadcast_to(constant.reshape(-1), d.shape_of(source)[-1:])
    _require(np.isfinite(values).all(), "the constant is not finite")
    match op:
        case d.MulOp():
            return _Affine(values, None)
        case d.DivOp():
            return _Affine(1 / values, None)
        case d.AddOp():
            return _Affine(None, values)
        case d.SubOp() if source is op.lhs:
            return _Affine(None, -values)
        case d.SubOp():
            return _Affine(-np.ones_like(values), values)


def _weights(layer: Layer) -> Array:
    """The weights as [groups, outputs per group, taps, inputs per group], without a copy."""
    # A convolution's kernel takes its weights as floats anyway.
    _require(
        not (isinstance(layer, d.FullyConnectedOp) and must_stay_packed(layer.weights)),
        "it would unpack large quantised weights",
    )
    weights = d.constant_value(layer.weights)
    if weights is None:
        raise _DeclinedError("the weights are not constant")
    if isinstance(layer, d.DepthwiseConv2DOp):
        channels = d.shape_of(layer.input)[3]
        return weights.reshape(-1, channels, layer.multiplier, 1).transpose(1, 2, 0, 3)
    groups = layer.groups if isinstance(layer, d.Conv2DOp) else 1
    return weights.reshape(groups, len(weights) // groups, -1, weights.shape[-1])


def _scaled_weights(layer: Layer, factors: Array) -> d.ConstantOp:
    """`factors` broadcast against `_weights`."""
    _require(not layer.is_dynamic_range, "a dynamic-range layer keeps its weights")
    weights = _weights(layer)
    _require(
        layer.weights.has_one_use() or weights.size <= SMALL_CONSTANT,
        "the weights are large and shared",
    )
    scaled = weights * factors
    # Half precision stores the weights as halves, so they must neither overflow nor vanish there.
    # That goes for each factor's own weights, since a small factor may meet large activations.
    others = tuple(axis for axis, size in enumerate(factors.shape) if size == 1)
    peaks = np.maximum(scaled.max(others), -scaled.min(others))
    _require(
        0 < peaks.max() <= _HALF.max and peaks[peaks > 0].min() >= _HALF.smallest_normal,
        "the scaled weights would be outside the range of half precision",
    )
    if isinstance(layer, d.DepthwiseConv2DOp):
        scaled = scaled.transpose(2, 0, 1, 3)
    return named_after(d.ConstantOp(scaled.reshape(d.shape_of(layer.weights))), layer.weights)


def _bias(layer: Layer) -> Array:
    if layer.bias is None:
        return np.zeros(d.shape_of(layer.result)[-1], np.float32)
    if (bias := d.constant_value(layer.bias)) is None:
        raise _DeclinedError("the bias is not constant")
    return bias


def _new_bias(layer: Layer, values: Array) -> d.ConstantOp:
    _require((np.abs(values) <= _HALF.max).all(), "the new bias would be too large or not finite")
    return named_after(d.ConstantOp(values, np.float32), layer.bias)


def _rebuilt(
    layer: Layer, source: SSAValue, weights: d.ConstantOp | None, bias: d.ConstantOp | None
) -> list[d.GraphOp]:
    """The new constants, and then the layer that reads them."""
    operands = [source, weights.result if weights else layer.weights]
    operands += [bias.result] if bias else layer.operands[2:]
    return [*filter(None, (weights, bias)), with_operands(layer, operands)]


def _absorbing_output(layer: Layer, affine: _Affine) -> list[d.GraphOp]:
    _require(layer.result.has_one_use(), "the layer's result has other uses")
    (use,) = layer.result.uses
    _require(use.operation.parent is layer.parent, "the layer is outside its loop or branch")
    scale = affine.scale
    shift = affine.shift
    weights = bias = None
    if shift is not None or layer.bias is not None:
        scaled = _bias(layer) if scale is None else _bias(layer) * scale
        bias = _new_bias(layer, scaled if shift is None else scaled + shift)
    if scale is not None:
        weights = _scaled_weights(layer, scale.reshape(*_weights(layer).shape[:2], 1, 1))
    return _rebuilt(layer, layer.input, weights, bias)


def _stores_half(layer: Layer) -> bool:
    module = layer.get_toplevel_object()
    target = module.attributes.get("tflgpu.target") if isinstance(module, Operation) else None
    return isinstance(target, TargetAttr) and dict(target.data).get("precision", "f32") != "f32"


def _is_normalised(value: SSAValue) -> bool:
    """Such a tensor is in range, and varies too much for a shift to cancel it."""
    op = value.owner
    if isinstance(op, d.ReshapeOp):
        return _is_normalised(op.input)
    if isinstance(op, d.MulOp) and (source := _runtime_operand(op)):
        return _is_normalised(source)
    return isinstance(op, d.NormOp)


def _absorbing_input(layer: Layer, source: SSAValue, affine: _Affine) -> list[d.GraphOp]:
    is_fragile = _stores_half(layer) and not _is_normalised(source)
    _require(layer.input.has_one_use(), "its result has other uses")
    _require(not layer.is_dynamic_range, "LiteRT would round other values to 8 bits")
    groups = len(_weights(layer))
    weights = bias = None
    if (shift := affine.shift) is not None:
        _require(not isinstance(layer, d.TransposeConv2DOp), "outputs see unequal numbers of taps")
        _require(
            isinstance(layer, d.FullyConnectedOp) or not any(layer.pads.data),
            "the layer's padding would not be shifted",
        )
        _require(not is_fragile, "halves have no digits to spare for a shift")
        sizes = np.einsum("goti,gi->go", np.abs(_weights(layer)), np.abs(shift).reshape(groups, -1))
        _require(
            np.abs(shift).max() <= _LARGEST_INPUT_SHIFT and sizes.max() <= _LARGEST_CANCELLED,
            "so large a shift would lose digits",
        )
        added = np.einsum("goti,gi->go", _weights(layer), shift.reshape(groups, -1), dtype=float)
        bias = _new_bias(layer, _bias(layer) + added.reshape(-1))
    if affine.scale is not None:
        sizes = np.abs(affine.scale[affine.scale != 0])
        _require(
            not is_fragile or (np.maximum(sizes, 1 / sizes) <= _LARGEST_HALF_SCALE).all(),
            "the input may need its scale to fit in halves",
        )
        weights = _scaled_weights(layer, affine.scale.reshape(groups, 1, 1, -1))
    return _rebuilt(layer, source, weights, bias)


def _decline(op: Operation, layer: Layer, side: str, reason: _DeclinedError) -> None:
    remark(op, f"is not folded into the '{layer.name}' {side} it: {reason}")


class FoldIntoLayerBefore(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Arithmetic, rewriter: PatternRewriter, /) -> None:
        if (source := _runtime_operand(op)) is None:
            return
        if not isinstance(layer := source.owner, Layer) or not is_open(layer):
            return
        try:
            with np.errstate(all="ignore"):
                replace(rewriter, op, *_absorbing_output(layer, _affine(op, source)))
        except _DeclinedError as reason:
            _decline(op, layer, "before", reason)


class FoldIntoLayerAfter(KeepsBits):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, layer: Layer, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op := layer.input.owner, Arithmetic) or not is_open(op):
            return
        if (source := _runtime_operand(op)) is None:
            return
        try:
            with np.errstate(all="ignore"):
                replace(rewriter, layer, *_absorbing_input(layer, source, _affine(op, source)))
        except _DeclinedError as reason:
            _decline(op, layer, "after", reason)


@dataclass(frozen=True)
class FoldScaleAndBiasPass(PatternPass):
    """Fold a constant scale or shift into the convolution or fully connected layer beside it.

    The op is an add, sub, mul or div of f32 with a finite scalar or per-channel constant, directly
    before or after a plain, grouped, depthwise or transposed convolution or a fully connected
    layer. A shift ahead of a layer folds only if it is small and the layer is neither padded nor
    transposed; in half precision, only after a norm. The new weights and bias must stay within the
    range of halves. Large quantised weights of a fully connected layer stay as they are. A
    dynamic-range layer takes only a shift after it. Results change by rounding only.
    """

    name = "fold-scale-and-bias"

    def patterns(self) -> list[RewritePattern]:
        return [FoldIntoLayerBefore(), FoldIntoLayerAfter()]
