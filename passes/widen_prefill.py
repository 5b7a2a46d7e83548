"""Makes a language model's prefill take many chunks of a prompt in one call.

The proof that this leaves the caches as the chunks in turn would has three parts:

1. Every op but attention treats each token alike, and apart from the others.
2. Each cache gets a token's row at that token's position, and nothing else.
3. Every mask shows its token's position and hides the later ones. Only at those do the caches of
   the wide call differ from those that a chunk would have seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from .. import dialects as d
from ..dialects.attributes import Ints
from ..dialects.interface import input_ports, set_ports
from ..dialects.signatures import entry_functions, usual_name
from ..dialects.tensors import Array, dtype_of, shape_of, spec_of, tensor_type
from ..errors import CompileError
from ..reference import evaluate
from .remarks import remark
from .rewriting import is_open
from .row_axes import row_axis

_TOKEN_AXES = {
    "tokens": 1,
    "embeddings": 1,
    "per_layer_embeddings": 1,
    "input_pos": -1,
    "mask": -2,
    "local_mask": -2,
}
"""Of the inputs that have a row for each token."""
_MASKS = ("mask", "local_mask")
_PARAMETERS = "param_tensor"
"""It starts with the call's first position."""
_HIDDEN = -1e4
"""The mildest value with which converters hide a key. A softmax gives that key a weight of 0."""


class CannotWidenError(CompileError):
    """The proof fails at `op`. The function is as it was."""

    def __init__(self, op: Operation, reason: str) -> None:
        super().__init__(d.diagnostic(op, reason))
        self.op = op
        self.reason = reason


def _require(condition: object, op: Operation, reason: str) -> None:
    if not condition:
        raise CannotWidenError(op, reason)


def _needed_for_state(function: FuncOp) -> list[Operation]:
    """The ops that remain without the outputs, in order."""
    needed: list[Operation] = []
    used: set[SSAValue] = set()
    for op in reversed(function.body.block.ops):
        may_go = is_open(op) or isinstance(op, d.ReadStateOp | ReturnOp)
        if not may_go or used.intersection(op.results):
            needed.append(op)
            used.update(op.operands)
    return needed[::-1]


def _evaluated(
    ops: Sequence[Operation], inputs: Mapping[SSAValue, Array], value: SSAValue
) -> Array:
    arrays = dict(inputs)
    for op in ops:
        results = evaluate(op, [arrays[operand] for operand in op.operands])
        arrays.update(zip(op.results, results, strict=True))
    return arrays[value]


def _counting_from(first: int, value: SSAValue) -> Array:
    spec = spec_of(value)
    return np.arange(first, first + spec.size, dtype=spec.dtype).reshape(spec.shape)


def _mask_of_own_positions(mask: SSAValue, column: Array) -> Array:
    shape, dtype = spec_of(mask)
    is_own: Array = np.arange(shape[-1]) == column
    values = is_own if dtype.kind == "b" else np.where(is_own, 0, -np.inf)
    return np.broadcast_to(values.astype(dtype), shape)


def _keeps_places(ops: Sequence[Operation], values: set[SSAValue]) -> bool:
    """Whether each element of these values bears only on the same place of the ops' results."""
    reached = set(values)
    for op in ops:
        if reached.intersection(op.operands):
            if not isinstance(op, d.ElementwiseOp | d.BroadcastOp):
                return False
            reached.update(op.results)
    return True


