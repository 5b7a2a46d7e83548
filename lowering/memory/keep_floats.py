"""Finds, from the graph alone, the tensors and layers that half precision would spoil.

Each rule at the end of this file names one way to be spoilt. It starts from the ops that
`hazards.py` picks out, and follows their tensors forward or back through the graph. Most rules
stop at a layer, whose result has a scale of its own and is too rough to be worth more digits.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ... import dialects as d
from ...dialects.attributes import Int
from ...dialects.control import bodies, ops_of
from ...dialects.fused import members
from ...dialects.layout import bhwc_of
from ...dialects.signatures import entry_functions
from ...dialects.target import mark_floats
from ..selection.site import is_one_kernel, needs_kernel, outermost
from ..target import Target
from ..vendors.options import TargetedPass
from . import half_range, hazards
from .hazards import factors, floats, is_bounded, is_layer
from .views import reads_on_host

Tensors = set[SSAValue]

_CHEAP_FLOPS = 1 << 20
"""A layer with less arithmetic takes no longer in floats than its launch does."""


def numbered_ops(function: FuncOp) -> list[Operation]:
    """The groups and lone ops. Their order is the same whichever of them keep floats."""
    return [op for op in function.walk() if needs_kernel(op) and outermost(op) is op]


def _keeps_scale(op: d.GraphOp) -> bool:
    """Whether the size and the rounding of its operands show in its result."""
    return not is_layer(op) and not is_bounded(op)


class _Graph:
    """The ops inside a function's groups, in order, and what more than one rule asks of them."""

    def __init__(self, function: FuncOp, target: Target, outgrown: Collection[Operation]) -> None:
        self.function = function
        self.target = target
        self.ops = [op for group in numbered_ops(function) for op in members(group)]
        self.layers = list(filter(is_layer, self.ops))
        self.outgrown = {op for group in outgrown for op in members(group)}
        self.writes = [op for op in function.body.ops if isinstance(op, d.WriteStateOp)]

    def operands(self, picked: Callable[[d.GraphOp], Tensors]) -> Tensors:
        return {value for op in self.ops for value in picked(op)}

    def layers_giving(self, tensors: Tensors) -> list[d.GraphOp]:
        return [layer for layer in self.layers if not tensors.isdisjoint(layer.results)]

    def forward(
        self, starts: Callable[[d.GraphOp], bool], passes: Callable[[d.GraphOp], bool]
    ) -> Tensors:
        """The results of the ops that start it, and what ops that pass it on make of those."""
        found = Tensors()
        for op in self.ops:
            if starts(op) or (self.data(op) & found and passes(op)):
                found.update(op.results)
        return found

    def backward(self, starts: Tensors, passes: Callable[[d.GraphOp], bool]) -> Tensors:
        """Those tensors, and what they are made of by ops that pass it back."""
        found = set(starts)
        for op in reversed(self.ops):
            if not found.isdisjoint(op.results) and passes(op):
                found |= floats(op.operands)
        return found

    @cached_property
    def statistics(self) -> Tensors:
        """The results of reductions, and what is computed from those alone."""
        found = Tensors()
        for op in self.ops:
            operands = floats(op.operands)
            is_derived = operands and operands <= found and not is_layer(op)
            if is_derived or isinstance(op, d.ReductionOp):
                found.update(op.results)
        return found

    def data(self, op: d.GraphOp) -> Tensors:
        """Its operands, less any statistics that normalise the others."""
        operands = floats(op.operands)
        return operands if op.result in self.statistics else operands - self.statistics

    @cached_property
    def raw(self) -> Tensors:
        """The tensors that have been through no layer, so that their scale is the caller's."""
        found = Tensors(self.function.args)
        for op in self.ops:
            if _keeps_scale(op) and self.data(op) <= found:
                found.update(op.results)
        return found

    @cached_property
    def sensitive(self) -> Tensors:
        """The tensors whose rounding a later op, step or call magnifies."""
        starts = Tensors()
        into_norms = Tensors()
        for op in self.ops:
            if isinstance(op, d.NormOp):
                into_norms |= hazards.sensitive_operands(op)
            else:
                starts |= hazards.sensitive_operands(op)
            # The caller's data is exact, and may be far from zero, like a latitude.
            if isinstance(op, d.AddOp | d.SubOp) and floats(op.operands) <= self.raw:
                starts |= floats(op.operands)
        # Errors of state add up from call to call, and those of a loop from step to step.
        starts |= floats(write.value for write in self.writes if not write.state.narrow.data)
        for op in ops_of(self.function):
            starts |= floats(value for body in bodies(op) for value in body.handed)
        streams = self.backward(into_norms, _keeps_scale) - self._multiplied_norms()
        return streams | self.backward(starts, _keeps_scale)

    def _multiplied_norms(self) -> Tensors:
        """The results of norms that a layer multiplies.

        A residual stream may start anew at such a result, as in BERT. The layer rounds it to
        halves in any case, so it is not worth storing in floats.
        """
        multiplied = {value for layer in self.layers for value in factors(layer)}
        sources = self.backward(multiplied, lambda op: isinstance(op, d.ReshapeOp))
        return {value for value in sources if isinstance(value.owner, d.NormOp)}


@dataclass(frozen=True)
class _Kept:
    """What one rule keeps in floats."""

    tensors: Tensors = field(default_factory=Tensors)
    """To store so."""
    arithmetic: Collection[d.GraphOp] = ()
    """The ops to give the kernel of f32."""
    states: Collection[d.ReadStateOp] = ()


