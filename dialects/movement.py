"""Ops that move elements of any type without computing with them."""

import math
from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, var_operand_def

from .attributes import Int, Ints, Real, Word
from .base import GraphOp, common_dtype
from .layout import bhwc_of
from .tensors import (
    Shape,
    Spec,
    broadcast_shapes,
    check_axis,
    dtype_of,
    quantized_type_of,
    require,
    shape_of,
    spec_of,
    tensor_type,
)
from .traits import Access, IdleIfTypeIsKept, MovesData, Reads, Rescales


def _per_axis(name: str, values: Ints, shape: Shape) -> Shape:
    found = len(values.data)
    require(found == len(shape), f"expected {len(shape)} values for {name}, got {found}")
    return values.data


@irdl_op_definition
class ReshapeOp(GraphOp, MovesData, IdleIfTypeIsKept):
    """The same elements in row-major order, in the result's shape."""

    name = "tflgpu.reshape"

    input = operand_def()

    def __init__(self, input: SSAValue, shape: Sequence[int]) -> None:
        super().__init__([input], tensor_type(shape))

    def infer(self) -> Spec:
        source = spec_of(self.input)
        result = spec_of(self.result)
        require(
            source.size == result.size,
            f"can't reshape {list(source.shape)} to {list(result.shape)}",
        )
        return Spec(result.shape, source.dtype)

    def aligned_operands(self) -> list[SSAValue]:
        return [self.input] if bhwc_of(self.input) == bhwc_of(self.result) else []

    def access(self, index: int) -> Access:
        return self.access_by_pixel(0) if self.aligned_operands() else Access()


@irdl_op_definition
class BroadcastOp(GraphOp, MovesData, IdleIfTypeIsKept):
    """Repeats the input to the result's shape, as NumPy broadcasts."""

    name = "tflgpu.broadcast"

    input = operand_def()

    def __init__(self, input: SSAValue, shape: Sequence[int]) -> None:
        super().__init__([input], tensor_type(shape))

    def infer(self) -> Spec:
        source = shape_of(self.input)
        shape = shape_of(self.result)
        require(
            broadcast_shapes(source, shape) == shape,
            f"can't broadcast {list(source)} to {list(shape)}",
        )
        return Spec(shape, dtype_of(self.input))

    def access(self, index: int) -> Access:
        return self.access_by_pixel(0)


@irdl_op_definition
class TransposeOp(GraphOp, MovesData):
    """Axis `i` of the result is axis `permutation[i]` of the input."""

    name = "tflgpu.transpose"

    input = operand_def()
    permutation = prop_def(Ints)

    def __init__(self, input: SSAValue, permutation: Sequence[int]) -> None:
        super().__init__([input], permutation=Ints.of(permutation))

    def infer(self) -> Spec:
        shape, dtype = spec_of(self.input)
        order = self.permutation.data
        require(
            sorted(order) == list(range(len(shape))),
            f"{list(order)} is no permutation of {len(shape)} axes",
        )
        return Spec(tuple(shape[axis] for axis in order), dtype)


@irdl_op_definition
class SliceOp(GraphOp, MovesData):
    """Takes `sizes` elements along each axis, from `starts`, in `steps` that may be negative."""

    name = "tflgpu.slice"

    input = operand_def()
    starts = prop_def(Ints)
    sizes = prop_def(Ints)
    steps = prop_def(Ints)

    def __init__(
        self,
        input: SSAValue,
        starts: Sequence[int],
        sizes: Sequence[int],
        steps: Sequence[int] | None = None,
    ) -> None:
        steps = [1] * len(starts) if steps is None else steps
        super().__init__(
            [input], starts=Ints.of(starts), sizes=Ints.of(sizes), steps=Ints.of(steps)
        )

    def infer(self) -> Spec:
        shape, dtype = spec_of(self.input)
        starts = _per_axis("starts", self.starts, shape)
        sizes = _per_axis("sizes", self.sizes, shape)
        steps = _per_axis("steps", self.steps, shape)
        for axis, n in enumerate(shape):
            last = starts[axis] + (sizes[axis] - 1) * steps[axis]
            require(steps[axis], f"the step on axis {axis} is zero")
            require(
                0 <= starts[axis] < n and 0 <= last < n,
                f"elements {starts[axis]} to {last} are outside axis {axis}, of size {n}",
            )
        return Spec(sizes, dtype)


@irdl_op_definition
class TileOp(GraphOp, MovesData, IdleIfTypeIsKept):
    """Repeats the whole input `multiples[i]` times along axis `i`."""

    name = "tflgpu.tile"

    input = operand_def()
    multiples = prop_def(Ints)

    def __init__(self, input: SSAValue, multiples: Sequence[int]) -> None:
        super().__init__([input], multiples=Ints.of(multiples))

    def infer(self) -> Spec:
        shape, dtype = spec_of(self.input)
        multiples = _per_axis("multiples", self.multiples, shape)
        return Spec(tuple(n * m for n, m in zip(shape, multiples, strict=True)), dtype)