class _Proof:
    """Sorts a function's values by how they depend on the tokens, or raises `CannotWidenError`."""

    def __init__(self, function: FuncOp, chunks: int) -> None:
        names = (usual_name(port.signature_name or port.name) for port in input_ports(function))
        self._names: dict[SSAValue, str] = dict(zip(function.args, names, strict=True))
        positions = [value for value, name in self._names.items() if name == "input_pos"]
        _require(len(positions) == 1 and shape_of(positions[0]), function, "has no 'input_pos'")
        self._positions = positions[0]
        self._length = shape_of(self._positions)[-1]
        _require(self._length > 1, function, "takes one token, so no axis shows as the tokens'")

        self.ops = _needed_for_state(function)
        self.token_axes: dict[SSAValue, int] = {}
        """Of the values that have a row for each token."""
        self._position_axes: dict[SSAValue, int] = {}
        """Of the updated caches, and what is made from them position by position."""
        self._of_whole_call: set[SSAValue] = set()
        """Such as the first position. They may only say where a cache is written."""
        self._causal: set[SSAValue] = set()
        for value, name in self._names.items():
            self._add_input(function, value, name)
        for op in self.ops:
            self._add(op)

        capacities = {shape_of(value)[axis] for value, axis in self._position_axes.items()}
        _require(capacities, function, "updates no cache: run carry-state and optimize first")
        capacities |= {shape_of(value)[-1] for value in self._names if self._is_mask(value)}
        _require(len(capacities) == 1, function, "has caches or masks of different lengths")
        tokens = chunks * self._length
        _require(tokens <= min(capacities), function, f"has no room for {tokens} tokens")

    def _is_mask(self, value: SSAValue) -> bool:
        return self._names.get(value) in _MASKS

    def _add_input(self, function: FuncOp, value: SSAValue, name: str) -> None:
        if name == _PARAMETERS:
            self._of_whole_call.add(value)
            return
        shape = shape_of(value)
        axis = _TOKEN_AXES.get(name, len(shape))
        has_rows = -len(shape) <= axis < len(shape) and shape[axis] == self._length
        _require(has_rows, function, f"takes {name!r}, which is not known to have a row a token")
        self.token_axes[value] = axis % len(shape)

    def _add(self, op: Operation) -> None:
        if isinstance(op, d.ReadStateOp):
            return
        if isinstance(op, d.WriteStateOp):
            update = op.value.owner
            is_update = isinstance(update, d.UpdateSliceOp) and update.input is op.old
            _require(is_update, op, "changes a state that is no cache")
            return
        _require(is_open(op) and len(op.results) == 1, op, "is not known to keep tokens apart")
        assert isinstance(op, d.GraphOp)
        if isinstance(op, d.UpdateSliceOp) and isinstance(op.input.owner, d.ReadStateOp):
            self._add_update(op)
        elif any(isinstance(value.owner, d.ReadStateOp) for value in op.operands):
            raise CannotWidenError(op, "reads a state as the call before left it")
        elif isinstance(op, d.AttentionOp):
            self._add_attention(op)
        else:
            self._add_plain(op)

    def _add_plain(self, op: d.GraphOp) -> None:
        has_tokens = any(value in self.token_axes for value in op.operands)
        has_positions = any(value in self._position_axes for value in op.operands)
        is_of_call = any(value in self._of_whole_call for value in op.operands)
        _require(has_tokens + has_positions + is_of_call <= 1, op, "mixes tokens")
        if is_of_call:
            self._of_whole_call.add(op.result)
        elif has_tokens or has_positions:
            axes = self.token_axes if has_tokens else self._position_axes
            axis = row_axis(op, axes)
            if axis is not None:
                axes[op.result] = axis
            else:
                # A slice of the wide call's rows finds the first chunk's at the same places.
                _require(has_tokens and isinstance(op, d.SliceOp), op, "mixes tokens")
                self._of_whole_call.add(op.result)

    def _add_update(self, op: d.UpdateSliceOp) -> None:
        users = (use.operation for use in op.result.uses)
        is_kept = any(isinstance(user, d.WriteStateOp) and user.old is op.input for user in users)
        _require(is_kept, op, "is not kept for the next call")
        _require(op.update in self.token_axes, op, "does not write a row for each token")
        axis = self.token_axes[op.update]
        _require(self._starts_at_first_position(op, axis), op, "writes off the tokens' positions")
        self._position_axes[op.result] = axis

    def _starts_at_first_position(self, op: d.UpdateSliceOp, axis: int) -> bool:
        """Starts that are only moved are constants or copies, which two calls tell apart."""
        ops, inputs = self._computation(op.starts)
        only_moves = all(
            isinstance(each, d.MovesData | d.ConstantOp) and not isinstance(each, d.GatherOp)
            for each in ops
        )
        are_known = all(self._names.get(value) in ("input_pos", _PARAMETERS) for value in inputs)
        if not (only_moves and are_known and op.starts in self._of_whole_call):
            return False
        for first in 1, 2:
            # Only the first element of each input holds the first position, and none holds 0.
            arrays = {value: _counting_from(first, value) for value in inputs}
            expected = [first if i == axis else 0 for i in range(len(shape_of(op.input)))]
            if _evaluated(ops, arrays, op.starts).tolist() != expected:
                return False
        return True

    def _add_attention(self, op: d.AttentionOp) -> None:
        for cache, axes in (op.key, op.key_axes.data), (op.value, op.value_axes.data):
            is_cache = self._position_axes.get(cache) == axes.index("t")
            _require(is_cache, op, "attends to something other than an updated cache")
        _require(self.token_axes.get(op.query) == 1, op, "does not have a query for each token")
        _require(self._is_causal(op), op, "may see the positions after a token's own")
        self.token_axes[op.result] = 1

    def _is_causal(self, op: d.AttentionOp) -> bool:
        mask = op.mask
        if mask is None or op.visible is not None or self.token_axes.get(mask) != 2:
            return False
        if shape_of(mask)[-1] != op.key_shape.time or op.fill.value > _HIDDEN:
            return False
        if mask not in self._causal and self._hides_later_positions(mask):
            self._causal.add(mask)
        return mask in self._causal

    def _hides_later_positions(self, mask: SSAValue) -> bool:
        """Each row depends on its own position alone, so this computes every row that can be."""
        if self._is_mask(mask):
            return True
        ops, inputs = self._computation(mask)
        given = {value for value in inputs if self._is_mask(value)}
        if inputs - given - {self._positions} or not _keeps_places(ops, given):
            return False
        capacity = shape_of(mask)[-1]
        last = capacity - self._length
        for first in [*range(0, last, self._length), last]:
            positions = _counting_from(first, self._positions)
            column = positions.reshape(-1, 1)
            # A given mask may show earlier keys too, which has no bearing on the later ones.
            arrays = {value: _mask_of_own_positions(value, column) for value in given}
            rows = _evaluated(ops, arrays | {self._positions: positions}, mask)
            if rows.dtype.kind == "b":
                rows = np.where(rows, 0, _HIDDEN)
            keys = np.arange(capacity)
            # A row that hid its own position as well might weigh all hidden keys alike.
            shows_own = (rows[..., keys == column] >= 0).all()
            if not (shows_own and (rows[..., keys > column] <= _HIDDEN).all()):
                return False
        return True

    def _computation(self, value: SSAValue) -> tuple[list[Operation], set[SSAValue]]:
        """The ops that make a value, in order, and the inputs and states that they start from."""
        ops: list[Operation] = []
        wanted = {value}
        for op in reversed(self.ops):
            if isinstance(op, d.GraphOp) and op.result in wanted:
                ops.append(op)
                wanted.remove(op.result)
                wanted.update(op.operands)
        return ops[::-1], wanted


