"""The group of ops that one kernel computes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from .base import GraphOp, LocatedOp
from .tensors import require
from .traits import UpdatesInPlace


@irdl_op_definition
class YieldOp(LocatedOp):
    """Ends a `tflgpu.fused` region with its results."""

    name = "tflgpu.yield"

    values = var_operand_def()

    traits = traits_def(IsTerminator(), Pure())

    assembly_format = "$values attr-dict `:` type($values)"

    def __init__(self, value: SSAValue, *others: SSAValue) -> None:
        super().__init__(operands=[[value, *others]])

    @property
    def value(self) -> SSAValue:
        return self.values[0]

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), FusedOp), "belongs at the end of a tflgpu.fused")


@irdl_op_definition
class FusedOp(LocatedOp):
    """Graph ops that run as one kernel. The region uses outer values directly.

    A block holds only such groups, its stages, which pass their results on in local memory.
    """

    name = "tflgpu.fused"

    result = result_def()
    other_results = var_result_def()
    body = region_def("single_block")

    traits = traits_def(Pure())

    def __init__(self, ops: Sequence[GraphOp | FusedOp]) -> None:
        """Take detached ops in order; the last gives the results."""
        first, *others = ops[-1].result_types
        body = Region(Block([*ops, YieldOp(*ops[-1].results)]))
        super().__init__(result_types=[first, others], regions=[body])
        self.location = ops[-1].location

    @property
    def ops(self) -> list[GraphOp]:
        """The graph ops inside, those of all stages included."""
        return [op for op in self.body.walk() if isinstance(op, GraphOp)]

    @property
    def stages(self) -> list[FusedOp]:
        return [op for op in self.body.ops if isinstance(op, FusedOp)]

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region()
        parser.parse_punctuation(":")
        return cls.create(
            result_types=parser.parse_comma_separated_list(
                parser.Delimiter.NONE, parser.parse_type
            ),
            regions=[body],
            attributes=attributes.data if attributes else {},
        )

    def verify_(self) -> None:
        ops = self.stages or self.ops
        end = self.body.block.last_op
        require(not self.body.block.args, "its region takes no arguments")
        require(
            ops and isinstance(end, YieldOp) and len(ops) + 1 == len(self.body.ops),
            "holds graph ops, or else stages, and then a tflgpu.yield",
        )
        require(not any(stage.stages for stage in self.stages), "a stage can't hold stages")
        require(
            end
            and tuple(end.operands) == tuple(ops[-1].results)
            and ops[-1].result_types == self.result_types,
            "must yield its last op's result, and have that type",
        )


def members(op: Operation) -> list[GraphOp]:
    """The graph ops in a group, or a lone op as a group of one."""
    if isinstance(op, FusedOp):
        return op.ops
    return [op] if isinstance(op, GraphOp) else []


def outer_operands(op: Operation) -> list[SSAValue]:
    """The values that an op, or anything in its group, reads from outside, each once."""
    if not op.regions:
        return list(dict.fromkeys(op.operands))
    inside = list(op.walk())
    blocks = {member.parent for member in inside[1:]}
    used = (value for member in inside for value in member.operands)
    return list(dict.fromkeys(value for value in used if _block_of(value) not in blocks))


def _block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def updated_operands(op: Operation) -> dict[SSAValue, SSAValue]:
    """For each result that a group or a lone op updates in place, the value that it replaces."""
    last = members(op)[-1] if isinstance(op, FusedOp) else op
    pairs = last.updated().items() if isinstance(last, UpdatesInPlace) else ()
    return {op.results[result]: last.operands[operand] for result, operand in pairs}
