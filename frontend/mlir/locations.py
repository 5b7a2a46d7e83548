"""The locations that MLIR prints and xDSL does not read."""

import re
from functools import cached_property

from xdsl.dialects.builtin import FileLineColLoc, LocationAttr
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

_DEFINITION = re.compile(r"^[ \t]*(#[\w$.]+)[ \t]*=[ \t]*(?=loc\b)", re.MULTILINE)


class LocationParser(Parser):
    """Takes an alias ahead of its definition, as `mlir-opt` writes them, and ranges."""

    @cached_property
    def _definitions(self) -> dict[str, int | LocationAttr]:
        """Where each alias is defined in the text; once that has been read, its location."""
        return {match[1]: match.end() for match in _DEFINITION.finditer(self.lexer.input.content)}

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            if token.text not in self._definitions:
                self.raise_error(f"the location {token.text} is not defined", token.span)
            location = self._definitions[token.text]
            if isinstance(location, int):
                self._resume_from(location)
                location = self.expect(self.parse_optional_location, "expected a location")
                self._definitions[token.text] = location
            self._resume_from(token.span.end)
            return location
        location = super()._parse_location()
        if isinstance(location, FileLineColLoc) and self.parse_optional_keyword("to"):
            # `to 7:3` or `to :3`. Messages show only where an op starts.
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return location
