"""The layers of a transformer, which passes raise from plain ops, and the update of its caches."""

import math
from abc import ABC
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, var_operand_def

from .attributes import Int, Real, Word
from .base import GraphOp, common_dtype
from .conversion import DequantizeOp
from .tensors import Shape, Spec, dtype_of, require, shape_of, spec_of
from .traits import Anchor, Bounded, KeepsScale, Reads, Sensitive, UpdatesInPlace

HEAD_AXES = "bthd"
"""Batch, time, heads, and the depth of a head: the axes of a query, in order."""
HIDDEN = -1e30
"""A mask at or below this absorbs any score, so the key behind it need not be read."""
_TYPICAL_TILES = 8
"""It lets data movement fuse into the reads of keys and values, and no arithmetic."""


def _require_broadcast(role: str, shape: Shape, full: Shape) -> None:
    require(
        len(shape) == len(full) and all(n in (1, m) for n, m in zip(shape, full, strict=True)),
        f"{role} must have rank {len(full)} and broadcast to {list(full)}, not be {list(shape)}",
    )


class NormOp(GraphOp, Anchor, Bounded, Sensitive, ABC):
    """Normalises along the last axis. The operands after the input have an entry a channel."""

    input = operand_def()
    scale = operand_def()
    epsilon = prop_def(Real)

    def infer(self) -> Spec:
        shape = shape_of(self.input)
        require(shape, "needs at least one axis")
        for role, value in zip(("scale", "bias"), self.operands[1:], strict=False):
            found = list(shape_of(value))
            require(found == [shape[-1]], f"{role} must have shape [{shape[-1]}], not {found}")
        require(self.epsilon.value >= 0, f"epsilon must be at least 0, not {self.epsilon.data}")
        return Spec(shape, common_dtype(*self.operands, kinds="f"))

    def reads(self, operand: SSAValue) -> Reads:
        """For the mean, for the variance, and for the result."""
        return Reads(3 * spec_of(self.result).size, places=3)


@irdl_op_definition
class RmsNormOp(NormOp):
    """`x / sqrt(mean(x * x) + epsilon) * scale`, along the last axis."""

    name = "tflgpu.rms_norm"

    def __init__(self, input: SSAValue, scale: SSAValue, epsilon: float) -> None:
        super().__init__([input, scale], epsilon=Real.of(epsilon))


@irdl_op_definition
class LayerNormOp(NormOp):
    """`(x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias`, along the last axis."""

    name = "tflgpu.layer_norm"

    input = operand_def()
    scale = operand_def()
    bias = operand_def()

    def __init__(self, input: SSAValue, scale: SSAValue, bias: SSAValue, epsilon: float) -> None:
        super().__init__([input, scale, bias], epsilon=Real.of(epsilon))


