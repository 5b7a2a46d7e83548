"""Forms of layers that the lowering makes for the sake of their kernels."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, var_operand_def

from .base import GraphOp, MultiResultOp, common_dtype
from .constant import is_constant
from .layout import bhwc_of
from .linear import WeightedOp, dense_result
from .movement import ReshapeOp
from .quantized import quantized_constant
from .tensors import Shape, Spec, require, shape_of, spec_of
from .traits import Anchor, Reads, UpdatesInPlace
from .transformer import AttendingOp, AttentionOp, RmsNormOp, RopeOp, UpdateSliceOp, check_update


def can_project(weights: SSAValue) -> bool:
    """Whether rows of the weights, and their blocks, are whole words of at least 4 values."""
    if not is_constant(weights):
        return False
    depth = shape_of(weights)[-1]
    if (packed := quantized_constant(weights)) is None:
        return depth % 8 == 0 and spec_of(weights).dtype == "float32"
    per_word = 32 // packed.bits.data
    block = packed.block.data
    return depth % per_word == 0 and block % per_word == 0


@irdl_op_definition
class ProjectOp(WeightedOp):
    """A `fully_connected` whose kernel reads the constant weights as they are stored.

    They then stay packed, and all layers and signatures that use them share one copy.
    """

    name = "tflgpu.project"

    def __init__(self, input: SSAValue, weights: SSAValue, bias: SSAValue | None = None) -> None:
        super().__init__([input, weights, bias])

    def infer(self) -> Spec:
        result = dense_result(self)
        require(result.dtype.kind == "f", f"does not take {spec_of(self.input).dtype} operands")
        require(can_project(self.weights), "needs constant weights whose rows are whole words")
        return result

    @property
    def format(self) -> tuple[object, ...]:
        """Equal for weights that the same code can read."""
        packed = quantized_constant(self.weights)
        parts = packed and (packed.bits, packed.block, packed.block_scales.dtype)
        return self.weights.type, parts, packed and packed.block_zero_points is None

    def shares_loops_with(self, other: GraphOp) -> bool:
        """The two halves of a gated layer."""
        is_alike = isinstance(other, ProjectOp) and other.format == self.format
        return is_alike and other.operands[0] is self.input

    def absorbs(self, producer: GraphOp) -> bool:
        """Of a single row, the norm is a pass over what the kernel reads anyway."""
        is_own = isinstance(producer, RmsNormOp) and producer.result is self.input
        return is_own and bhwc_of(self.input).rows == 1


@irdl_op_definition
class VisibleKeysOp(GraphOp, Anchor):
    """For each row of an attention mask, the first key that it shows and one past the last.

    False and values up to -1e30 hide a key. A row that hides all keys gives all of them.
    """

    name = "tflgpu.visible_keys"

    mask = operand_def()

    def __init__(self, mask: SSAValue) -> None:
        super().__init__([mask])

    def infer(self) -> Spec:
        common_dtype(self.mask, kinds="fb")
        require(len(shape_of(self.mask)) == 4, "the mask must have rank 4")
        return Spec((*shape_of(self.mask)[:3], 2), np.dtype(np.int32))


@irdl_op_definition
class CachedAttentionOp(MultiResultOp, AttendingOp, UpdatesInPlace):
    """An `update_slice` of the keys and one of the values, then `attention` to both.

    It gives the attention's result and the two caches. The updates span every axis but time.
    """

    name = "tflgpu.cached_attention"
    RESULTS: ClassVar = 3

    query = operand_def()
    key = operand_def()
    value = operand_def()
    new_key = operand_def()
    new_value = operand_def()
    key_starts = operand_def()
    value_starts = operand_def()
    masking = var_operand_def()

    def __init__(self, attention: AttentionOp, key: UpdateSliceOp, value: UpdateSliceOp) -> None:
        updates = [key.update, value.update, key.starts, value.starts]
        operands = [attention.query, key.input, value.input, *updates, attention.masking]
        super().__init__(operands, **attention.properties)

    def infer_all(self) -> list[Spec]:
        time = self.query_shape.time
        for cache, new, starts, axes in self.updates:
            check_update(cache, new, starts)
            require(
                shape_of(new) == with_time(shape_of(cache), axes, time),
                f"an update must be its cache's shape, with the query's {time} steps of time",
            )
        return [self.attended(), spec_of(self.key), spec_of(self.value)]

    @property
    def updates(self) -> list[tuple[SSAValue, SSAValue, SSAValue, str]]:
        """For the keys and the values: the cache, its update, the starts and the axes."""
        return [
            (self.key, self.new_key, self.key_starts, self.key_axes.data),
            (self.value, self.new_value, self.value_starts, self.value_axes.data),
        ]

    def updated(self) -> dict[int, int]:
        return {1: 1, 2: 2}

    @property
    def places(self) -> list[SSAValue]:
        return [self.key_starts, self.value_starts]

    def reads(self, operand: SSAValue) -> Reads | None:
        if operand in (self.key, self.value):
            return None
        is_update = operand in self.operands[3:7]
        return Reads(spec_of(operand).size) if is_update else super().reads(operand)


def head_operands(op: AttendingOp) -> list[SSAValue]:
    """The query, and any new key and value: those that lie head after head, for one token."""
    updates = op.updates if isinstance(op, CachedAttentionOp) else []
    return [op.query, *(new for _, new, _, axes in updates if axes.replace("t", "") == "bhd")]


def normalised_operand(norm: RmsNormOp) -> SSAValue | None:
    """That of an attention's `head_operands` whose heads are the norm's rows, if any."""
    value: SSAValue = norm.result
    depth = shape_of(value)[-1]
    while len(uses := list(value.uses)) == 1 and isinstance(user := uses[0].operation, GraphOp):
        if isinstance(user, AttendingOp):
            is_new_value = isinstance(user, CachedAttentionOp) and value is user.new_value
            own = user.value_shape if is_new_value else user.query_shape
            return value if value in head_operands(user) and own.depth == depth else None
        turns_rows = (
            isinstance(user, RopeOp) and value is user.input and shape_of(value)[-1] == depth
        )
        if not (turns_rows or isinstance(user, ReshapeOp) or value in user.aligned_operands()):
            return None
        value = user.result
    return None


def with_time(shape: Shape, axes: str, time: int) -> Shape:
    return tuple(time if axis == "t" else n for axis, n in zip(axes, shape, strict=True))
