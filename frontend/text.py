"""Reads MLIR text. Every op gets its place in the file, and every error shows its line."""

import io
import re

from xdsl.context import Context
from xdsl.dialects.builtin import (
    Builtin,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.dialects.func import Func
from xdsl.ir import AttributeInvT, Operation, SSAValue, TypeAttribute
from xdsl.parser import Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind, StringLiteral

from ..dialects import OPENCL, TFLGPU
from ..dialects.interface import MAX_OPS
from ..dialects.verification import verify_module
from ..errors import CompileError

_SHOWN_COLUMNS = 160
_LONGEST_MESSAGE = 400
_TENSOR_TYPE = re.compile(r"tensor<\w+>")


def make_context() -> Context:
    """A context with every dialect that a tflgpu module may hold."""
    context = Context()
    for dialect in (Builtin, Func, TFLGPU, OPENCL):
        context.load_dialect(dialect)
    return context


def parse_mlir(data: bytes, name: str) -> ModuleOp:
    """Parse and verify UTF-8 text, or raise `CompileError`. `name` is the file's, for errors."""
    source = Input(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read(), name)
    try:
        module = _LocatingParser(source).parse_file()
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
    head, tail = "..." * (first > start), "..." * (last < end)
    return f"{message}\n{head}{text}{tail}\n{' ' * (len(head) + position - first)}^"


class _Lexer(MLIRLexer):
    # xDSL's pattern, made possessive: theirs takes exponential time on an unclosed string.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')


class _LocatingParser(Parser):
    def __init__(self, source: Input[str]) -> None:
        super().__init__(make_context(), "")
        self._resume_from(ParserState(_Lexer(source)))
        self._source = source
        self._filename = StringAttr(source.name)
        self._line, self._line_start, self._counted_to = 1, 0, 0
        self._op_count = 0
        self._tensor_types: dict[str, TypeAttribute | None] = {}

    def parse_file(self) -> ModuleOp:
        if self._current_token.kind is MLIRTokenKind.EOF:
            self.raise_error("the file holds no ops", 0)
        try:
            return self.parse_module()
        except (ParseError, MemoryError):
            raise
        except RecursionError:
            self.raise_error("the nesting is too deep")
        except Exception as error:  # xDSL lets all kinds escape for malformed text.
            self.raise_error(str(error) or "malformed text")

    def _here(self) -> FileLineColLoc:
        # Counting from the last op keeps parsing linear.
        text, since = self._source.content, self._counted_to
        if newlines := text.count("\n", since, self.pos):
            self._line += newlines
            self._line_start = text.rfind("\n", since, self.pos) + 1
        self._counted_to = self.pos
        column = self.pos - self._line_start + 1
        return FileLineColLoc(self._filename, IntAttr(self._line), IntAttr(column))

    def parse_operation(self) -> Operation:
        self._op_count += 1
        if self._op_count > MAX_OPS:
            self.raise_error(f"the module is above the limit of {MAX_OPS:,} ops")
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
            self.raise_error(f"{operand.span.text} is used before its definition", operand.span)
        return super().resolve_operand(operand, type)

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
