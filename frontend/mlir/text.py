"""Reads MLIR text. Every op gets its place in the file, and every error shows its line."""

import difflib
import io
import re
from itertools import islice
from typing import Any, NoReturn

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    Builtin,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
    UnregisteredOp,
)
from xdsl.dialects.func import Func
from xdsl.ir import AttributeInvT, Dialect, Operation, SSAValue, TypeAttribute
from xdsl.parser import AttrParser, Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind, StringLiteral

from ... import plugins
from ...dialects import DELEGATE, OPENCL, TFLGPU
from ...dialects.attributes import Bytes
from ...dialects.interface import MAX_OPS
from ...dialects.resources import resources, set_resources
from ...dialects.verification import verify_module
from ...errors import CompileError
from .companions import Companions
from .kernel_files import restore_kernels
from .locations import LocationParser

_SHOWN_COLUMNS = 160
_LONGEST_MESSAGE = 400
_TOO_LONG = f"the module is above the limit of {MAX_OPS:,} ops"
_TENSOR_TYPE = re.compile(r"tensor<\w+>")
_OWN_DIALECTS = {dialect.name: dialect for dialect in (Builtin, Func, TFLGPU, OPENCL, DELEGATE)}
# Comments and strings match too, so that nothing in them is counted.
_OP_START = re.compile(
    r"""(?P<op> %[\w$.:-]++ \s*+ = \s*+ (?=["a-z]) | ^[ \t]*+ (?="?\w++\.[\w.]++"?+ \s*+ [^=,}]) )
    | //.*+ | "(?:[^"\\\n]++|\\.)*+"
    """,
    re.VERBOSE | re.MULTILINE,
)


def _arith() -> Dialect:
    from .tensor_arith import ARITH

    return ARITH


def make_context(allow_unregistered: bool = False) -> Context:
    """A context with every dialect of tflgpu, xDSL and the plugins. Most load at first use."""
    context = Context(allow_unregistered)
    for dialect in _OWN_DIALECTS.values():
        context.load_dialect(dialect)
    others = get_all_dialects() | {"arith": _arith}
    for name, load in (others | plugins.factories("all_dialects", _OWN_DIALECTS)).items():
        if name not in _OWN_DIALECTS:
            context.register_dialect(name, load)
    return context


def parse_mlir(
    data: bytes, name: str, allow_unregistered: bool = False, companions: Companions | None = None
) -> ModuleOp:
    """Parse and verify UTF-8 text, or raise `CompileError`. `name` is the file's.

    Unless they are given, its `companions` are read from beside that file.
    """
    source = Input(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read(), name)
    companions = companions or Companions(data, name)
    try:
        with companions.weights.active():
            module = _LocatingParser(make_context(allow_unregistered), source).parse_file()
        restore_kernels(module, companions.kernels)
        verify_module(module)
    except ParseError as error:
        problem = error.msg if error.msg.isprintable() else repr(error.msg)[1:-1]
        message = f"{error.span.get_location()}: error: {problem[:_LONGEST_MESSAGE]}"
        raise CompileError(_with_source_line(message, source)) from None
    except CompileError as error:
        raise CompileError(_with_source_line(str(error), source)) from None
    return module