@irdl_op_definition
class RopeOp(GraphOp):
    """The rotary embedding `x * cos + rotated(x) * sin`, which turns pairs on the last axis.

    A pair `(a, b)` is rotated to `(-b, a)`. Its elements lie half the axis apart, or side by side
    if `interleaved`. `cos` and `sin` have one shape, which broadcasts to the input's but for the
    last axis: there they have an entry for each element, or one for each pair.
    """

    name = "tflgpu.rope"

    input = operand_def()
    cos = operand_def()
    sin = operand_def()
    interleaved = prop_def(Int, default_value=Int(0))

    def __init__(self, input: SSAValue, cos: SSAValue, sin: SSAValue, interleaved: int = 0) -> None:
        super().__init__([input, cos, sin], interleaved=Int(int(interleaved)))

    def infer(self) -> Spec:
        shape = shape_of(self.input)
        table = shape_of(self.cos)
        require(shape and shape[-1] % 2 == 0, f"the last axis of {list(shape)} must be even")
        require(self.interleaved.data in (0, 1), "interleaved must be 0 or 1")
        require(
            table == shape_of(self.sin),
            f"cos and sin differ in shape: {list(table)} and {list(shape_of(self.sin))}",
        )
        require(
            table[-1:] in ((shape[-1],), (shape[-1] // 2,)),
            f"the last axis of cos must have size {shape[-1]} or half that, not be {list(table)}",
        )
        _require_broadcast("cos", table, (*shape[:-1], table[-1]))
        return Spec(shape, common_dtype(*self.operands, kinds="f"))

    @property
    def flops(self) -> int:
        return 3 * spec_of(self.result).size

    def reads(self, operand: SSAValue) -> Reads:
        times = 2 if operand is self.input else 1
        return Reads(times * spec_of(self.result).size, times)


def check_update(whole: SSAValue, part: SSAValue, starts: SSAValue) -> None:
    shape = shape_of(whole)
    update = shape_of(part)
    found = spec_of(starts)
    require(
        len(update) == len(shape) and all(n <= m for n, m in zip(update, shape, strict=True)),
        f"an update of shape {list(update)} doesn't fit an input of shape {list(shape)}",
    )
    require(
        found.shape == (len(shape),) and found.dtype.kind in "iu",
        f"starts must be {len(shape)} integers, not {found.dtype} {list(found.shape)}",
    )
    common_dtype(whole, part)


@irdl_op_definition
class UpdateSliceOp(GraphOp, Anchor, UpdatesInPlace, KeepsScale):
    """The input with `update` written over it at `starts`, which are clamped so that it fits."""

    name = "tflgpu.update_slice"

    input = operand_def()
    update = operand_def()
    starts = operand_def()

    def __init__(self, input: SSAValue, update: SSAValue, starts: SSAValue) -> None:
        super().__init__([input, update, starts])

    def infer(self) -> Spec:
        check_update(self.input, self.update, self.starts)
        return spec_of(self.input)

    @property
    def flops(self) -> int:
        return 0

    def updated(self) -> dict[int, int]:
        return {0: 0}

    @property
    def places(self) -> list[SSAValue]:
        return [self.starts]

    def reads(self, operand: SSAValue) -> Reads | None:
        return None if operand is self.input else Reads(spec_of(operand).size)


class HeadShape(NamedTuple):
    """The sizes of a query, a key or a value, whatever the order of its axes."""

    batch: int
    time: int
    heads: int
    depth: int


def _head_shape(role: str, value: SSAValue, axes: str) -> HeadShape:
    shape = shape_of(value)
    require(len(shape) == 4, f"{role} must have rank 4, not shape {list(shape)}")
    require(sorted(axes) == sorted(HEAD_AXES), f"'{axes}' is no permutation of '{HEAD_AXES}'")
    return HeadShape(*(shape[axes.index(axis)] for axis in HEAD_AXES))


class AttendingOp(GraphOp, Anchor, ABC):
    query = operand_def()
    key = operand_def()
    value = operand_def()
    masking = var_operand_def()
    scale = prop_def(Real)
    softcap = prop_def(Real, default_value=Real.of(0))
    key_axes = prop_def(Word, default_value=Word(HEAD_AXES))
    value_axes = prop_def(Word, default_value=Word(HEAD_AXES))
    fill = prop_def(Real, default_value=Real.of(-math.inf))
    selects = prop_def(Int, default_value=Int(0))

    @property
    def mask(self) -> SSAValue | None:
        return self.masking[0] if self.masking else None

    @property
    def has_boolean_mask(self) -> bool:
        return self.mask is not None and dtype_of(self.mask).kind == "b"

    @property
    def visible(self) -> SSAValue | None:
        return self.masking[1] if len(self.masking) > 1 else None

    @property
    def query_shape(self) -> HeadShape:
        return _head_shape("query", self.query, HEAD_AXES)

    @property
    def key_shape(self) -> HeadShape:
        return _head_shape("key", self.key, self.key_axes.data)

    @property
    def value_shape(self) -> HeadShape:
        return _head_shape("value", self.value, self.value_axes.data)

    def attended(self) -> Spec:
        query = self.query_shape
        key = self.key_shape
        value = self.value_shape
        require(
            (key.batch, key.depth) == (query.batch, query.depth) and query.heads % key.heads == 0,
            f"a key of {list(key)} doesn't fit a query of {list(query)}, both as {HEAD_AXES}",
        )
        require(
            value[:3] == key[:3],
            f"a value of {list(value)} doesn't fit a key of {list(key)}, both as {HEAD_AXES}",
        )
        require(self.softcap.value >= 0, f"softcap must be at least 0, not {self.softcap.data}")
        dtype = common_dtype(self.query, self.key, self.value, kinds="f")
        if self.mask is not None:
            scores = (query.batch, query.heads, query.time, key.time)
            _require_broadcast("mask", shape_of(self.mask), scores)
            found = dtype_of(self.mask)
            require(found in (dtype, bool), f"mask must be of {dtype} or bool, not {found}")
        require(self.fill.value < 0, f"fill must be negative, not {self.fill.data}")
        require(self.has_boolean_mask or self.fill.value == -math.inf, "fill needs a boolean mask")
        require(len(self.masking) <= 2, "takes at most a mask and its visible keys")
        if self.mask is not None and self.visible is not None:
            wanted = ((*shape_of(self.mask)[:3], 2), "int32")
            require(spec_of(self.visible) == wanted, "takes a tflgpu.visible_keys after the mask")
        return Spec((*query[:3], value.depth), dtype)

    @property
    def flops(self) -> int:
        query = self.query_shape
        value = self.value_shape
        return 2 * math.prod(query[:3]) * value.time * (query.depth + value.depth)

    def reads(self, operand: SSAValue) -> Reads | None:
        """Every tile of queries reads all that is not a query."""
        tiles = 1 if operand is self.query else _TYPICAL_TILES
        return Reads(tiles * spec_of(operand).size)


@irdl_op_definition
class AttentionOp(AttendingOp):
    """`softmax(cap(query @ key * scale) + mask) @ value`, for each head.

    The query and the result are [batch, time, heads, depth], which `key_axes` and `value_axes`
    would call `bthd`. Keys and values may have fewer heads: neighbouring query heads then share
    one. `cap(s)` is `softcap * tanh(s / softcap)`, or `s` if `softcap` is 0. The mask broadcasts
    to [batch, heads, time, keys]. If it is boolean, `fill` replaces the score where it is false.
    With `selects 1`, a float of the mask up to -1e30 replaces the score too, even a NaN. A row of
    -inf gives NaN. The mask's `visible_keys` may follow it, which lets kernels skip the rest.
    """

    name = "tflgpu.attention"

    def __init__(
        self,
        query: SSAValue,
        key: SSAValue,
        value: SSAValue,
        mask: SSAValue | None = None,
        *,
        scale: float,
        softcap: float = 0.0,
        key_axes: str = HEAD_AXES,
        value_axes: str = HEAD_AXES,
        fill: float = -math.inf,
        selects: bool = False,
    ) -> None:
        super().__init__(
            [query, key, value, [] if mask is None else [mask]],
            scale=Real.of(scale),
            softcap=Real.of(softcap),
            key_axes=Word(key_axes),
            value_axes=Word(value_axes),
            fill=Real.of(fill),
            selects=Int(int(selects)),
        )

    def infer(self) -> Spec:
        return self.attended()

    def absorbs(self, producer: GraphOp) -> bool:
        """A cache of integers is converted as it is read, and so only where the mask shows it."""
        return isinstance(producer, DequantizeOp) and producer.result in (self.key, self.value)