def _whole_layers(layers: Iterable[d.GraphOp]) -> _Kept:
    """Their arithmetic, and the tensors that they multiply."""
    layers = list(layers)
    return _Kept({value for layer in layers for value in factors(layer)}, layers)


def _out_of_range(graph: _Graph) -> _Kept:
    """What may be too large or too small, up to and into the next layer."""

    def starts(op: d.GraphOp) -> bool:
        return op in graph.outgrown or hazards.spreads(op)

    def passes(op: d.GraphOp) -> bool:
        is_ratio = isinstance(op, d.DivOp) and not d.is_constant(op.rhs)
        return _keeps_scale(op) and not is_ratio

    wide = graph.forward(starts, passes)
    layers = _whole_layers(op for op in graph.layers if op.result in wide or factors(op) & wide)
    return _Kept(wide | graph.statistics | layers.tensors, {*layers.arithmetic, *graph.outgrown})


def _magnified_rounding(graph: _Graph) -> _Kept:
    return _Kept(graph.sensitive)


def _folded_standardisation(graph: _Graph) -> _Kept:
    """A first layer whose weights and bias take the mean and the scale out of the input."""
    firsts = (layer for layer in graph.layers if factors(layer) & graph.raw)
    return _whole_layers(filter(half_range.standardises, firsts))


def _vanishing_weights(graph: _Graph) -> _Kept:
    """A layer that loses much of its weights, or all those of a channel that counts by itself."""
    returned = (op for op in graph.function.body.ops if reads_on_host(op))
    shown = graph.backward(floats(v for op in returned for v in op.operands), _keeps_scale)
    last = graph.layers_giving(shown | graph.sensitive)
    layers = set(filter(half_range.has_vanishing_output, last))
    if not graph.target.device.keeps_half_denormals:
        layers.update(op for op in graph.layers if half_range.flushes_weights(op, op in last))
    return _Kept(arithmetic=layers)


def _indices(graph: _Graph) -> _Kept:
    """What becomes an index: back through all small layers, and into the first large one."""

    def is_large(op: d.GraphOp) -> bool:
        return is_layer(op) and op.flops >= _CHEAP_FLOPS

    starts = graph.operands(hazards.decisive_operands)
    decisive = graph.backward(starts, lambda op: not is_large(op))
    layers = graph.layers_giving(decisive)
    inputs = floats(value for layer in layers for value in layer.operands)
    return _Kept(decisive | graph.backward(inputs, _keeps_scale), layers)


def _phases(graph: _Graph) -> _Kept:
    """What becomes an angle, back through any layers. A position of 6,000 in halves is off by 2."""
    phases = graph.backward(graph.operands(hazards.phase_operands), lambda op: not is_bounded(op))
    return _Kept(phases, graph.layers_giving(phases))


def _front_of_integers(graph: _Graph) -> _Kept:
    """All that a model of integers quantises. Its layers magnify one flipped step."""
    if not any(isinstance(op, d.WeightedOp) and op.is_integer for op in graph.layers):
        return _Kept()
    starts = (op.input for op in graph.ops if isinstance(op, d.QuantizeOp))
    front = graph.backward(floats(starts), lambda _: True)
    return _Kept(front, graph.layers_giving(front))


def _large_offsets(graph: _Graph) -> _Kept:
    """Queries, keys and values that differ only in their last digits, with their caches."""
    shifted = graph.forward(
        hazards.adds_offset, lambda op: _keeps_scale(op) and not hazards.drops_offset(op)
    )
    products = [op for op in graph.layers if hazards.scored_operands(op) & shifted]
    writes = [write for write in graph.writes if hazards.updates_in(write.value) & shifted]
    starts = graph.operands(hazards.scored_operands)
    starts.update(value for write in writes for value in hazards.updates_in(write.value))
    tensors = graph.backward(starts & shifted, _keeps_scale)
    return _Kept(tensors, products, [write.state for write in writes])


_RULES = (
    _out_of_range,
    _magnified_rounding,
    _folded_standardisation,
    _vanishing_weights,
    _indices,
    _phases,
    _front_of_integers,
    _large_offsets,
)


def keep_floats(function: FuncOp, target: Target, outgrown: Collection[Operation] = ()) -> None:
    """`outgrown` are the groups and lone ops that a call has shown not to fit in halves."""
    graph = _Graph(function, target, outgrown)
    found = [rule(graph) for rule in _RULES]
    tensors = {value for kept in found for value in kept.tensors}
    arithmetic = {op for kept in found for op in kept.arithmetic}

    def stays(value: SSAValue) -> bool:
        return value in tensors or bhwc_of(value).rows == 1  # Halving one row saves nothing.

    for op in numbered_ops(function):
        if not arithmetic.isdisjoint(members(op)):
            mark_floats(op, computes=True)
        elif is_one_kernel(op.parent_op()) or any(map(stays, floats(op.results))):
            mark_floats(op, computes=False)
    for state in (state for kept in found for state in kept.states):
        state.narrow = Int(0)


@dataclass(frozen=True)
class KeepFloatsPass(TargetedPass):
    """In the half precisions, mark the groups whose results or arithmetic halves would spoil.

    `tflgpu.floats = "result"` stores the result in floats, and `"all"` gives the group the kernel
    of f32 as well. A mark that is already there stays. A cache that must hold floats loses its
    `narrow`.
    """

    name = "keep-floats"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (target := self.resolve(op)).stores_half:
            for function in entry_functions(op):
                keep_floats(function, target)
