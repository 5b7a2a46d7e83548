"""The table from a graph op to the function that writes it, and what that function builds with."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ... import dialects as d
from ...dialects.model_file import ModelFile
from ..builder import Builder
from ..schema.packing import Fields
from ..tflite.model import Grid, Unsupported
from .operator import OperatorOp

Input: TypeAlias = SSAValue | Sequence[int] | int | None
"""Integers become a constant of int32. None leaves out an optional input."""


class Writer(Builder):
    """Gathers what replaces one op: operators, and graph ops that are written in their turn."""

    def __init__(self, op: Operation, file: ModelFile) -> None:
        super().__init__()
        self.op = op
        self.file = file
        self.location = op.location

    def operator(
        self,
        code: str,
        inputs: Sequence[Input],
        result_types: Sequence[Attribute],
        options: Fields | None = None,
        subgraphs: dict[str, Block] | None = None,
    ) -> OperatorOp:
        values = [
            x if x is None or isinstance(x, SSAValue) else self.constant(x, np.int32)
            for x in inputs
        ]
        self.append(op := OperatorOp(code, values, result_types, options, subgraphs))
        return op

    def builtin(
        self,
        code: str,
        *inputs: Input,
        shape: Sequence[int] | None = None,
        **options: Any,
    ) -> SSAValue:
        """An operator with options named as in the schema. It gives what the op being written does.

        `shape` is for a result that is yet to be cut or reshaped.
        """
        like = self.op.results[0]
        type_ = like.type if shape is None else d.tensor_type(shape, d.element_of(like))
        return self.operator(code, inputs, [type_], options).results[0]

    def custom(
        self,
        name: str,
        *inputs: Input,
        options: bytes = b"",
        result_types: Sequence[Attribute] | None = None,
    ) -> Sequence[SSAValue]:
        op = self.operator(name, inputs, result_types or self.op.result_types)
        op.custom_options = options
        return op.results

    def on_grid(self, x: SSAValue, grid: Grid | None) -> SSAValue:
        """The same integers, in a tensor that has this quantisation."""
        op = self.operator("RESHAPE", [x], [x.type])
        op.grid = grid
        return op.results[0]

    def replace(self, results: Sequence[SSAValue]) -> None:
        """Put all that was gathered in the op's place."""
        for old, new in zip(self.op.results, results, strict=True):
            old.replace_all_uses_with(new)
        Rewriter.inline_block(self.block, InsertPoint.before(self.op))
        Rewriter.erase_op(self.op)

    def inline(self, block: Block, values: Mapping[SSAValue, SSAValue]) -> list[SSAValue]:
        """Copy a block's ops, with `values` for those that they read. Gives what it hands on."""
        *ops, end = block.ops
        copies = dict(values)
        for op in ops:
            self.block.add_op(op.clone(copies))
        return [copies.get(value, value) for value in end.operands]

    def subgraph(
        self,
        like: Sequence[SSAValue],
        build: Callable[[Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Block:
        """`build` gets arguments of the types of `like`. Of outer values it may read constants."""
        block = Block(arg_types=[value.type for value in like])
        with self.inside(block):
            block.add_op(ReturnOp(*build(block.args)))
        return block


Write: TypeAlias = Callable[[Any, Writer], SSAValue | Sequence[SSAValue]]
F = TypeVar("F", bound=Write)


class Entry(NamedTuple):
    write: Write
    types: tuple[str, ...] | None


WRITERS: dict[type[Operation], Entry] = {}

FLOATS = ("float32",)
NUMBERS = (*FLOATS, "int32", "int64")


def writes(*op_types: type[Operation], types: Sequence[str] | None = FLOATS) -> Callable[[F], F]:
    """The function gets the op and a `Writer`, and gives the results, or raises `Unsupported`.

    `types` are the element types that LiteRT's kernel takes, or None for all. An operand of another
    type is cast to a wider one among them, and the result is cast back. Quantised ones stay.
    """

    def register(function: F) -> F:
        entry = Entry(function, None if types is None else tuple(types))
        WRITERS.update(dict.fromkeys(op_types, entry))
        return function

    return register


def refuses(*op_types: type[Operation], reason: str) -> None:
    @writes(*op_types, types=None)
    def _refuse(_op: Operation, _out: Writer) -> SSAValue:
        raise Unsupported(reason)
