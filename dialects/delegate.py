"""How a model's operators are split between a delegate and LiteRT's CPU.

Subgraphs, operators and tensors go by their indices in the .tflite file. Each part is a function
or a program beside these ops, whose ports carry the indices of its tensors.
"""

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, prop_def
from xdsl.printer import Printer

from .attributes import Bytes, Int, Ints, Text
from .base import KeywordOp
from .constant import ElidingPrinter

_NONE = Ints(())


@irdl_op_definition
class ModelOp(KeywordOp):
    """A .tflite file that waits for `partition`. `ranks` cuts `sizes` into chosen input shapes."""

    name = "delegate.model"

    ranks = prop_def(Ints, default_value=_NONE)
    sizes = prop_def(Ints, default_value=_NONE)
    file = prop_def(Bytes)

    @classmethod
    def of(cls, file: bytes | memoryview, input_shapes: Sequence[Sequence[int]] | None) -> Self:
        shapes = input_shapes or ()
        ranks = Ints.of(map(len, shapes))
        sizes = Ints.of(size for shape in shapes for size in shape)
        return cls.create(properties={"ranks": ranks, "sizes": sizes, "file": Bytes(file)})

    @property
    def input_shapes(self) -> list[tuple[int, ...]] | None:
        sizes = iter(self.sizes.data)
        return [tuple(next(sizes, 0) for _ in range(rank)) for rank in self.ranks.data] or None

    def print_keywords(self, printer: Printer) -> None:
        if isinstance(printer, ElidingPrinter):
            printer.print_string(" file elided")
        else:
            super().print_keywords(printer)


@irdl_op_definition
class SubgraphOp(KeywordOp):
    """One that the parts lie in or call. A delegate knows its model by these counts and sums."""

    name = "delegate.subgraph"

    index = prop_def(Int)
    operators = prop_def(Int)
    tensors = prop_def(Int)
    checksum = prop_def(Int)


@irdl_op_definition
class PartOp(KeywordOp):
    """Operators that LiteRT hands over as one node, and the `signature` that computes them.

    LiteRT may count `unwritten` tensors among the node's outputs. They are constants that only
    other parts read, which have their own copies.
    """

    name = "delegate.part"

    signature = prop_def(Text)
    subgraph = prop_def(Int)
    operators = prop_def(Ints)
    unwritten = prop_def(Ints, default_value=_NONE)


@irdl_op_definition
class CpuOp(KeywordOp):
    """An operator that stays on the CPU. `tensor` is the name of its result."""

    name = "delegate.cpu"

    subgraph = prop_def(Int)
    operator = prop_def(Int)
    code = prop_def(Text)
    tensor = prop_def(Text)
    reason = prop_def(Text)


DELEGATE = Dialect("delegate", [ModelOp, SubgraphOp, PartOp, CpuOp])
