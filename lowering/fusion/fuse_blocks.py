"""Cuts the graph into the blocks that the cost model expects to run soonest."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import FusedOp, GraphOp
from ...dialects.control import block_of
from ...dialects.fused import outer_operands
from ...dialects.signatures import entry_functions
from ..kernels.conv.separable_cpu import is_separable, repays_fusing
from ..selection.site import Site, launching_blocks, needs_kernel
from ..vendors.options import TargetedPass
from .block_cuts import best_blocks
from .block_prices import is_open, operand_count
from .fuse_elementwise import MAX_GROUP_OPERANDS
from .grouping import FormGroups, Member


def _depth_first(block: Block) -> list[Member]:
    """The ops in an order that keeps each side branch right before its user."""
    depth: dict[Operation, int] = {}
    producers: dict[Operation, list[Member]] = {}
    for op in block.ops:
        owners = (value.owner for value in outer_operands(op) if block_of(value) is block)
        producers[op] = [o for o in owners if isinstance(o, GraphOp | FusedOp) and needs_kernel(o)]
        depth[op] = 1 + max((depth[producer] for producer in producers[op]), default=0)
    order: list[Member] = []
    seen: set[Operation] = set()
    stack = [(op, False) for op in reversed(block.ops) if not needs_kernel(op)]
    while stack:
        op, is_ready = stack.pop()
        if is_ready and isinstance(op, GraphOp | FusedOp) and needs_kernel(op):
            order.append(op)
        elif not is_ready and op not in seen:
            seen.add(op)
            stack.append((op, True))
            stack += [(p, False) for p in sorted(producers[op], key=depth.__getitem__)]
    return order


def _separable_pairs(sites: list[Site]) -> list[list[Site]]:
    """A CPU repeats no work to save a launch, so it fuses only what needs no halo."""
    by_result: dict[SSAValue, Site] = {s.op.results[0]: s for s in sites if is_open(s)}
    pairs = (
        [by_result[site.anchor.operands[0]], site]
        for site in by_result.values()
        if site.anchor and site.anchor.operands[0] in by_result
    )
    return [
        pair
        for pair in pairs
        if is_separable(*pair)
        and repays_fusing(*pair)
        and sum(map(operand_count, pair)) <= MAX_GROUP_OPERANDS
    ]


def _by_last_stage(blocks: list[list[Site]]) -> dict[Operation, list[Member]]:
    groups = ([s.op for s in block if isinstance(s.op, GraphOp | FusedOp)] for block in blocks)
    return {stages[-1]: stages for stages in groups}


@dataclass(frozen=True)
class FuseBlocksPass(TargetedPass):
    """Fuse neighbouring layers through local memory, where that beats launching each."""

    name = "fuse-blocks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.resolve(op)
        for function in entry_functions(op):
            if target.forms_blocks:
                cut = _separable_pairs if target.vendor.fuses_separable else best_blocks
                blocks = [
                    stages
                    for ops in launching_blocks(function.body.block)
                    for stages in cut([Site(member, target) for member in _depth_first(ops)])
                ]
                FormGroups(_by_last_stage(blocks), as_stages=True).apply_to(function)
