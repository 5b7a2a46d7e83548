"""Turns the ops of MLIR's own dialects into graph ops, where they mean the same."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IntegerAttr,
    ModuleOp,
    TensorType,
)
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..dialects import ConstantOp, GraphOp, dtype_of
from ..dialects.attributes import Bytes
from ..dialects.resources import ALIGNMENT_BYTES, drop_unused_resources, resources
from ..dialects.tensors import require, spec_of
from .convert_arith import ARITH, CASTS, FLOAT_PREDICATES, compare_integers
from .convert_math import MATH
from .formulas import Term
from .inlining import inline_calls
from .remarks import remark

_FORMULAS = {"arith": ARITH, "math": MATH}


def _data(value: Attribute, blobs: Mapping[str, Bytes]) -> bytes | memoryview:
    if isinstance(value, DenseResourceAttr):
        name = value.resource_handle.data
        require(name in blobs, f"the file has no data for its resource {name!r}")
        return memoryview(blobs[name].data)[ALIGNMENT_BYTES:]
    if not isa(value, DenseIntOrFPElementsAttr):
        raise VerifyException("its value is not written as dense<...>")
    return value.data.data


def _constant(op: Operation, blobs: Mapping[str, Bytes]) -> ConstantOp:
    spec = spec_of(op.results[0])
    data = _data(op.properties["value"], blobs)
    require(len(data) == spec.nbytes, f"it has {len(data)} bytes, but its type needs {spec.nbytes}")
    # xDSL may store a true as 255.
    stored = np.frombuffer(data, np.uint8 if spec.dtype.kind == "b" else spec.dtype)
    return ConstantOp(stored.reshape(spec.shape), spec.dtype)


def _predicate(op: Operation) -> str:
    # Imported here, since most modules hold no `arith` op and the dialect is slow to load.
    from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS

    number = op.properties["predicate"]
    assert isa(number, IntegerAttr)
    names = CMPF_COMPARISON_OPERATIONS if op.name == "arith.cmpf" else CMPI_COMPARISON_OPERATIONS
    return names[number.value.data]


def _result(op: Operation, operands: list[Term]) -> Term:
    dialect, _, name = op.name.partition(".")
    if name == "cmpf":
        return FLOAT_PREDICATES[_predicate(op)](*operands)
    if name == "cmpi":
        return compare_integers(_predicate(op), *operands)
    if name in CASTS:
        return CASTS[name](operands[0], dtype_of(op.results[0]))
    require(name in _FORMULAS[dialect], "no graph op has its meaning")
    return _FORMULAS[dialect][name](*operands)


def _convert(op: Operation, blobs: Mapping[str, Bytes]) -> None:
    """Raises `VerifyException`, with nothing changed, for an op that must stay."""
    made: list[GraphOp] = []
    try:
        for value in (*op.operands, *op.results):
            spec_of(value).check_limits()
        if op.name == "arith.constant":
            made.append(_constant(op, blobs))
            result = made[0].result
        else:
            is_signless = op.name == "arith.select" or all(
                dtype_of(value).kind != "u" for value in (*op.operands, *op.results)
            )
            require(is_signless, "it takes signless integers")
            result = _result(op, [Term(value, made) for value in op.operands]).value
        require(result.type == op.results[0].type, f"its result should be {result.type}")
    except VerifyException:
        for new_op in reversed(made):
            new_op.erase()
        raise
    for new_op in made:
        new_op.location = op.location
    if made:
        result.name_hint = op.results[0].name_hint
    Rewriter.replace_op(op, made, [result])


@dataclass(frozen=True)
class ConvertToTflgpuPass(ModulePass):
    """Inline `func.call`, and turn `arith` and `math` ops on tensors into graph ops.

    Ops on scalars or on dynamic shapes stay, and so do those that work on an integer's single bits
    or on unsigned 64-bit integers. `math.fma` rounds its product. A function goes once all its
    calls are inlined, unless it is `@main` or is marked public. Recursion is an error.
    """

    name = "convert-to-tflgpu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_calls(op)
        blobs = resources(op)
        for foreign in [each for each in op.walk() if each.dialect_name() in _FORMULAS]:
            if any(isinstance(type_, TensorType) for type_ in foreign.result_types):
                try:
                    _convert(foreign, blobs)
                except VerifyException as reason:
                    remark(foreign, f"is not converted: {reason}")
            elif foreign.name == "arith.constant" and foreign.results[0].first_use is None:
                Rewriter.erase_op(foreign)
        drop_unused_resources(op)
