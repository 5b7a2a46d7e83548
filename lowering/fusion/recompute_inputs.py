"""Shortens a token's chain of steps: a product or an attention computes its own small inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ... import dialects as d
from ...dialects.fused import members, outer_operands
from ...dialects.layers import ProjectOp, head_operands, normalised_operand
from ...dialects.layout import bhwc_of
from ...dialects.signatures import entry_functions
from ...dialects.tensors import spec_of
from ...dialects.transformer import AttendingOp
from ..selection.site import Site
from ..target import Target
from ..vendors.options import TargetedPass

_MOST_OPS = 24
"""That one kernel takes over."""
_MOST_OUTPUTS = 32_768
"""Of a product. A larger one runs in several waves, each of which would wait for the input."""


def _inputs(site: Site) -> list[SSAValue]:
    """The operands of the site's anchor that each of its work groups reads just once."""
    anchor = site.anchor
    if isinstance(anchor, AttendingOp) and anchor.query_shape.time == 1:
        return head_operands(anchor)
    if isinstance(anchor, ProjectOp) and bhwc_of(anchor.input).rows == 1:
        outputs, depth = d.shape_of(anchor.weights)
        is_held = 4 * depth < site.target.device.local_bytes * 7 // 8
        return [anchor.input] if is_held and outputs <= _MOST_OUTPUTS else []
    return []


def _is_light(op: Operation, most_elements: int) -> bool:
    kinds = d.ElementwiseOp | d.MovesData | d.RopeOp | d.RmsNormOp
    ops = members(op)
    if not ops or "kernel" in op.attributes or (isinstance(op, d.FusedOp) and op.stages):
        return False
    return spec_of(op.results[0]).size <= most_elements and all(
        isinstance(each, kinds) and not isinstance(each, d.Periodic | d.GatherOp) for each in ops
    )


def _reading_ops(site: Site) -> set[Operation]:
    """The members that lead to the anchor's inputs."""
    found = {value.owner for value in _inputs(site)}
    for op in reversed(site.members):
        if op in found:
            found.update(value.owner for value in op.operands)
    return {op for op in site.members if op in found}


def _is_valid(site: Site) -> bool:
    """Whether each norm is read in the one row that a work group finds the factor of."""
    reading = _reading_ops(site)
    norms = [op for op in site.members if isinstance(op, d.RmsNormOp)]
    for op in reading:
        if any(use.operation not in (*reading, *site.anchors) for use in op.results[0].uses):
            return False
    if not reading.issuperset(norms):
        return False
    if isinstance(site.anchor, AttendingOp):
        return all(normalised_operand(norm) is not None for norm in norms)
    return all(bhwc_of(norm.input).rows == 1 for norm in norms)


class _Shortener:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.steps: dict[object, int] = {}
        """For each op, how many steps it takes until its result is there."""

    def note(self, op: Operation) -> None:
        before = max((self.steps.get(x.owner, 0) for x in outer_operands(op)), default=0)
        is_free = isinstance(op, d.ReshapeOp | d.Constant | d.ReadStateOp)
        self.steps[op] = before if is_free else before + 1

    def awaited(self, site: Site) -> list[Operation]:
        """The light ops that the site would wait for, in an order in which they can run."""
        inputs = _inputs(site)
        most_elements = max(spec_of(value).size for value in inputs)
        read = {*inputs, *(value for op in _reading_ops(site) for value in op.operands)}
        waiting = outer_operands(site.op)
        taken: list[Operation] = []
        while waiting:
            value = max(waiting, key=lambda each: self.steps.get(each.owner, 0))
            op = value.owner
            if not (value in read and isinstance(op, Operation) and _is_light(op, most_elements)):
                break
            if sum(len(members(each)) for each in (op, *taken)) > _MOST_OPS:
                break
            taken.append(op)
            waiting.remove(value)
            waiting += [x for x in outer_operands(op) if x not in waiting]
            read.update(outer_operands(op))
        unavoidable = max((self.steps.get(value.owner, 0) for value in waiting), default=0)
        useful = {op for op in taken if self.steps[op] > unavoidable}
        return [op for op in self.steps if isinstance(op, Operation) and op in useful]

    def shorten(self, op: Operation) -> Operation:
        """Gives the op that then stands in its place."""
        site = Site(op, self.target)
        if "kernel" in op.attributes or site.stages or not (site.members and _inputs(site)):
            return op
        if not (awaited := self.awaited(site)):
            return op
        group = d.FusedOp(list(_copies([*awaited, op])))
        if not _is_valid(Site(group, self.target)):
            group.drop_all_references()
            return op
        Rewriter.replace_op(op, group)
        for each in reversed(awaited):
            if not each.results[0].first_use:
                Rewriter.erase_op(each)
        return group


def _copies(ops: Sequence[Operation]) -> Iterator[d.GraphOp]:
    """Of the ops' members, connected to each other."""
    copied: dict[SSAValue, SSAValue] = {}
    for op in ops:
        for member in members(op):
            yield member.clone(copied)
        copied[op.results[0]] = copied[members(op)[-1].result]


def recompute_inputs(function: FuncOp, target: Target) -> None:
    shortener = _Shortener(target)
    for op in list(function.body.ops):
        shortener.note(shortener.shorten(op))


@dataclass(frozen=True)
class RecomputeInputsPass(TargetedPass):
    """Let one token's product or attention compute the norms and small ops that it would wait for.

    Where launches are joined, a step that only normalises a row takes about as long as one that
    multiplies it. Each work group then computes that row for itself. If others need it too, as they
    do a residual, its own kernel stays, and runs in the same step.
    """

    name = "recompute-inputs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (target := self.resolve(op)).joins:
            for function in entry_functions(op):
                recompute_inputs(function, target)
