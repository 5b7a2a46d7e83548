"""Holds LiteRT, the passes and the device to the NumPy reference on one graph."""

import warnings
from dataclasses import dataclass

import numpy as np
from support.tflite_builder import Graph, build
from support.tflite_runners import resolver_for, run_device, run_litert
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api.stages import configure, lower
from tflgpu.errors import PrecisionWarning
from tflgpu.frontend import import_tflite
from tflgpu.lowering import CompilePass
from tflgpu.passes import OptimizePass
from tflgpu.passes.debugging import reducing
from tflgpu.reference.rounding import mismatch, run_ops

_ROUNDING = {"f32": 1e-5, "f16": 1e-3, "f16-fast": 5e-3}
"""Of one op's result, relative to the largest value that the op sees."""
_TRIALS, _MARGIN = 3, 3
_TARGETED = ("lowering", "device")


@dataclass(frozen=True)
class Setting:
    stage: str
    """`litert`, `passes`, `lowering` or `device`."""
    target: str | None = None
    precision: str = "f32"
    device: str | None = None
    poison: int | None = None
    """A seed for putting NaN and infinities into the inputs."""
    wide: bool = False
    """Whether the graph's values are of any size, so that no tolerance has a fixed floor."""

    def __str__(self):
        where = [self.target or "default", self.precision] if self.stage in _TARGETED else []
        values = ["nan"] * (self.poison is not None) + ["wide"] * self.wide
        return "-".join([self.stage, *where, *values])


def inputs_for(graph, setting):
    if setting.poison is None:
        return graph.values
    rng, inputs = np.random.default_rng(setting.poison), [x.copy() for x in graph.values]
    # Kernels multiply these weights by the zeros around the image, as docs/limits.md says.
    finite = [node.inputs[1] for node in graph.ops if node.name == "TRANSPOSE_CONV"]
    pairs = zip(inputs, graph.inputs, strict=True)
    floats = [x for x, tensor in pairs if x.dtype.kind == "f" and tensor not in finite]
    # Whether a long product meets an infinity before it underflows is a matter of order.
    kinds = 2 if any(node.name == "REDUCE_PROD" for node in graph.ops) else 4
    for x in floats[:1]:
        x.flat[rng.integers(x.size)] = rng.choice([np.nan, np.nan, np.inf, -np.inf][:kinds])
    return inputs


def _peak(*arrays):
    return max(np.abs(x[np.isfinite(x)], dtype=float).max(initial=0) for x in arrays)


def _rounds_floats(op):
    return isinstance(op, d.RequantizeOp) and d.dtype_of(op.input) == np.float32


def _disturbed(op, operands, y, rounding, rng):
    """The op's result as another correct runtime might give it."""
    if _rounds_floats(op):
        return np.clip(y + rng.choice([-1, 1], y.shape), -128, 127).astype(y.dtype)
    if isinstance(op, d.FakeQuantOp):
        return y + np.float32(op.scale.value * rng.choice([-1, 1], y.shape))
    if y.dtype.kind != "f" or np.array_equal(y, y.astype(np.float16), equal_nan=True):
        return y
    peak = _peak(y, *(x for x in operands if x.dtype.kind == "f"))
    return y + np.float32(rounding * peak * rng.choice([-1, 1], y.shape) * rng.uniform(0.5, 1))


def _tolerances(module, inputs, expected, rounding):
    """How far each output moves when every op's result is off by its rounding error."""
    function, rng = d.main_function(module), np.random.default_rng(0)
    *ops, end = function.body.ops
    moves = [0.0] * len(expected)
    # Quantised tensors must be equal, unless they come from floats.
    least = int(any(map(_rounds_floats, ops)))
    for _ in range(_TRIALS):
        values = dict(zip(function.args, inputs, strict=True))
        for op in ops:
            operands = [values[operand] for operand in op.operands]
            for result, y in zip(op.results, reference.evaluate(op, operands), strict=True):
                values[result] = np.asarray(_disturbed(op, operands, y, rounding, rng))
        for i, (output, y) in enumerate(zip(end.operands, expected, strict=True)):
            moves[i] = max(moves[i], _peak(np.asarray(values[output].astype(float) - y)))
    return [
        _MARGIN * move + rounding * max(_peak(y), 1)
        if y.dtype.kind == "f"
        else max(_MARGIN * move, least) * (y.dtype == np.int8)
        for move, y in zip(moves, expected, strict=True)
    ]


