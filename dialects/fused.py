"""The group of ops that one kernel computes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, region_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from .base import GraphOp, KeywordOp
from .tensors import require


@irdl_op_definition
class YieldOp(KeywordOp):
    """Ends a `tflgpu.fused` region with its result."""

    name = "tflgpu.yield"

    value = operand_def()

    traits = traits_def(IsTerminator(), Pure())

    def __init__(self, value: SSAValue) -> None:
        super().__init__(operands=[value])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.value)
        printer.print_string(" : ")
        printer.print_attribute(self.value.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        return cls(parser.resolve_operand(value, parser.parse_type()))

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), FusedOp), "belongs at the end of a tflgpu.fused")


@irdl_op_definition
class FusedOp(KeywordOp):
    """Graph ops that run as one kernel. The region uses outer values directly.

    A block holds only such groups, its stages, which pass their results on in local memory.
    """

    name = "tflgpu.fused"

    result = result_def()
    body = region_def("single_block")

    traits = traits_def(Pure())

    def __init__(self, ops: Sequence[GraphOp | FusedOp]) -> None:
        """Take detached ops in order; the last gives the result."""
        result = ops[-1].result
        body = Region(Block([*ops, YieldOp(result)]))
        super().__init__(result_types=[result.type], regions=[body])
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
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region()
        parser.parse_punctuation(":")
        return cls.create(
            result_types=[parser.parse_type()],
            regions=[body],
            attributes=attributes.data if attributes else {},
        )

    def verify_(self) -> None:
        ops, end = self.stages or self.ops, self.body.block.last_op
        require(not self.body.block.args, "its region takes no arguments")
        require(
            ops and isinstance(end, YieldOp) and len(ops) + 1 == len(self.body.ops),
            "holds graph ops, or else stages, and then a tflgpu.yield",
        )
        require(not any(stage.stages for stage in self.stages), "a stage can't hold stages")
        require(
            end and end.operands[0] is ops[-1].result and ops[-1].result.type == self.result.type,
            "must yield its last op's result, and have that type",
        )


def members(op: Operation) -> list[GraphOp]:
    """The graph ops in a group, or a lone op as a group of one."""
    if isinstance(op, FusedOp):
        return op.ops
    return [op] if isinstance(op, GraphOp) else []


def outer_operands(op: Operation) -> list[SSAValue]:
    """The values that an op, or anything in its group, reads from outside, each once."""
    inside = members(op) or [op]
    defined = {result for member in op.walk() for result in member.results}
    return list(dict.fromkeys(v for m in inside for v in m.operands if v not in defined))
