"""What all ops share: one assembly format, shape inference and short, located errors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar, NoReturn, Self, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    NameLoc,
    TensorType,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, result_def, traits_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..errors import CompileError, TflgpuError
from .attributes import BareAttr
from .layout import bhwc_of
from .quantized_type import QuantizedType
from .tensors import Element, Spec, quantized_type_of, require, spec_of, tensor_type
from .traits import (
    EVERYWHERE,
    IN_PLACE,
    Access,
    Anchor,
    Constant,
    KeepsScale,
    Reads,
    Rescales,
    TakesQuantized,
)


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


def name_of(op: Operation) -> str:
    """As the text spells it, also for an op that no dialect defines."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def diagnostic(op: Operation, message: str, severity: str = "error") -> str:
    """`file:line:col: error: 'op' message`, with as much of the place as the op knows."""
    places = (part for part in _locations(op.location) if isinstance(part, FileLineColLoc))
    place = next(places, None)
    prefix = f"{place.filename.data}:{place.line.data}:{place.column.data}: " if place else ""
    name = tensor_name(op)
    return f"{prefix}{severity}: '{name_of(op)}' {message}" + (
        f" (tensor {name!r})" if name else ""
    )


@cache
def _keywords(op_type: type[IRDLOperation]) -> dict[str, tuple[type[BareAttr[Any]], Any]]:
    """The class and the default of each property."""
    return {
        name: (cast(Any, next(iter(prop.constr.get_bases() or ()))), prop.default_value)
        for name, prop in op_type.get_irdl_definition().properties.items()
    }


class LocatedOp(IRDLOperation, ABC):
    """Its errors are one line, with its place in the file."""

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        # xDSL would print the whole module here, weights and all.
        if isinstance(underlying_error, VerifyException):
            raise CompileError(diagnostic(self, str(underlying_error))) from None
        if not isinstance(underlying_error, TflgpuError):
            underlying_error.add_note(diagnostic(self, message))
        raise underlying_error


class KeywordOp(LocatedOp, ABC):
    """Prints as `name %a, %b keyword value ... : (types) -> type`, leaving out defaults."""

    def print_keywords(self, printer: Printer) -> None:
        for name, (_, default) in _keywords(type(self)).items():
            value = self.properties.get(name, default)
            if value != default:
                printer.print_string(f" {name} {cast(BareAttr[Any], value).bare()}")

    @classmethod
    def parse_keywords(cls, parser: Parser) -> dict[str, Attribute]:
        keywords = _keywords(cls)
        properties = dict[str, Attribute]()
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


_PLACEHOLDER = tensor_type(())