def widen_prefill(function: FuncOp, chunks: int) -> None:
    """Raises `CannotWidenError`, before any change, unless the wider call is proved equal."""
    proof = _Proof(function, chunks)
    returned = function.get_return_op()
    assert returned is not None
    returned.operands = []
    needed = {*proof.ops, returned}
    for op in list(reversed(function.body.block.ops)):
        if op not in needed:
            Rewriter.erase_op(op)
    for value, axis in proof.token_axes.items():
        shape = list(shape_of(value))
        shape[axis] *= chunks
        if isinstance(value.owner, d.SliceOp):
            value.owner.sizes = Ints.of(shape)
        Rewriter.replace_value_with_new_type(value, tensor_type(shape, dtype_of(value)))
    function.update_function_type()
    set_ports(function, input_ports(function), [])


@dataclass(frozen=True)
class WidenPrefillPass(ModulePass):
    """Make a language model's prefill take `chunks` times as many tokens, and only fill its caches.

    Run it after `carry-state` and `optimize`. The inputs are those of a
    [language model](language-forms.md): consecutive positions within the caches, and masks that
    show a token's own and hide later ones. The caches then end as after that many calls in turn.
    Where that can't be proved, as for a ring or a recurrence, it declines with a remark.
    """

    name = "widen-prefill"

    chunks: int = 2
    """How many of its calls one call replaces."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.chunks < 1:
            raise CompileError(f"widen-prefill needs chunks of at least 1, not {self.chunks}")
        for function in entry_functions(op):
            try:
                widen_prefill(function, self.chunks)
            except CannotWidenError as error:
                remark(error.op, f"{error.reason}, so the prefill is not widened")
