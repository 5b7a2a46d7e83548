"""The `arith` ops that MLIR defines on tensors too, but xDSL on scalars alone."""

from __future__ import annotations

from abc import ABC
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, TensorType, i1, i64
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.hints import isa

from ...dialects.tensors import require

_SCALAR_OPS = {op.name: op for op in arith.Arith.operations}


def _flags_like(type_: Attribute) -> Attribute:
    return TensorType(i1, type_.get_shape()) if isa(type_, TensorType) else i1


class _TensorOp(IRDLOperation, ABC):
    result = result_def()

    traits = traits_def(Pure())

    @classmethod
    def create(cls, *, result_types: Sequence[Attribute] = (), **parts: Any) -> Self:
        """On scalars this makes xDSL's op, which is the one that xDSL's passes know."""
        if any(isinstance(type_, TensorType) for type_ in result_types):
            return super().create(result_types=result_types, **parts)
        return cast(Self, _SCALAR_OPS[cls.name].create(result_types=result_types, **parts))

    def print_operands(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)

    def print_types(self, printer: Printer, first: SSAValue, separator: str | None = None) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(first.type)
        if separator:
            printer.print_string(separator)
            printer.print_attribute(self.result.type)

    @classmethod
    def parse_types(cls, parser: Parser) -> tuple[Mapping[str, Attribute], Attribute]:
        """The attributes, and the first type."""
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return attributes, parser.parse_type()


class _Comparison(_TensorOp, ABC):
    PREDICATES: ClassVar[Sequence[str]]

    lhs = operand_def()
    rhs = operand_def()
    predicate = prop_def(IntegerAttr)
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    def verify_(self) -> None:
        require(self.predicate.value.data in range(len(self.PREDICATES)), "has no such predicate")
        require(self.lhs.type == self.rhs.type, "compares operands of two types")
        require(self.result.type == _flags_like(self.lhs.type), "gives i1 of its operands' shape")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.PREDICATES[self.predicate.value.data]},")
        self.print_operands(printer)
        if self.fastmath and self.fastmath.data:
            printer.print_string(" fastmath")
            self.fastmath.print_parameter(printer)
        self.print_types(printer, self.lhs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        word = parser.parse_identifier()
        if word not in cls.PREDICATES:
            parser.raise_error(f"expected one of {', '.join(cls.PREDICATES)}", start)
        properties: dict[str, Attribute] = {
            "predicate": IntegerAttr(cls.PREDICATES.index(word), i64)
        }
        parser.parse_punctuation(",")
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        if parser.parse_optional_keyword("fastmath"):
            flags = arith.FastMathFlagsAttr.parse_parameter(parser)
            properties["fastmath"] = arith.FastMathFlagsAttr(flags)
        attributes, type_ = cls.parse_types(parser)
        return cls.create(
            operands=parser.resolve_operands(names, [type_, type_], start),
            result_types=[_flags_like(type_)],
            properties=properties,
            attributes=attributes,
        )


@irdl_op_definition
class CmpfOp(_Comparison):
    name = "arith.cmpf"
    PREDICATES: ClassVar = arith.CMPF_COMPARISON_OPERATIONS


@irdl_op_definition
class CmpiOp(_Comparison):
    name = "arith.cmpi"
    PREDICATES: ClassVar = arith.CMPI_COMPARISON_OPERATIONS


@irdl_op_definition
class SelectOp(_TensorOp):
    name = "arith.select"

    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()

    def verify_(self) -> None:
        type_ = self.result.type
        require(self.if_true.type == self.if_false.type == type_, "chooses between two types")
        require(self.condition.type in (i1, _flags_like(type_)), "needs i1 of its result's shape")

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        if isinstance(self.condition.type, IntegerType):
            self.print_types(printer, self.result)
        else:
            self.print_types(printer, self.condition, ", ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        attributes, first = cls.parse_types(parser)
        has_two = parser.parse_optional_punctuation(",")
        condition, type_ = (first, parser.parse_type()) if has_two else (i1, first)
        operands = parser.resolve_operands(names, [condition, type_, type_], start)
        return cls.create(operands=operands, result_types=[type_], attributes=attributes)


class _Cast(_TensorOp, ABC):
    input = operand_def()

    def verify_(self) -> None:
        require(_flags_like(self.input.type) == _flags_like(self.result.type), "changes the shape")

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        self.print_types(printer, self.input, " to ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_unresolved_operand()
        attributes, type_ = cls.parse_types(parser)
        parser.parse_keyword("to")
        operands = [parser.resolve_operand(name, type_)]
        return cls.create(
            operands=operands, result_types=[parser.parse_type()], attributes=attributes
        )


_CASTS = [
    irdl_op_definition(type(name, (_Cast,), {"name": f"arith.{name}"}))
    for name in ("extsi", "extui", "trunci", "fptosi", "fptoui", "sitofp", "uitofp")
]

ARITH = Dialect(
    "arith",
    list((_SCALAR_OPS | {op.name: op for op in (CmpfOp, CmpiOp, SelectOp, *_CASTS)}).values()),
    list(arith.Arith.attributes),
    list(arith.Arith._interfaces),  # pyright: ignore[reportPrivateUsage]
)
