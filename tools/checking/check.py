"""Compares the device with the NumPy reference, and finds the cause of a difference."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Operation, SSAValue

from ... import dialects as d
from ...api.model import CompiledModel, executable_of
from ...api.pipeline import compiler_for, tuned, with_groups_that_fit
from ...api.repair import repair
from ...api.stages import configure, lower
from ...api.tuning import TuningStore, tuning_path
from ...dialects.control import Control
from ...dialects.fused import outer_operands
from ...dialects.opencl import find_program
from ...dialects.tensors import Array
from ...lowering.selection.site import launched_sites
from ...lowering.tuning.use_tuning import attach_tuning
from ...passes import ConvertToTflgpuPass
from ...reference.rounding import (
    Disturb,
    Mismatch,
    Values,
    distances,
    follow,
    mismatch,
    relative_error,
    run_ops,
)
from ...runtime.drivers.devices import select_device
from ...runtime.execution.state import State
from ...runtime.profiling.inspection import read_result, trace
from ...runtime.programs.program import Dispatch
from ..common import UsageError
from ..reports.wording import counted, ops_text, table_text, tensor_text

_UNEQUAL = "must be equal"
LIMITS = {"f32": 1e-3, "f16": 3e-2, "f16-fast": 1e-1}
"""The relative error up to which an output needs no explanation."""


@dataclass(frozen=True)
class Divergence:
    """A kernel whose result is not what the reference makes of the same operands."""

    number: int
    dispatch: Dispatch
    op: Operation
    operands: Values
    mismatch: Mismatch

    def lines(self) -> list[str]:
        dispatch = self.dispatch
        return [
            f"kernel {self.number} ({dispatch.choice}) is the first that diverges",
            f"  ops: {ops_text(dispatch.covers)}",
            f"  tensors: {', '.join(map(repr, dispatch.tensors)) or 'unnamed'}",
            f"  result {list(dispatch.shape)}: {self.mismatch}",
        ]


class _DivergesError(Exception):
    """Carries a `Divergence` out of the loops around it."""


@dataclass
class Verdict:
    passed: bool
    lines: list[str]
    culprit: Divergence | None = None


@dataclass
class _Walk:
    """What running one kernel at a time showed."""

    values: Values
    wrong: Divergence | None = None
    outputs: list[Array] = field(default_factory=list[Array])


def _parts(module: ModuleOp) -> tuple[Sequence[SSAValue], list[Operation], Sequence[SSAValue]]:
    """A graph's inputs, ops and outputs."""
    function = d.main_function(module)
    *ops, end = function.body.ops
    return function.args, ops, end.operands


def _reference(module: ModuleOp, inputs: Sequence[Array], *disturb: Disturb) -> list[Array]:
    arguments, ops, results = _parts(module)
    values = run_ops(ops, dict(zip(arguments, inputs, strict=True)), *disturb)
    return [values[result] for result in results]


def _typed(bits: Array, value: SSAValue) -> Array:
    dtype = d.dtype_of(value)
    return bits.view(np.float16 if bits.itemsize < dtype.itemsize else dtype).astype(dtype)


def _exact_values(module: ModuleOp) -> set[SSAValue]:
    """Those that come of quantised ops, with no arithmetic on floats anywhere before them."""
    arguments, ops, _ = _parts(module)
    unrounded = set(arguments)
    exact = set[SSAValue]()
    for op in ops:
        if not isinstance(op, d.GraphOp) or not unrounded.issuperset(op.operands):
            continue
        keeps_bits = d.is_quantized(op) or isinstance(op, d.Constant | d.MovesData)
        if keeps_bits or d.dtype_of(op.result).kind != "f":
            unrounded.update(op.results)
            if d.is_quantized(op) or not exact.isdisjoint(op.operands):
                exact.update(op.results)
    return exact


