"""Spells out the ops on quantised tensors in plain integer ops, which have kernels."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from .. import dialects as d
from ..dialects.attributes import Ints
from ..dialects.interface import input_ports, output_ports, set_ports
from ..reference.quantized import Steps, Term, expand
from ..reference.quantized.recipes import stored_type
from .integer_forms import integer_patterns
from .rewriting import is_dead, is_exact, producer, replace, rewrite, with_operands
from .short_sums import short_sum
from .widen_tables import WidenTable


def _stored(value: SSAValue, steps: Steps) -> Term:
    """The plain integers of a value. `_drop_quantized_types` later makes these ops needless."""
    if not d.quantized_type_of(value):
        return Term(steps, value)
    if isinstance(constant := value.owner, d.ConstantOp):
        op = constant.create(result_types=[stored_type(value)], properties=constant.properties)
        op.location = constant.location
    else:
        op = d.StorageCastOp(value, d.dtype_of(value))
    steps.ops.append(op)
    return Term(steps, op.result)


def _expand(op: d.GraphOp) -> None:
    steps = Steps()
    operands = [_stored(value, steps) for value in op.operands]
    short = short_sum(op, operands)
    results = [term.value for term in ([short] if short else expand(op, operands))]
    for step in steps.ops:
        if step.operands:
            step.location = op.location
    if anchor := next((step for step in steps.ops if isinstance(step, d.Anchor)), None):
        anchor.attributes.update(op.attributes)
    for new, old in zip(results, op.results, strict=True):
        new.name_hint = old.name_hint
    Rewriter.replace_op(op, steps.ops, results)


def _keep_scales_in_ports(module: ModuleOp) -> None:
    for op in module.ops:
        if isinstance(op, FuncOp) and op.body.blocks:
            ports = input_ports(op), output_ports(op)
            if any(port.scale for side in ports for port in side):
                set_ports(op, *ports)


def _drop_quantized_types(module: ModuleOp) -> None:
    for op in list(module.walk(reverse=True)):
        if isinstance(op, d.StorageCastOp):
            Rewriter.replace_op(op, [], [op.input])
        elif isinstance(op, d.GraphOp) and is_dead(op):
            Rewriter.erase_op(op)
    for op in module.walk():
        arguments = [each for region in op.regions for b in region.blocks for each in b.args]
        for value in (*op.results, *arguments):
            if d.quantized_type_of(value):
                Rewriter.replace_value_with_new_type(value, stored_type(value))
    for op in module.ops:
        if isinstance(op, FuncOp) and op.body.blocks:
            op.update_function_type()


def _scalar(value: SSAValue) -> int | None:
    array = d.constant_value(value) if not d.shape_of(value) else None
    return None if array is None else int(array)


class NarrowRange(RewritePattern):
    """A clamp after a scaling, as an activation leaves it, becomes that scaling's own."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: d.MaximumOp | d.MinimumOp, rewriter: PatternRewriter, /
    ) -> None:
        scaling = producer(op.lhs, d.ScalingOp)
        if not (scaling and op.lhs.has_one_use()) or (bound := _scalar(op.rhs)) is None:
            return
        pick = max if isinstance(op, d.MaximumOp) else min
        narrowed = with_operands(scaling, scaling.operands)
        narrowed.range = Ints.of(pick(limit, bound) for limit in scaling.range.data)
        replace(rewriter, op, narrowed)


def _is_expandable(op: Operation) -> bool:
    return bool(op.operands) and d.is_quantized(op) and not isinstance(op, d.StorageCastOp)


@dataclass(frozen=True)
class ExpandQuantizedPass(ModulePass):
    """Replace each op on quantised tensors by plain integer ops that give the same bits.

    A layer becomes exact integer sums and a `rescale`, a function of one operand a `lookup`, and
    the rest integer arithmetic. A table takes in the arithmetic around it that depends on the same
    byte, as in a swish. A layer of 16 bits becomes two of 8, and a product of two tensors goes
    through floats, in sums that those hold exactly. No quantised type is left, so the graph can't
    be written as a .tflite afterwards.
    """

    name = "expand-quantized"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not any(map(is_exact, op.walk())):
            return
        _keep_scales_in_ports(op)
        # Last first, so that an op's operands still have their quantised types.
        for inner in list(op.walk(reverse=True)):
            if isinstance(inner, d.GraphOp) and _is_expandable(inner):
                _expand(inner)
        _drop_quantized_types(op)
        rewrite(op, [NarrowRange(), WidenTable(), *integer_patterns()])


def ensure_expanded(ctx: Context, module: ModuleOp) -> None:
    """For a pass that needs plain integers, and that may be run alone."""
    if any(map(d.is_quantized, module.walk())):
        ExpandQuantizedPass().apply(ctx, module)
