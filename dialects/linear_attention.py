"""Attention that keeps a matrix for each head in place of a cache."""

import math

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from .base import MultiResultOp, common_dtype
from .tensors import Spec, require, shape_of, spec_of
from .traits import Accumulates, Reads, UpdatesInPlace

_TYPICAL_READERS = 8
"""It lets data movement fuse into the reads of what a head's columns share, and no arithmetic."""


@irdl_op_definition
class GatedDeltaOp(MultiResultOp, UpdatesInPlace, Accumulates):
    """The gated delta rule. It gives an output for each token, and the state after the last.

    For each token the state `S` is multiplied by `exp(gate)`, then gains the outer product of `key`
    and `beta * (value - key @ S)`, and the output is `query @ S`. The state is [batch, heads, key
    size, value size], and the others are [batch, heads, time, size], with a size of 1 for `beta`
    and `gate`. Queries and keys may have fewer heads: neighbouring heads then share one.
    """

    name = "tflgpu.gated_delta"

    query = operand_def()
    key = operand_def()
    value = operand_def()
    beta = operand_def()
    gate = operand_def()
    state = operand_def()

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands)

    def infer_all(self) -> list[Spec]:
        common_dtype(*self.operands, kinds="f")
        require(all(len(shape_of(x)) == 4 for x in self.operands), "its operands must have rank 4")
        batch, heads, time, value_size = shape_of(self.value)
        _, key_heads, _, key_size = shape_of(self.key)
        require(heads % key_heads == 0, f"{heads} heads can't share {key_heads} heads of keys")
        for role, operand, wanted in (
            ("query", self.query, (batch, key_heads, time, key_size)),
            ("key", self.key, (batch, key_heads, time, key_size)),
            ("beta", self.beta, (batch, heads, time, 1)),
            ("gate", self.gate, (batch, heads, time, 1)),
            ("state", self.state, (batch, heads, key_size, value_size)),
        ):
            found = list(shape_of(operand))
            require(found == list(wanted), f"{role} must have shape {list(wanted)}, not {found}")
        return [spec_of(self.value), spec_of(self.state)]

    @property
    def flops(self) -> int:
        return 7 * shape_of(self.value)[2] * math.prod(shape_of(self.state))

    def updated(self) -> dict[int, int]:
        return {1: 5}

    @property
    def places(self) -> None:
        return None

    def reads(self, operand: SSAValue) -> Reads | None:
        if operand is self.state:
            return None
        return Reads(spec_of(operand).size * (1 if operand is self.value else _TYPICAL_READERS))
