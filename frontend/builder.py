"""Appends graph ops to a block, folding those whose operands are all constant."""

import math
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects.builtin import NameLoc, NoneAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from .. import dialects as d
from ..dialects import dtype_of, shape_of
from ..dialects.attributes import Bytes
from ..dialects.control import nested_ops
from ..dialects.empty import EmptyOp
from ..dialects.tensors import Array, Element
from ..reference import evaluate
from .importing.empty import filling, is_empty
from .tflite.model import Unsupported

_SMALL_CONSTANT = 4096
"""Folding may make a constant this long, even from shorter ones."""
_NEVER_FOLDED = (d.Constant, d.Windowed, d.ConvolutionOp, d.TransposeConv2DOp)
"""No shape depends on a window op, whose padding alone can outgrow memory."""


@lru_cache(maxsize=1)  # Each name is asked for several times in a row.
def _location(name: str) -> NameLoc:
    return NameLoc(StringAttr(name), NoneAttr())


def _constant_op(array: Array, quantized: d.QuantizedType | None = None) -> d.ConstantOp | EmptyOp:
    """A view of the file stays one."""
    if not array.size:
        return EmptyOp(array.shape, array.dtype)
    types = [d.tensor_type(array.shape, quantized or array.dtype)]
    value = Bytes.of(array)
    return d.ConstantOp.create(result_types=types, properties={"value": value})


class Builder:
    def __init__(self) -> None:
        self.block = self.outermost = Block()
        self.location = _location("")
        self.result_type: d.QuantizedType | None = None
        """What an op gives, if it computes on quantised operands."""
        self._shared: dict[Hashable, SSAValue | None] = {}

    def name_results(self, name: str) -> None:
        """Give the ops that follow this tensor name."""
        self.location = _location(name)

    def append(self, op: Operation) -> None:
        """Constants and state go ahead of any loop or branch, so that all may share them."""
        if not isinstance(op, EmptyOp) and any(map(is_empty, (*op.operands, *op.results))):
            raise Unsupported("it is not supported on an empty tensor")
        op.location = self.location
        (self.outermost if isinstance(op, d.Constant | d.ReadStateOp) else self.block).add_op(op)

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        """Append to the block of a loop or a branch."""
        outer = self.block
        location = self.location
        self.block = block
        try:
            yield
        finally:
            self.block = outer
            self.location = location

    def add(self, op: d.GraphOp) -> SSAValue:
        if any(map(is_empty, (op.result, *op.operands))):
            return self._without_elements(op)
        if d.is_quantized(op):
            self._finish_quantized(op)
        # Packed weights don't count, since folding would unpack them.
        known = [x.owner.array for x in op.operands if isinstance(x.owner, d.ConstantOp)]
        budget = max(_SMALL_CONSTANT, sum(array.size for array in known))
        if (
            len(known) == len(op.operands)
            and not isinstance(op, _NEVER_FOLDED)
            and math.prod(shape_of(op.result)) <= budget
        ):
            # A storage cast changes no byte, so a view of the file can stay one.
            arrays = known if isinstance(op, d.StorageCastOp) else evaluate(op, known)
            folded = _constant_op(np.asarray(arrays[0]), d.quantized_type_of(op.result))
            op.erase()
            self.append(folded)
            return folded.result
        self.append(op)
        return op.result

    def _finish_quantized(self, op: d.GraphOp) -> None:
        if isinstance(op, d.Rescales) and self.result_type:
            op.giving(self.result_type)
        try:
            op.verify_()
        except VerifyException:
            op.erase()
            raise

    def _without_elements(self, op: d.GraphOp) -> SSAValue:
        shape = shape_of(op.result)
        dtype = dtype_of(op.result)
        try:
            fill = np.empty(shape, dtype) if is_empty(op.result) else filling(op)
        finally:
            op.erase()
        return self.broadcast(fill if isinstance(fill, SSAValue) else self.constant(fill), shape)

    def constant(
        self, value: ArrayLike, dtype: Element | None = None, name: str | None = None
    ) -> SSAValue:
        """For a quantised type, `value` holds the stored integers."""
        if isinstance(dtype, d.QuantizedType):
            op = _constant_op(np.asarray(value, dtype.data.dtype), dtype)
        else:
            op = _constant_op(np.asarray(value, dtype))
        self.append(op)
        if name is not None:
            op.location = _location(name)
        return op.result

    def shared(
        self, key: Hashable, name: str, make: Callable[[], d.GraphOp | None]
    ) -> SSAValue | None:
        """The result of the op that `make` gives, if any. It is made once for each key."""
        if key not in self._shared:
            if (op := make()) is not None:
                self.append(op)
                op.location = _location(name)
            self._shared[key] = None if op is None else op.result
        return self._shared[key]

    def like(self, value: ArrayLike, other: SSAValue) -> SSAValue:
        """A constant of the other value's element type."""
        if quantized := d.quantized_type_of(other):
            return self.constant(np.vectorize(quantized.data.nearest)(value), quantized)
        return self.constant(np.asarray(value).astype(dtype_of(other)))

    def remove_dead_ops(self) -> None:
        for op in reversed(list(nested_ops(self.block))):
            is_pure = op.results or op.regions
            if op.parent and is_pure and not any(result.first_use for result in op.results):
                op.parent.erase_op(op)

    # The rest make no op where it would change nothing.

    def cast(self, x: SSAValue, dtype: DTypeLike) -> SSAValue:
        return x if dtype_of(x) == dtype else self.add(d.CastOp(x, dtype))

    def requantize(self, x: SSAValue, element: Element) -> SSAValue:
        is_same = x.type == d.tensor_type(shape_of(x), element)
        return x if is_same else self.add(d.RequantizeOp(x, element))

    def storage_cast(self, x: SSAValue, element: Element) -> SSAValue:
        if isinstance(x.owner, d.StorageCastOp):
            x = x.owner.input
        is_same = x.type == d.tensor_type(shape_of(x), element)
        return x if is_same else self.add(d.StorageCastOp(x, element))

    def reshape(self, x: SSAValue, shape: Sequence[int]) -> SSAValue:
        return x if shape_of(x) == tuple(shape) else self.add(d.ReshapeOp(x, shape))

    def broadcast(self, x: SSAValue, shape: Sequence[int]) -> SSAValue:
        return x if shape_of(x) == tuple(shape) else self.add(d.BroadcastOp(x, shape))

    def transpose(self, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        unchanged = list(permutation) == list(range(len(shape_of(x))))
        return x if unchanged else self.add(d.TransposeOp(x, permutation))

    def concat(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        parts = [part for part in parts if not is_empty(part)] or parts
        return parts[0] if len(parts) == 1 else self.add(d.ConcatOp(parts, axis))

    def pad(self, x: SSAValue, before: Sequence[int], after: Sequence[int]) -> SSAValue:
        return self.add(d.PadOp(x, before, after)) if any(before) or any(after) else x

    def slice(self, x: SSAValue, ranges: Sequence[range]) -> SSAValue:
        """The elements at `ranges[axis]` along each axis."""
        if list(ranges) == [range(n) for n in shape_of(x)]:
            return x
        starts = [r.start for r in ranges]
        sizes = [len(r) for r in ranges]
        if 0 in sizes:
            return self.constant(np.empty(sizes, dtype_of(x)))
        return self.add(d.SliceOp(x, starts, sizes, [r.step if len(r) > 1 else 1 for r in ranges]))

    def slice_axis(self, x: SSAValue, axis: int, taken: range) -> SSAValue:
        return self.slice(x, [taken if i == axis else range(n) for i, n in enumerate(shape_of(x))])
