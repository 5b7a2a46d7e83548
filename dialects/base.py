"""What all ops share: one assembly format, shape inference and short, located errors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NoReturn, Self, cast

from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, FusedLoc, NameLoc, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..errors import CompileError, TflgpuError
from .attributes import BareAttr
from .tensors import Spec, require, spec_of, tensor_type


def _locations(location: Attribute) -> Iterator[Attribute]:
    yield location
    if isinstance(location, NameLoc):
        yield from _locations(location.location)
    elif isinstance(location, FusedLoc) and isa(location.locations, ArrayAttr[Attribute]):
        for part in location.locations:
            yield from _locations(part)


def tensor_name(op: Operation) -> str | None:
    """The model's own name for the op's result."""
    names = (part.desc.data for part in _locations(op.location) if isinstance(part, NameLoc))
    return next(names, None)


def diagnostic(op: Operation, message: str, severity: str = "error") -> str:
    """`file:line:col: error: 'op' message`, with as much of the place as the op knows."""
    places = (part for part in _locations(op.location) if isinstance(part, FileLineColLoc))
    place = next(places, None)
    prefix = f"{place.filename.data}:{place.line.data}:{place.column.data}: " if place else ""
    name = tensor_name(op)
    return f"{prefix}{severity}: '{op.name}' {message}" + (f" (tensor {name!r})" if name else "")


@cache
def _keywords(op_type: type[IRDLOperation]) -> dict[str, tuple[type[BareAttr[Any]], Any]]:
    """The class and the default of each property."""
    return {
        name: (cast(Any, next(iter(prop.constr.get_bases() or ()))), prop.default_value)
        for name, prop in op_type.get_irdl_definition().properties.items()
    }


class KeywordOp(IRDLOperation, ABC):
    """Prints as `name %a, %b keyword value ... : (types) -> type`, leaving out defaults."""

    def print_keywords(self, printer: Printer) -> None:
        for name, (_, default) in _keywords(type(self)).items():
            value = self.properties.get(name, default)
            if value != default:
                printer.print_string(f" {name} {cast(BareAttr[Any], value).bare()}")

    @classmethod
    def parse_keywords(cls, parser: Parser) -> dict[str, Attribute]:
        keywords, properties = _keywords(cls), dict[str, Attribute]()
        while (start := parser.pos, name := parser.parse_optional_identifier())[1]:
            if name not in keywords or name in properties:
                expected = ", ".join(k for k in keywords if k not in properties) or "no keyword"
                parser.raise_error(f"'{cls.name}' takes {expected} here, not '{name}'", start)
            attribute = keywords[name][0]
            properties[name] = attribute(attribute.parse_bare(parser))
        return properties

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_ssa_value)
        self.print_keywords(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        properties = cls.parse_keywords(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        return cls.create(
            operands=parser.resolve_operands(names or [], signature.inputs.data, start),
            result_types=signature.outputs.data,
            properties=properties,
            attributes=attributes,
        )

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        # xDSL would print the whole module here, weights and all.
        if isinstance(underlying_error, VerifyException):
            raise CompileError(diagnostic(self, str(underlying_error))) from None
        if not isinstance(underlying_error, TflgpuError):
            underlying_error.add_note(diagnostic(self, message))
        raise underlying_error


_PLACEHOLDER = tensor_type(())


class GraphOp(KeywordOp, ABC):
    """A pure op with one result. Constructors infer its type, or raise `VerifyException`."""

    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(
        self,
        operands: Sequence[SSAValue | Sequence[SSAValue] | None],
        declared: Attribute = _PLACEHOLDER,
        **properties: Attribute,
    ) -> None:
        """`declared` is the result type, for the ops whose operands don't determine it."""
        super().__init__(operands=operands, result_types=[declared], properties=properties)
        try:
            Rewriter.replace_value_with_new_type(self.result, tensor_type(*self.infer()))
        except VerifyException:
            self.drop_all_references()
            raise

    @abstractmethod
    def infer(self) -> Spec:
        """Check the operands and properties, and return what the result must be."""

    def verify_(self) -> None:
        for value in (*self.operands, self.result):
            spec_of(value).check_limits()
        if (expected := self.infer()) != spec_of(self.result):
            raise VerifyException(
                f"result must be {tensor_type(*expected)}, not {self.result.type}"
            )


def common_dtype(*values: SSAValue | None, kinds: str = "fiub") -> Any:
    """The element type that all the values share, which must be of one of NumPy's `kinds`."""
    first, *others = (spec_of(value).dtype for value in values if value is not None)
    for other in others:
        require(other == first, f"operands mix element types {first} and {other}")
    require(first.kind in kinds, f"does not take {first} operands")
    return first
