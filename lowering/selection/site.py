"""A group or a lone op, seen as the work of one kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ... import dialects as d
from ...dialects.control import RepeatOp, bodies
from ...dialects.fused import members
from ...dialects.layout import Bhwc, bhwc_of
from ...dialects.target import computes_floats
from ..target import Target

T = TypeVar("T")


def aligned_operands(op: Operation) -> list[SSAValue]:
    return op.aligned_operands() if isinstance(op, d.GraphOp) else []


def chosen_kernel(op: Operation) -> d.Choice | None:
    attribute = op.attributes.get("kernel")
    return attribute.data if isinstance(attribute, d.KernelAttr) else None


def needs_kernel(op: Operation) -> bool:
    """Whether this op of a function's body computes a tensor on the device."""
    return isinstance(op, d.GraphOp | d.FusedOp) and not isinstance(op, d.Constant)


VIEW = d.Choice("view")
"""The choice for an op that costs no launch, since its result lies where its operands do."""


LOOP = "loop"
"""The kernel that runs all steps of a `tflgpu.repeat`."""


def is_one_kernel(op: Operation | None) -> bool:
    """Whether it is a loop that takes one launch in all."""
    return (
        isinstance(op, RepeatOp)
        and (choice := chosen_kernel(op)) is not None
        and choice.kernel == LOOP
    )


def launching_blocks(block: Block) -> Iterator[Block]:
    """The block, and those of the loops and branches in it whose ops have launches of their own."""
    yield block
    for op in block.ops:
        for body in () if is_one_kernel(op) else bodies(op):
            yield from launching_blocks(body.block)


def launching_ops(block: Block) -> Iterator[Operation]:
    """Those that have a kernel or are views, in the order written."""
    for op in block.ops:
        if needs_kernel(op) or is_one_kernel(op):
            yield op
        else:
            yield from (inner for body in bodies(op) for inner in launching_ops(body.block))


def outermost(op: Operation) -> Operation:
    """The group that an op belongs to, or else the op."""
    parent = op.parent_op()
    return outermost(parent) if isinstance(parent, d.FusedOp) else op


@dataclass(frozen=True, eq=False)
class Site:
    op: Operation
    target: Target
    """In f32, if the op is exempt from half precision."""
    _derived: dict[Any, Any] = field(default_factory=dict[Any, Any])

    def __post_init__(self) -> None:
        if computes_floats(self.op):
            object.__setattr__(self, "target", self.target.changed(precision="f32"))

    def derived(self, analyse: Callable[[Site], T]) -> T:
        """The result of an analysis, which is run once however many tile sizes are weighed."""
        if analyse not in self._derived:
            self._derived[analyse] = analyse(self)
        return self._derived[analyse]

    @cached_property
    def members(self) -> list[d.GraphOp]:
        if isinstance(self.op, RepeatOp):
            return [op for stage in self.stages for op in stage.members]
        return members(self.op)

    @cached_property
    def stages(self) -> list[Site]:
        """Those of a block or of a loop; otherwise none."""
        if isinstance(self.op, RepeatOp):
            ops = (op for op in self.op.body.ops if needs_kernel(op) and chosen_kernel(op) != VIEW)
            return [Site(op, self.target) for op in ops]
        stages = self.op.stages if isinstance(self.op, d.FusedOp) else []
        return [Site(stage, self.target) for stage in stages]

    @property
    def root(self) -> SSAValue:
        """The result, as the last op inside defines it."""
        return self.members[-1].result

    @cached_property
    def bhwc(self) -> Bhwc:
        return bhwc_of(self.root)

    @cached_property
    def anchors(self) -> list[d.GraphOp]:
        """The ops whose results the rest of the group only finishes, element by element."""
        aligned: set[SSAValue] = set() if self.stages else {self.root}
        found: list[d.GraphOp] = []
        for op in reversed(self.members):
            if op.result in aligned and isinstance(op, d.Anchor):
                found.insert(0, op)
            elif op.result in aligned:
                aligned.update(aligned_operands(op))
        return found

    @cached_property
    def anchor(self) -> d.GraphOp | None:
        """The last of them. Few groups have more than one."""
        return self.anchors[-1] if self.anchors else None

    def anchor_as(self, kind: type[T]) -> T:
        """For a kernel that has taken the site, and so knows what its anchor is."""
        assert isinstance(self.anchor, kind)
        return self.anchor

    @cached_property
    def inner_norms(self) -> list[d.RmsNormOp]:
        """Those among the reads of its anchor, but for one that the anchor absorbs."""
        norms = [] if self.stages else [op for op in self.members if isinstance(op, d.RmsNormOp)]
        return [op for op in norms if not any(op is it or it.absorbs(op) for it in self.anchors)]

    @property
    def multiplies_integers(self) -> bool:
        return isinstance(self.anchor, d.ContractionOp) and self.anchor.is_integer

    @property
    def element_bytes(self) -> int:
        """For cost models: of the tensors that it reads, by and large."""
        if self.multiplies_integers:
            return 1
        return 2 if self.target.stores_half else 4

    @property
    def has_runtime_weights(self) -> bool:
        anchor = self.anchor
        return isinstance(anchor, d.MatMulOp) or (
            isinstance(anchor, d.WeightedOp) and not d.is_constant(anchor.weights)
        )

    @cached_property
    def lane_bytes(self) -> int:
        """Of its widest element type, as a register holds it. A mean of integers may take 8."""
        means = (op for op in self.members if isinstance(op, d.MeanOp))
        if any(d.dtype_of(op.input).kind != "f" for op in means):
            return 8
        values = (value for op in self.members for value in (*op.operands, op.result))
        return 8 if any(d.dtype_of(value).name in ("int64", "uint32") for value in values) else 4

    @cached_property
    def flops(self) -> int:
        steps = self.op.count.data if isinstance(self.op, RepeatOp) else 1
        return steps * sum(op.flops for op in self.members)


def launched_sites(function: FuncOp, target: Target) -> list[Site]:
    """Those of a function whose kernels are selected, in the order of launch."""
    ops = (op for op in launching_ops(function.body.block) if chosen_kernel(op) != VIEW)
    return [Site(op, target) for op in ops]
