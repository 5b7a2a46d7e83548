"""Tells whether passes have changed what a graph computes, by running the NumPy reference."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ... import dialects as d
from ...dialects.interface import output_ports
from ...dialects.opencl import find_program
from ...dialects.signatures import entry_functions, signature_of
from ...dialects.tensors import Array, Spec, spec_of
from ...dialects.verification import verify_signature
from ...errors import CompileError, InputError
from ...reference.rounding import Disturb, mismatch, run_ops
from ..convert_to_tflgpu import ConvertToTflgpuPass
from ..remarks import collect_remarks

_INTEGERS = 100
"""Seeded integers stay below this, since they are often indices."""


def seeded_inputs(function: FuncOp) -> list[Array]:
    """Floats have both signs, or a wrong `relu` or `abs` would go unseen."""
    verify_signature(function)
    rng = np.random.default_rng(0)

    def draw(spec: Spec) -> Array:
        if spec.dtype.kind == "f":
            return rng.uniform(-1, 1, spec.shape)
        if spec.dtype.kind == "b":
            return rng.integers(2, size=spec.shape)
        if spec.dtype.itemsize == 1:
            return rng.integers(256, size=spec.shape)
        return rng.integers(_INTEGERS, size=spec.shape)

    return [np.asarray(draw(spec)).astype(spec.dtype) for spec in map(spec_of, function.args)]


def checked_inputs(function: FuncOp, inputs: Sequence[Array]) -> list[Array]:
    arrays = [np.asarray(array) for array in inputs]
    wanted = [f"{dtype} {list(shape)}" for shape, dtype in map(spec_of, function.args)]
    found = [f"{array.dtype} {list(array.shape)}" for array in arrays]
    if found != wanted:
        raise InputError(f"the model takes {', '.join(wanted)}, but got {', '.join(found)}")
    return arrays


def as_graph(module: ModuleOp) -> ModuleOp:
    """A copy that holds only ops which the reference knows, as far as that is possible."""
    graph = module.clone()
    with collect_remarks(False):
        ConvertToTflgpuPass().apply(Context(), graph)
    return graph


def _results(function: FuncOp, inputs: Sequence[Array], *disturb: Disturb) -> dict[str, Array]:
    """The outputs of a first call, and the state that it leaves, by what a message calls them."""
    *ops, end = function.body.ops
    values = run_ops(ops, dict(zip(function.args, inputs, strict=True)), *disturb)
    outputs = enumerate(zip(output_ports(function), end.operands, strict=True))
    found = {f"output {index} {port.name!r}": values[value] for index, (port, value) in outputs}
    for op in ops:
        if isinstance(op, d.WriteStateOp):
            found[f"the state {op.state.id.data!r}"] = values[op.operands[1]]
    return found


def _stored_forms(function: FuncOp) -> list[tuple[object, ...]]:
    """Of its inputs and outputs. A pass may turn a quantised type into its plain integers."""
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return [(spec.shape, spec.dtype) for spec in map(spec_of, types)]


class _Call:
    """Of one function, as it was before the passes."""

    def __init__(self, function: FuncOp, inputs: Sequence[Array]) -> None:
        self._function = function
        self._inputs = inputs
        self._expected = _results(function, inputs)
        self._noisy: list[dict[str, Array]] = []

    def _noisy_runs(self, name: str) -> Callable[[Disturb], Array]:
        """Every comparison asks for the same series of noises, so each is run only once."""
        runs = count()

        def rerun(disturb: Disturb) -> Array:
            if (run := next(runs)) == len(self._noisy):
                self._noisy.append(_results(self._function, self._inputs, disturb))
            return self._noisy[run][name]

        return rerun

    def change_in(self, changed: FuncOp) -> str | None:
        if _stored_forms(changed) != _stored_forms(self._function):
            return f"the function's type: it is now {changed.function_type}"
        found = _results(changed, self._inputs)
        for name, expected in self._expected.items():
            if name not in found:
                return f"{name}: it is gone"
            rerun = self._noisy_runs(name)
            if expected.size and (difference := mismatch(found[name], expected, rerun, "f32")):
                return f"{name}: {difference}"
        return None


class Baseline:
    """What each function of a module computed before the passes. `inputs` are the first one's."""

    def __init__(self, module: ModuleOp, inputs: Sequence[Array] | None) -> None:
        if find_program(module):
            raise CompileError("passes are checked on a graph, which a program no longer holds")
        self._graph = as_graph(module)
        first, *others = entry_functions(self._graph)
        self.inputs = seeded_inputs(first) if inputs is None else checked_inputs(first, inputs)
        self._calls = [_Call(first, self.inputs), *(_Call(f, seeded_inputs(f)) for f in others)]

    def change_in(self, module: ModuleOp) -> str | None:
        """The first result that differs by more than rounding explains."""
        for call, function in zip(self._calls, entry_functions(as_graph(module)), strict=True):
            if change := call.change_in(function):
                return f"in {signature_of(function)!r}, {change}" if self._calls[1:] else change
        return None
