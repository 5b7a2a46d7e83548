"""Cuts the graph into the blocks that the cost model expects to run soonest."""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects import FusedOp, GraphOp, ReshapeOp, main_function
from ..dialects.fused import outer_operands
from .fuse_elementwise import MAX_GROUP_OPERANDS, is_view
from .grouping import FormGroups, Member
from .kernels.block_plan import BlockPlan, can_be_stage, tiles_for
from .options import TargetedPass
from .rules import ranked
from .site import Site, needs_kernel
from .target import Target

MAX_STAGES = 16
_LARGE_LAYER_FLOPS = 20_000_000
_PATIENCE_MICROSECONDS = 4.0
"""A block that is this far behind the best cut is not grown further."""


def _depth_first(function: FuncOp) -> list[Member]:
    """The ops in an order that keeps each side branch right before its user."""
    depth: dict[Operation, int] = {}
    producers: dict[Operation, list[Member]] = {}
    for op in function.body.ops:
        owners = (value.owner for value in outer_operands(op))
        producers[op] = [o for o in owners if isinstance(o, GraphOp | FusedOp) and needs_kernel(o)]
        depth[op] = 1 + max((depth[producer] for producer in producers[op]), default=0)
    order: list[Member] = []
    seen: set[Operation] = set()
    stack = [(op, False) for op in reversed(function.body.block.ops) if not needs_kernel(op)]
    while stack:
        op, is_ready = stack.pop()
        if is_ready and isinstance(op, GraphOp | FusedOp) and needs_kernel(op):
            order.append(op)
        elif not is_ready and op not in seen:
            seen.add(op)
            stack.append((op, True))
            stack += [(p, False) for p in sorted(producers[op], key=depth.__getitem__)]
    return order


def _outermost(op: Operation) -> Operation:
    parent = op.parent_op()
    return _outermost(parent) if isinstance(parent, FusedOp) else op


def _is_open(site: Site) -> bool:
    op = site.op
    is_free = isinstance(op, ReshapeOp) or is_view(op)
    return "kernel" not in op.attributes and not is_free and can_be_stage(site)


def _chain(sites: list[Site], last_users: list[float], end: int) -> list[Site]:
    """The sites from `end` backwards, while nothing after `end` needs their results."""
    chain, operands = list[Site](), 0
    for index in range(end, max(end - MAX_STAGES, -1), -1):
        operands += sites[index].derived(_operand_count)
        is_private = index == end or last_users[index] <= end
        if not (is_private and _is_open(sites[index])) or operands > MAX_GROUP_OPERANDS:
            break
        chain.append(sites[index])
    return chain


def _operand_count(site: Site) -> int:
    return len(outer_operands(site.op))


def _cut(sites: list[Site], target: Target) -> list[list[Site]]:
    """Dynamic programming: the best cut of each prefix, ending in each block that fits."""
    position = {site.op: index for index, site in enumerate(sites)}
    last_users = [
        max(position.get(_outermost(use.operation), math.inf) for use in site.op.results[0].uses)
        for site in sites
    ]
    costs, lengths = [0.0], list[int]()
    for end, site in enumerate(sites):
        chain, best, length = _chain(sites, last_users, end), math.inf, 1
        if chain and site.flops >= _LARGE_LAYER_FLOPS:
            best = costs[end] + next(ranked(site, ["conv_tiled", "conv_mma"]), (math.inf,))[0]
        for tile in tiles_for(site.grid, target.compute_units, target.max_threads) if chain else ():
            plan = BlockPlan(site, tile)
            for count, stage in enumerate(chain, 1):
                if not plan.prepend(stage):
                    break
                cost = costs[end + 1 - count] + plan.microseconds
                if cost > best + _PATIENCE_MICROSECONDS or (cost < best and not plan.fits()):
                    break
                if cost < best:
                    best, length = cost, count
        costs.append((best if math.isfinite(best) else costs[end]) + target.launch_microseconds)
        lengths.append(length)
    blocks, end = list[list[Site]](), len(sites)
    while end:
        blocks.append(sites[end - lengths[end - 1] : end])
        end -= lengths[end - 1]
    return blocks


@dataclass(frozen=True)
class FuseBlocksPass(TargetedPass):
    """Fuse neighbouring layers through local memory, where that beats launching each."""

    name = "fuse-blocks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, target = main_function(op), self.resolve(op)
        if not target.launch_microseconds:
            return
        sites = [Site(member, target) for member in _depth_first(function)]
        groups: dict[Operation, list[Member]] = {}
        for block in _cut(sites, target):
            stages = [site.op for site in block if isinstance(site.op, GraphOp | FusedOp)]
            groups[stages[-1]] = stages
        FormGroups(groups, as_stages=True).apply_to(function)