@irdl_op_definition
class PadOp(GraphOp, MovesData, IdleIfTypeIsKept):
    """Widens each axis. `mode` is `constant` (with `fill`), `reflect` or `symmetric`.

    The fill of a quantised tensor is a real value, so 0 means its zero point.
    """

    name = "tflgpu.pad"

    input = operand_def()
    before = prop_def(Ints)
    after = prop_def(Ints)
    mode = prop_def(Word, default_value=Word("constant"))
    fill = prop_def(Real, default_value=Real.of(0))

    def __init__(
        self,
        input: SSAValue,
        before: Sequence[int],
        after: Sequence[int],
        *,
        mode: str = "constant",
        fill: float = 0.0,
    ) -> None:
        super().__init__(
            [input],
            before=Ints.of(before),
            after=Ints.of(after),
            mode=Word(mode),
            fill=Real.of(fill),
        )

    def infer(self) -> Spec:
        shape, dtype = spec_of(self.input)
        mode = self.mode.data
        require(mode in ("constant", "reflect", "symmetric"), f"unknown mode '{mode}'")
        require(
            dtype.kind == "f"
            or (quantized_type_of(self.input) and not math.isnan(self.fill.value))
            or (self.fill.value.is_integer() and abs(self.fill.value) < 2**24),
            f"fill {self.fill.data} is no exact {dtype} value",
        )
        before = _per_axis("before", self.before, shape)
        after = _per_axis("after", self.after, shape)
        for n, *amounts in zip(shape, before, after, strict=True):
            require(min(amounts) >= 0, "padding must not be negative")
            require(
                mode == "constant" or max(amounts) <= n - (mode == "reflect"),
                f"can't mirror {max(amounts)} elements of an axis of size {n}",
            )
        return Spec(tuple(map(sum, zip(shape, before, after, strict=True))), dtype)

    def access(self, index: int) -> Access:
        keeps_pixels = bhwc_of(self.input)[:3] == bhwc_of(self.result)[:3]
        appends = keeps_pixels and self.mode.data == "constant" and not any(self.before.data)
        return self.access_by_pixel(0, same_channel=True) if appends else Access()


@irdl_op_definition
class ConcatOp(GraphOp, MovesData, Rescales, IdleIfTypeIsKept):
    """Joins the inputs along `axis`. Quantised ones may differ in their scales."""

    name = "tflgpu.concat"

    inputs = var_operand_def()
    axis = prop_def(Int)

    def __init__(self, inputs: Sequence[SSAValue], axis: int) -> None:
        super().__init__([inputs], axis=Int(int(axis)))

    def infer(self) -> Spec:
        require(self.inputs, "needs at least one input")
        shapes = [shape_of(value) for value in self.inputs]
        axis = self.axis.data
        head = shapes[0][:axis]
        tail = shapes[0][axis + 1 :]
        for shape in shapes:
            check_axis(axis, shape)
            require(
                (shape[:axis], shape[axis + 1 :]) == (head, tail),
                f"can't join shapes {list(shapes[0])} and {list(shape)} along axis {axis}",
            )
        total = sum(shape[axis] for shape in shapes)
        return Spec((*head, total, *tail), common_dtype(*self.inputs))

    def reads(self, operand: SSAValue) -> Reads:
        return Reads(spec_of(operand).size)


@irdl_op_definition
class GatherOp(GraphOp, MovesData):
    """Replaces `axis` by the entries that `indices` name. One out of range gives zeros.

    The first `batch_dims` axes of both operands pair up.
    """

    name = "tflgpu.gather"

    input = operand_def()
    indices = operand_def()
    axis = prop_def(Int)
    batch_dims = prop_def(Int, default_value=Int(0))

    def __init__(self, input: SSAValue, indices: SSAValue, axis: int, batch_dims: int = 0) -> None:
        super().__init__([input, indices], axis=Int(int(axis)), batch_dims=Int(int(batch_dims)))

    def infer(self) -> Spec:
        shape, dtype = spec_of(self.input)
        indices = shape_of(self.indices)
        axis = self.axis.data
        batch = self.batch_dims.data
        check_axis(axis, shape)
        common_dtype(self.indices, kinds="iu")
        require(
            0 <= batch <= axis and shape[:batch] == indices[:batch],
            f"shapes {list(shape)} and {list(indices)} don't share {batch} axes before axis {axis}",
        )
        return Spec((*shape[:axis], *indices[batch:], *shape[axis + 1 :]), dtype)


@irdl_op_definition
class ZeroExtendedAddOp(GraphOp):
    """Adds `narrow`, which has fewer channels, as if zeros followed them. Nothing broadcasts."""

    name = "tflgpu.zero_extended_add"

    wide = operand_def()
    narrow = operand_def()

    def __init__(self, wide: SSAValue, narrow: SSAValue) -> None:
        super().__init__([wide, narrow])

    def infer(self) -> Spec:
        wide = shape_of(self.wide)
        narrow = shape_of(self.narrow)
        require(
            wide and narrow and wide[:-1] == narrow[:-1] and wide[-1] >= narrow[-1],
            f"{list(narrow)} must be {list(wide)} with no more channels",
        )
        return Spec(wide, common_dtype(self.wide, self.narrow, kinds="fiu"))

    @property
    def flops(self) -> int:
        return spec_of(self.result).size

    def aligned_operands(self) -> list[SSAValue]:
        return [self.wide]

    def access(self, index: int) -> Access:
        return self.access_by_pixel(index, same_channel=True)
