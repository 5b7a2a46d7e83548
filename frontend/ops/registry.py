"""The table from a TFLite operator to its translator."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias, TypeVar

from ...dialects.tensors import require
from ..builder import Builder
from ..importing.refused_ops import why_refused
from ..importing.scope import Value
from ..node import Node
from ..tflite.model import RESOURCE, Operator, Unsupported

Translate: TypeAlias = Callable[[Node, Builder], Value | list[Value]]
F = TypeVar("F", bound=Translate)

COMPOSITE = "STABLEHLO_COMPOSITE"
"""The importer inlines this op's subgraph, so it has no translator."""


class Kind(Enum):
    """What an op does with quantised data."""

    COMPUTES = auto()
    """Its result is rounded to the output's grid."""
    CHOOSES = auto()
    """It picks among its inputs' elements, which need no rounding if all share that grid."""
    COPIES = auto()
    """It moves the stored integers, whatever the output's grid makes of them."""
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