def _with_source_line(message: str, source: Input[str]) -> str:
    """Add the line that a `file:line:col:` message points at, cut short if it is long."""
    place = re.match(rf"{re.escape(source.name)}:(\d+):(\d+): ", message)
    if not place:
        return message
    start = 0
    for _ in range(min(int(place[1]) - 1, source.content.count("\n"))):
        start = source.get_end_of_line(start) + 1
    end = source.get_end_of_line(start)
    position = min(start + int(place[2]) - 1, end)
    first = max(start, position - _SHOWN_COLUMNS // 2)
    last = min(end, first + _SHOWN_COLUMNS)
    text = "".join(c if c.isprintable() else " " for c in source.content[first:last]).rstrip()
    head = "..." if first > start else ""
    tail = "..." if last < end else ""
    return f"{message}\n{head}{text}{tail}\n{' ' * (len(head) + position - first)}^"


class _Lexer(MLIRLexer):
    # xDSL's pattern, made possessive: theirs takes exponential time on an unclosed string.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')


def _closest(name: str, known: list[str]) -> str | None:
    """Compared after the dot, since the ops of a dialect are all alike before it."""
    dialect, _, stem = name.partition(".") if "." in name else (TFLGPU.name, "", name)
    dialects = {each.partition(".")[0] for each in known}
    for near in difflib.get_close_matches(dialect, dialects, n=1):
        stems = [each.removeprefix(f"{near}.") for each in known if each.startswith(f"{near}.")]
        for close in difflib.get_close_matches(stem, stems, n=1):
            return f"{near}.{close}"
    return None


class _HexElement(Parser._TensorLiteralElement):  # pyright: ignore[reportPrivateUsage]
    """In `dense<0xFF800000>` the digits are a float's bits, which xDSL takes for an integer."""

    def to_type(self, parser: AttrParser, type: AnyDenseElement) -> Any:
        if isinstance(type, AnyFloat):
            bits = self.to_int(parser).to_bytes(type.compile_time_size, "little")
            return next(iter(type.iter_unpack(bits)))
        return super().to_type(parser, type)


class _LocatingParser(LocationParser):
    def __init__(self, context: Context, source: Input[str]) -> None:
        super().__init__(context, "")
        self._resume_from(ParserState(_Lexer(source)))
        self._source = source
        self._filename = StringAttr(source.name)
        self._line = 1
        self._line_start = 0
        self._counted_to = 0
        self._op_count = 0
        self._early_uses: dict[str, UnresolvedOperand] = {}
        self._tensor_types: dict[str, TypeAttribute | None] = {}
        self._blobs: dict[str, Bytes] = {}

    def parse_file(self) -> ModuleOp:
        if self._current_token.kind is MLIRTokenKind.EOF:
            self.raise_error("the file holds no ops", 0)
        self._refuse_long_text()
        try:
            module = self.parse_module()
            set_resources(module, resources(module) | self._blobs)
            return module
        except ParseError:
            if self.pos >= len(self._source.content) and self.forward_ssa_references:
                self._refuse_early_use(self._early_uses[next(iter(self.forward_ssa_references))])
            raise
        except (MemoryError, plugins.PluginError):
            raise
        except RecursionError:
            self.raise_error("the nesting is too deep")
        except Exception as error:  # xDSL lets all kinds escape for malformed text.
            self.raise_error(str(error) or "malformed text")

    def _refuse_long_text(self) -> None:
        """Parsing up to the limit takes a minute, and finding where most ops start a moment."""
        text = self._source.content
        if text.count("=") + text.count("\n") > MAX_OPS:
            starts = (match.start() for match in _OP_START.finditer(text) if match.lastgroup)
            if position := next(islice(starts, MAX_OPS, None), None):
                self.raise_error(_TOO_LONG, position)

    def _here(self) -> FileLineColLoc:
        # Counting from the last op keeps parsing linear.
        text = self._source.content
        since = self._counted_to
        if newlines := text.count("\n", since, self.pos):
            self._line += newlines
            self._line_start = text.rfind("\n", since, self.pos) + 1
        self._counted_to = self.pos
        column = self.pos - self._line_start + 1
        return FileLineColLoc(self._filename, IntAttr(self._line), IntAttr(column))

    def parse_operation(self) -> Operation:
        self._op_count += 1
        if self._op_count > MAX_OPS:
            self.raise_error(_TOO_LONG)
        here = self._here()
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = here
        elif isinstance(op.location, NameLoc) and isinstance(op.location.location, NoneAttr):
            op.location = NameLoc(op.location.desc, here)
        return op

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        if operand.operand_name not in self.ssa_values:
            # Other dialects have branches and graph regions, where a use may come first.
            if self._parser_state.dialect_stack[-1] in (TFLGPU.name, OPENCL.name):
                self._refuse_early_use(operand)
            self._early_uses[operand.operand_name] = operand
        return super().resolve_operand(operand, type)

    def _refuse_early_use(self, operand: UnresolvedOperand) -> NoReturn:
        self.raise_error(f"{operand.span.text} is used before its definition", operand.span)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        found = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        dialect = name.partition(".")[0]
        is_known = dialect in self.ctx.registered_dialect_names
        # An op that one of our own dialects lacks is a slip, whatever else is allowed.
        is_slip = dialect in (TFLGPU.name, OPENCL.name)
        start = max(self._source.content.rfind(name, 0, self.pos), 0)
        if found and not issubclass(found, UnregisteredOp):
            return found
        if found and not is_slip:
            if self._source.content[start - 1 : start] == '"':
                return found
            problem = f'{name} is not registered, so it needs the generic syntax: "{name}"(...)'
            self.raise_error(f"Operation {problem}", start)
        for near in difflib.get_close_matches(dialect, list(self.ctx.registered_dialect_names)):
            self.ctx.get_optional_dialect(near)
        names = [op.name for each in self.ctx.loaded_dialects for op in each.operations]
        if close := _closest(name, names):
            hint = f"; did you mean '{close}'?"
        else:
            hint = "" if is_known else "; gpu-opt --allow-unregistered-dialect would keep it"
        self.raise_error(f"Operation {name} is not registered{hint}", start)

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        # xDSL would declare it in a table that all modules of the process share.
        return self.expect(
            self.parse_optional_identifier_or_str_literal, "expected a resource's name"
        )

    def _parse_resource(self, dialect_name: str, interface: OpAsmDialectInterface) -> None:
        name = self._parse_dialect_resource_handle(dialect_name, interface)
        self.parse_punctuation(":")
        self._blobs[name] = Bytes(Bytes.parse_bare(self))

    def _parse_tensor_literal_element(self) -> "Parser._TensorLiteralElement":
        element = super()._parse_tensor_literal_element()
        is_hex = element.span.text.startswith("0x")
        return _HexElement(False, element.value, element.span) if is_hex else element

    def parse_optional_type(self) -> TypeAttribute | None:
        # Types are most of the text, and few of them differ.
        if not (match := _TENSOR_TYPE.match(self._source.content, self.pos)):
            return super().parse_optional_type()
        if match[0] in self._tensor_types:
            self._resume_from(match.end())
        else:
            self._tensor_types[match[0]] = super().parse_optional_type()
        return self._tensor_types[match[0]]

    def parse_optional_str_literal(self) -> str | None:
        # xDSL's version copies weights five times, and refuses the non-ASCII names that it prints.
        kinds = (MLIRTokenKind.STRING_LIT, MLIRTokenKind.BYTES_LIT)
        if not (token := self._parse_optional_token_in(kinds)):
            return None
        text = self._source.content[token.span.start + 1 : token.span.end - 1]
        if "\\" not in text:
            return text
        return StringLiteral.from_span(token.span).bytes_contents.decode(errors="replace")