class Checker:
    """A compiled model that keeps its graph, from both before and after the passes."""

    _graph: ModuleOp
    _launched: list[Operation]

    def __init__(
        self,
        module: ModuleOp,
        device: str | None,
        target: str | None,
        precision: str | None,
        tune: float,
        tuning_file: Path | None = None,
    ) -> None:
        if find_program(module):
            raise UsageError("--check needs the graph, which a compiled program no longer holds")
        chosen = select_device(device)
        ConvertToTflgpuPass().apply(Context(), module)
        self._precision = compiler_for(chosen, target, precision, module=module).precision or "f32"
        self._original = module
        store = TuningStore(chosen, tuning_path(target, tuning_file))
        tuning = None if tune else store.load()
        self._exact = _exact_values(module)

        def compiled(repaired: tuple[int, ...], state: State | None) -> CompiledModel:
            """The graph follows each repair, so that it is always that of the model's program."""

            def load(max_threads: int | None) -> CompiledModel:
                nonlocal tuning
                if tune and not repaired:
                    tuning = tuned(module.clone(), store, tune, target, precision, max_threads)
                compiler = compiler_for(chosen, target, precision, max_threads, module, tuning)
                self._graph = graph = module.clone()
                if tuning:
                    attach_tuning(graph, tuning, compiler)
                configure(graph, compiler)
                if repaired:
                    repair(graph, repaired)
                sites = launched_sites(d.main_function(graph), compiler.resolve(graph))
                self._launched = [site.op for site in sites]
                program = replace(lower(graph.clone(), compiler), repaired=repaired)
                return CompiledModel(program, device, state, compiled)

            return with_groups_that_fit(load)

        self.model = compiled((), None)

    def _judge(
        self, op: Operation, number: int, dispatch: Dispatch, values: Values
    ) -> Divergence | None:
        operands = {value: values[value] for value in outer_operands(op)}
        exact = run_ops([op], operands)
        for result in op.results:

            def rerun(disturb: Disturb, result: SSAValue = result) -> Array:
                return run_ops([op], operands, disturb)[result]

            if found := mismatch(values[result], exact[result], rerun, self._precision):
                return Divergence(number, dispatch, op, operands, found)
        return None

    def _walk(self, inputs: Sequence[Array]) -> _Walk:
        """Each kernel is judged on the device's own operands, so no error is passed on to it."""
        arguments, ops, results = _parts(self._graph)
        walk = _Walk(dict(zip(arguments, inputs, strict=True)))
        executable = executable_of(self.model)
        completing = (i for i, each in enumerate(executable.program.dispatches) if each.window)
        numbers = dict(zip(self._launched, completing, strict=True))

        def visit(op: Operation) -> None:
            if op in numbers:
                dispatch = next(launches)
                for index, result in enumerate(op.results):
                    bits = read_result(executable, dispatch, index, d.shape_of(result))
                    walk.values[result] = _typed(bits, result)
                if wrong := self._judge(op, numbers[op], dispatch, walk.values):
                    raise _DivergesError(wrong)
            elif isinstance(op, Control):
                follow(op, walk.values, visit)
            else:
                walk.values |= run_ops([op], {v: walk.values[v] for v in op.operands})

        with closing(trace(executable, inputs)) as launches:
            try:
                for op in ops:
                    visit(op)
            except _DivergesError as error:
                return replace(walk, wrong=error.args[0])
        walk.outputs = [walk.values[result] for result in results]
        return walk

    def _changed_by_passes(self, inputs: Sequence[Array], expected: Sequence[Array]) -> str | None:
        for index, array in enumerate(_reference(self._graph, inputs)):

            def rerun(disturb: Disturb, index: int = index) -> Array:
                return _reference(self._original, inputs, disturb)[index]

            if found := mismatch(array, expected[index], rerun, "f32"):
                return f"the passes changed output {self.model.outputs[index].name!r}: {found}"
        return None

    def _first_drift(self, inputs: Sequence[Array], found: Values) -> str:
        arguments, ops, _ = _parts(self._graph)
        exact = run_ops(ops, dict(zip(arguments, inputs, strict=True)))
        for op in (op for op in ops if op.results and not isinstance(op, ExtractOp)):
            if relative_error(found[op.results[0]], exact[op.results[0]]) > LIMITS[self._precision]:
                return f", first past the limit at {d.tensor_name(op) or op.name!r}"
        return ""

    def _explain(
        self, inputs: Sequence[Array], expected: Sequence[Array], walk: _Walk
    ) -> tuple[bool, list[str]]:
        """Outputs differ although no kernel is wrong. Says whether that is harmless, and why."""
        if change := self._changed_by_passes(inputs, expected):
            return False, [change, "gpu-opt --compile --check-passes names the pass"]
        drift = self._first_drift(inputs, walk.values)
        cause = f"the model amplifies differences in rounding{drift}"
        is_quantized = any(
            isinstance(op, d.FakeQuantOp | d.QuantizeOp) for op in self._graph.walk()
        )
        if self._precision == "f32" or is_quantized:
            return True, [cause]
        return False, [cause, "half precision is too coarse here; use --precision f32"]

    def check(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Verdict:
        """`outputs` are those of an ordinary call."""
        expected = _reference(self._original, inputs)
        limit = LIMITS[self._precision]
        rows = [["output", "relative error", "largest gap", f"within {limit:g}"]]
        all_agree = True
        results = _parts(self._original)[2]
        for tensor, result, array, exact in zip(
            self.model.outputs, results, outputs, expected, strict=True
        ):
            error = relative_error(array, exact, tensor.port.zero_point)
            gap = distances(array, exact)
            agrees = error <= (0 if result in self._exact else limit)
            all_agree &= agrees
            mark = "yes" if agrees else "no"
            if result in self._exact:
                mark = "equal" if agrees else _UNEQUAL
            rows.append([tensor_text(tensor), f"{error:.1e}", f"{gap.max(initial=0):.2g}", mark])
        lines = [table_text(rows, (1, 2))]
        walk = self._walk(inputs)
        if walk.wrong:
            return Verdict(False, lines + walk.wrong.lines(), walk.wrong)
        if any(distances(a, b).any() for a, b in zip(outputs, walk.outputs, strict=True)):
            cause = "the outputs change when kernels run one at a time: a race or a driver's fault"
            return Verdict(False, [*lines, cause])
        kernels = counted(len(self._launched), "kernel")
        lines.append(f"every kernel agrees with the reference on its own inputs ({kernels})")
        passed, causes = (True, []) if all_agree else self._explain(inputs, expected, walk)
        if any(row[-1] == _UNEQUAL for row in rows):
            passed = False
            causes = [*causes, "a quantised output must have the reference's bits"]
        return Verdict(passed, lines + causes)
