"""The table from a TFLite operator to its translator."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias, TypeVar

from xdsl.utils.exceptions import VerifyException

from ...dialects.tensors import require
from ..builder import Builder
from ..importing.quantization import quantized_type
from ..importing.refused_ops import why_refused
from ..importing.scope import Value
from ..node import Node
from ..tflite.model import RESOURCE, Operator, Unsupported

Translate: TypeAlias = Callable[[Node, Builder], Value | list[Value]]
F = TypeVar("F", bound=Translate)

_NARROW = {"INT8", "UINT8", "INT16"}

COMPOSITE = "STABLEHLO_COMPOSITE"
"""The importer inlines this op's subgraph, so it has no translator."""


class Kind(Enum):
    """What an op does with quantised data."""

    COMPUTES = auto()
    """It works in floats, and its result is rounded to the output's grid."""
    RESCALES = auto()
    """It is one op on quantised types, or else as `COMPUTES` where that op can't take them."""
    COPIES = auto()
    """It works on the stored integers, whatever the output's grid makes of them."""
    PASSES = auto()
    """It hands on whole tensors as they are stored, or handles of variables."""


@dataclass(frozen=True)
class Translator:
    translate: Translate
    """Its docstring is the op's row in docs/ops.md."""
    kind: Kind
    most_inputs: int | None
    takes_complex: bool
    has_effect: bool = False
    """Whether it may assign variables, and so needs no outputs."""

    def check_operands(self, node: Node) -> None:
        require(node.outputs or self.has_effect, "has no outputs")
        count = len(node.positions)
        require(
            self.most_inputs is None or count <= self.most_inputs,
            f"has {count} inputs, but takes at most {self.most_inputs}",
        )
        tensors = [*map(node.tensor, filter(node.has, node.positions)), *node.outputs]
        if not self.takes_complex and any(tensor.type == "COMPLEX64" for tensor in tensors):
            raise Unsupported("it is not supported on COMPLEX64 tensors")
        is_passed = self.kind is Kind.PASSES
        require(is_passed or all(t.type != RESOURCE for t in tensors), "can't take a resource")

    def apply(self, node: Node, graph: Builder) -> Value | list[Value]:
        if self._keeps_integers(node):
            node.is_integer = True
            node.copies = self.kind is Kind.COPIES
            try:
                result = node.outputs[0]
                graph.result_type = quantized_type(result) if result.is_quantized else None
                return self.translate(node, graph)
            except VerifyException:
                pass  # LiteRT has no kernel for these types, or the op is invalid in floats too.
            finally:
                node.is_integer = False
                graph.result_type = None
        return self.translate(node, graph)

    def _keeps_integers(self, node: Node) -> bool:
        if self.kind not in (Kind.RESCALES, Kind.COPIES):
            return False
        given = list(filter(node.has, node.positions))
        if not any(node.tensor(position).is_quantized for position in given):
            return False
        if any(
            0 in node.shape(position) for position in given if node.tensor(position).is_quantized
        ):
            return False
        result = node.outputs[0]
        if self.kind is Kind.COPIES:
            return result.type in {node.tensor(position).type for position in given} & _NARROW
        return result.is_quantized or result.type == "BOOL"


TRANSLATORS: dict[tuple[str, bool], Translator] = {}
"""By the op's name, and whether it is a custom op."""


def translates(
    *names: str,
    inputs: int | None,
    kind: Kind = Kind.COMPUTES,
    custom: bool = False,
    takes_complex: bool = False,
    has_effect: bool = False,
) -> Callable[[F], F]:
    """`inputs` is the most that the op may have, or None for any number."""

    def register(function: F) -> F:
        for name in names:
            TRANSLATORS[name, custom] = Translator(
                function, kind, inputs, takes_complex, has_effect
            )
        return function

    return register


def find_translator(operator: Operator) -> Translator:
    if translator := TRANSLATORS.get((operator.name, operator.is_custom)):
        return translator
    if operator.is_custom:
        is_flex = operator.name.startswith("Flex")
        raise Unsupported("it needs TensorFlow's runtime" if is_flex else "unknown custom op")
    raise Unsupported(why_refused(operator.name))
