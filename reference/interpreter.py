"""Runs graph ops and whole modules in NumPy, through xDSL's interpreter."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    TerminatorValue,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Operation

from ..dialects import FusedOp, YieldOp, dtype_of, main_function
from ..dialects.tensors import Array
from . import detection, elementwise, tensors, windows
from .registry import MEANINGS

MEANING_MODULES = (detection, elementwise, tensors, windows)
"""Importing these fills `MEANINGS`."""


def evaluate(op: Operation, operands: Sequence[Array]) -> list[Array]:
    """The results of one op, which must not be a group."""
    widened = [x.astype(np.float32) if x.dtype == np.float16 else x for x in operands]
    with np.errstate(all="ignore"):
        found = MEANINGS[type(op)](op, *widened)
        results = found if len(op.results) > 1 else [found]
        return [
            np.asarray(array).astype(dtype_of(result), copy=False)
            for array, result in zip(results, op.results, strict=True)
        ]


class _GroupFunctions(InterpreterFunctions):
    @impl(FusedOp)
    def run_fused(self, interpreter: Interpreter, op: FusedOp, args: PythonValues) -> PythonValues:
        return interpreter.run_ssacfg_region(op.body, args)

    @impl_terminator(YieldOp)
    def run_yield(
        self, interpreter: Interpreter, op: YieldOp, args: PythonValues
    ) -> tuple[TerminatorValue, PythonValues]:
        return ReturnedValues(args), ()

    # xDSL has this too, but in a package that takes half a second to import.
    @impl_terminator(ReturnOp)
    def run_return(
        self, interpreter: Interpreter, op: ReturnOp, args: PythonValues
    ) -> tuple[TerminatorValue, PythonValues]:
        return ReturnedValues(args), ()


def _method(op_type: type[Operation]) -> Any:
    @impl(op_type)
    def run_op(
        _self: InterpreterFunctions, _interpreter: Interpreter, op: Operation, args: PythonValues
    ) -> PythonValues:
        return tuple(evaluate(op, args))

    return run_op


_GraphFunctions = register_impls(
    type("GraphFunctions", (_GroupFunctions,), {op.name: _method(op) for op in MEANINGS})
)


class _Observer(Interpreter.Listener):
    def __init__(self, observe: Callable[[Operation, Sequence[Array]], None]) -> None:
        self.observe = observe

    def did_interpret_op(self, op: Operation, results: PythonValues) -> None:
        self.observe(op, results)


def run(
    module: ModuleOp,
    inputs: Sequence[Array],
    observe: Callable[[Operation, Sequence[Array]], None] | None = None,
) -> list[Array]:
    """The outputs of a graph, fused or not. `observe` sees every op with its results."""
    interpreter = Interpreter(module, listeners=(_Observer(observe),) if observe else ())
    interpreter.register_implementations(_GraphFunctions())
    body = main_function(module).body
    return list(interpreter.run_ssacfg_region(body, tuple(map(np.asarray, inputs))))
