"""The table from an op's class to its recipe, and the recipes that only move stored integers."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialects as d
from ...dialects.attributes import Real
from ...dialects.windows import NO_PADS
from .terms import Term

RECIPES: dict[type[Operation], Callable[..., Term | list[Term]]] = {}
"""Each takes the quantised op, and a term with the stored integers of each operand."""

F = TypeVar("F", bound=Callable[..., Term | list[Term]])


def recipe(*op_types: type[Operation]) -> Callable[[F], F]:
    def register(function: F) -> F:
        RECIPES.update(dict.fromkeys(op_types, function))
        return function

    return register


def stored_type(value: SSAValue) -> Attribute:
    return d.tensor_type(d.shape_of(value), d.dtype_of(value))


def on_stored_integers(op: d.GraphOp, *operands: Term, **changes: Any) -> list[Term]:
    """The same op on plain integers, with any `changes` to its keywords."""
    plain = op.create(
        operands=[term.value for term in operands],
        result_types=list(map(stored_type, op.results)),
        properties=op.properties | changes,
    )
    return operands[0].steps.add_all(plain)


@recipe(d.StorageCastOp)
def storage_cast(_op: d.StorageCastOp, x: Term) -> Term:
    return x


@recipe(d.PadOp)
def pad(op: d.PadOp, x: Term) -> list[Term]:
    fill = d.quantization_of(op.input).nearest(op.fill.value)
    return on_stored_integers(op, x, fill=Real.of(fill))


@recipe(d.MaxPool2DOp, d.AveragePool2DOp)
def pool(op: d.PoolOp, x: Term) -> list[Term]:
    """The mean of a whole image is a sum, whose threads can share the work."""
    zero_point = d.quantization_of(op.input).zero_point
    if isinstance(op, d.AveragePool2DOp) and op.is_global:
        count = op.taps
        total = x.wide().reduce(d.SumOp, 1, 2)
        rounding = total.like(count // 2).replaced(total < 0, -(count // 2))
        return [(total + rounding).apply(d.DivOp, count).cast(x.dtype)]
    top, left, bottom, right = op.zero_pads.data
    if not (zero_point and any(op.zero_pads.data)):
        return on_stored_integers(op, x)
    padded = d.PadOp(x.value, (0, top, left, 0), (0, bottom, right, 0), fill=zero_point)
    return on_stored_integers(op, x.steps.add(padded), zero_pads=NO_PADS)


@recipe(d.GatherOp)
def gather(op: d.GatherOp, x: Term, indices: Term) -> Term:
    """An index out of range gives the zero point, which the wrapping sum restores."""
    zero_point = d.quantization_of(op.input).zero_point
    return on_stored_integers(op, x - zero_point, indices)[0] + zero_point