def _difference(y, expected, tolerance):
    if (y.shape, y.dtype) != (expected.shape, expected.dtype):
        return f"is {y.dtype}{list(y.shape)}, not {expected.dtype}{list(expected.shape)}"
    y, expected = y.astype(float), expected.astype(float)
    wrong = ~np.isclose(y, expected, rtol=0, atol=tolerance, equal_nan=True)
    if not wrong.any():
        return None
    place = tuple(np.argwhere(np.atleast_1d(wrong))[0].tolist())[: y.ndim]
    return (
        f"has {wrong.sum()} of {wrong.size} wrong; at {list(place)} it is {y[place]:.6g}, "
        f"not {expected[place]:.6g} within {tolerance:.2g}"
    )


def _run(graph, model, inputs, setting):
    if setting.stage == "litert":
        return run_litert(model, inputs, resolver_for(graph))
    if setting.stage == "device":
        options = {"target": setting.target, "precision": setting.precision}
        # A model that warns has repaired itself, so its answer must be right all the same.
        with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
            return run_device(model, inputs, device=setting.device, **options)
    module = import_tflite(model)
    if setting.stage == "passes":
        OptimizePass().apply(Context(), module)
    else:
        # The reference runs fused groups too. The program is only built.
        compiler = CompilePass(target=setting.target, precision=setting.precision)
        configure(module, compiler)
        lower(program := module.clone(), compiler)
        program.verify()
    module.verify()
    return reference.run(module, inputs)


def _unexplained(module, inputs, found, expected, precision):
    """The first difference that relative errors, of the size of rounding, don't explain."""
    function = d.main_function(module)
    *ops, end = function.body.ops
    given = dict(zip(function.args, inputs, strict=True))
    for index, (y, wanted, value) in enumerate(zip(found, expected, end.operands, strict=True)):

        def rerun(disturb, value=value):
            return run_ops(ops, given, disturb)[value]

        # Indices and truth values come from exact tensors, so no rounding can change them.
        if wanted.dtype.name not in ("float32", "int8") or y.shape != wanted.shape:
            difference = _difference(y, wanted, 0)
        else:
            difference = mismatch(y, wanted, rerun, precision, may_underflow=False)
        if difference:
            return f"output {index} {difference}"
    return None


def find_fault(graph, setting):
    """What is wrong, or None."""
    model, inputs = build(graph), inputs_for(graph, setting)
    try:
        module = import_tflite(model)
        module.verify()
        expected, found = reference.run(module, inputs), _run(graph, model, inputs, setting)
    except Exception as problem:
        return f"{type(problem).__name__}: {problem}"
    with np.errstate(all="ignore"):
        if setting.wide:
            precision = setting.precision if setting.stage == "device" else "f32"
            return _unexplained(module, inputs, found, expected, precision)
        tolerances = _tolerances(module, inputs, expected, _ROUNDING[setting.precision])
    for index, compared in enumerate(zip(found, expected, tolerances, strict=True)):
        if difference := _difference(*compared):
            return f"output {index} {difference}"
    return None


def _part(graph, nodes):
    """What these ops read from the others becomes an input, and what they give those an output."""
    read = {x for node in graph.ops if node not in nodes for x in node.inputs} | {*graph.outputs}
    outputs = [y for node in nodes for y in node.outputs if y in read and y not in graph.cut]
    cut = [y for node in graph.ops if node not in nodes for y in node.outputs]
    return Graph(outputs, [*graph.cut, *cut])


def shrink(graph, fails):
    """A part of the graph that still fails, by the search of `gpu-reduce`."""

    def still_fails(part):
        return part.outputs and fails(part)

    graph = _part(graph, reducing.shrink(graph.ops, lambda nodes: still_fails(_part(graph, nodes))))
    return Graph(reducing.shrink(graph.outputs, lambda ys: fails(Graph(ys, graph.cut))), graph.cut)