class GraphOp(KeywordOp, ABC):
    """A pure op on tensors. Constructors infer the result's type, or raise `VerifyException`.

    Its other base classes, from `traits`, say what kind of op it is.
    """

    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(
        self,
        operands: Sequence[SSAValue | Sequence[SSAValue] | None],
        declared: Attribute = _PLACEHOLDER,
        **properties: Attribute,
    ) -> None:
        """`declared` is the result type, for the ops whose operands don't determine it.

        A quantised result starts with the type of the first quantised operand: see `giving`.
        """
        super().__init__(
            operands=operands, result_types=self._result_types(declared), properties=properties
        )
        try:
            for result, spec in zip(self.results, self.infer_all(), strict=True):
                Rewriter.replace_value_with_new_type(result, tensor_type(*spec))
            if element := self._first_quantized_type(declared):
                self.giving(element)
        except VerifyException:
            self.drop_all_references()
            raise

    def _first_quantized_type(self, declared: Attribute) -> QuantizedType | None:
        inherited = self.operand_types if isinstance(self, KeepsScale | Rescales) else ()
        return next(filter(None, map(quantized_type_of, (declared, *inherited))), None)

    def giving(self, element: Element) -> Self:
        """The op itself, once its first result has this element type."""
        result_type = tensor_type(spec_of(self.result).shape, element)
        Rewriter.replace_value_with_new_type(self.result, result_type)
        return self

    def _result_types(self, declared: Attribute) -> list[Attribute | list[Attribute]]:
        return [declared]

    @abstractmethod
    def infer(self) -> Spec:
        """Check the operands and properties, and return what the result must be."""

    def infer_all(self) -> list[Spec]:
        return [self.infer()]

    def verify_(self) -> None:
        for value in (*self.operands, *self.results):
            spec_of(value).check_limits()
        expected = self.infer_all()
        require(len(expected) == len(self.results), f"must have {len(expected)} results")
        if is_quantized(self):
            self._verify_quantized()
            if isinstance(self, Rescales):
                expected = [Spec(expected[0].shape, spec_of(self.result).dtype)]
        for result, spec in zip(self.results, expected, strict=True):
            if spec != spec_of(result):
                raise VerifyException(f"result must be {tensor_type(*spec)}, not {result.type}")

    def _verify_quantized(self) -> None:
        if isinstance(self, Constant):
            return
        if not isinstance(self, TakesQuantized):
            raise VerifyException("does not take quantised tensors")
        for value in (*self.operands, *self.results):
            element = quantized_type_of(value)
            require(
                not (element and element.data.bits > 16 and isinstance(self, Rescales)),
                "takes quantised tensors of at most 16 bits",
            )
            if element and value not in self.quantized_weights():
                require(
                    element.data.axis is None and element.data.bits >= 8,
                    "takes a scale for each channel, or fewer than 8 bits, only in weights",
                )
        operands = [found for found in map(quantized_type_of, self.operands) if found]
        if isinstance(self, Rescales):
            require(operands and quantized_type_of(self.result), "mixes quantised and plain types")
        elif isinstance(self, KeepsScale):
            types = {*operands, quantized_type_of(self.result)}
            require(operands and len(types) == 1, "must keep its operands' quantised type")
        self.check_quantized()

    def quantized_weights(self) -> list[SSAValue]:
        """The operands that may have a scale for each channel, or fewer than 8 bits."""
        return []

    @property
    def flops(self) -> int:
        """Its arithmetic. An anchor does at least one step for each element that it takes in."""
        return spec_of(self.operands[0]).size if isinstance(self, Anchor) else 0

    def reads(self, operand: SSAValue) -> Reads | None:
        """None if the operand must be in memory, and so can't fuse into this op."""
        return Reads(spec_of(operand if isinstance(self, Anchor) else self.result).size)

    def shares_loops_with(self, other: GraphOp) -> bool:
        """Whether this anchor's kernel can compute another beside it, for one store."""
        return False

    def absorbs(self, producer: GraphOp) -> bool:
        """Whether this anchor's kernel can compute an operand that is an anchor too."""
        return False

    def aligned_operands(self) -> list[SSAValue]:
        """Those that it reads only at the very place of its result."""
        return []

    def access(self, index: int) -> Access:
        """Where it reads an operand. Only ops that can tell may share a block with the producer."""
        return Access()

    def access_by_pixel(self, index: int, same_channel: bool | None = None) -> Access:
        """For an op that reads its own place along each axis whose size it keeps."""
        source = bhwc_of(self.operands[index])
        result = bhwc_of(self.result)
        y, x = (IN_PLACE if source[i] == result[i] else EVERYWHERE for i in (1, 2))
        keeps_channels = source.channels == result.channels
        same_channel = keeps_channels if same_channel is None else same_channel
        return Access(y, x, same_channel, source.batch == result.batch)


class MultiResultOp(GraphOp, Anchor, ABC):
    """An op with `RESULTS` results, of which `result` is the first. One kernel writes them all."""

    RESULTS: ClassVar[int] = 2

    result = result_def(TensorType)
    other_results = var_result_def(TensorType)

    def _result_types(self, declared: Attribute) -> list[Attribute | list[Attribute]]:
        return [declared, [declared] * (self.RESULTS - 1)]

    @abstractmethod
    def infer_all(self) -> list[Spec]: ...

    def infer(self) -> Spec:
        return self.infer_all()[0]


def is_quantized(op: Operation) -> bool:
    return any(map(quantized_type_of, (*op.operand_types, *op.result_types)))


def common_dtype(*values: SSAValue | None, kinds: str = "fiub") -> Any:
    """The element type that all the values share, which must be of one of NumPy's `kinds`.

    Quantised values pass for floats.
    """
    given = [value for value in values if value is not None]
    if any(map(quantized_type_of, given)):
        require(all(map(quantized_type_of, given)), "operands mix quantised and plain types")
        require("f" in kinds, "does not take quantised operands here")
        kinds = "iu"
    first, *others = (spec_of(value).dtype for value in given)
    for other in others:
        require(other == first, f"operands mix element types {first} and {other}")
    require(first.kind in kinds, f"does not take {first} operands")
    return first
