"""Cuts the graph into the blocks that the cost model expects to run soonest."""

import math
from dataclasses import dataclass
from itertools import islice

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import FusedOp, GraphOp, ReshapeOp
from ...dialects.control import block_of
from ...dialects.fused import outer_operands
from ...dialects.signatures import entry_functions
from ..kernels.block.block_plan import BlockPlan, can_be_stage, tiles_for
from ..kernels.conv.separable_cpu import is_separable
from ..selection.rules import ranked
from ..selection.site import Site, launching_blocks, needs_kernel, outermost
from ..target import Target
from ..vendors.options import TargetedPass
from .fuse_elementwise import MAX_GROUP_OPERANDS, is_view
from .grouping import FormGroups, Member

MAX_STAGES = 16
"""Halos outgrow local memory well before this, and the search is quadratic in it."""
_LARGE_LAYER_FLOPS = 20_000_000
"""Below this a layer is bound by its launch, so a block's rivals need no weighing."""
_PATIENCE_MICROSECONDS = 4.0
"""A tile that is this far behind the best one for the same stages is not grown further."""
_UNKNOWN_MICROSECONDS = 6.0
"""For the kernels that have no cost model."""
_LAUNCH_WEIGHTS = (0.05, 0.2, 0.4, 0.7, 1.0, 1.5)
"""How much of a launch's host time may fail to hide behind the device's work. Each is tried."""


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


Prices = dict[int, float]
"""For the blocks that end at one site: the device's microseconds, by the number of stages."""


def _prices(chain: list[Site], prefix_costs: list[float], target: Target) -> Prices:
    """`prefix_costs`, the best cut of each prefix so far, only serves to end hopeless searches."""
    if not chain:
        return {1: _UNKNOWN_MICROSECONDS}
    site, prices = chain[0], Prices()
    if site.flops >= _LARGE_LAYER_FLOPS or target.joins:
        prices.update((1, us) for us, _ in islice(ranked(site, target.block_rivals), 1))
    before = prefix_costs[: -len(chain) - 1 : -1]
    best = before[0] + prices.get(1, math.inf)
    for tile in tiles_for(site.bhwc, target.compute_units, target.largest_group):
        plan = BlockPlan(site, tile)
        for count, stage in enumerate(chain, 1):
            if not plan.prepend(stage):
                break
            price = plan.microseconds
            if price > prices.get(count, math.inf) + _PATIENCE_MICROSECONDS:
                break
            # A cut in an awkward place costs a launch, which a few more stages may win back.
            if min(before[count - 1 : count + 3]) + price > best:
                break
            if price < prices.get(count, math.inf):
                if not plan.fits():
                    break
                prices[count], best = price, min(best, before[count - 1] + price)
    return {1: _UNKNOWN_MICROSECONDS} | prices


class _Cut:
    """Dynamic programming: the cheapest cut of each prefix, at a given cost for a launch."""

    def __init__(self, launch_cost: float) -> None:
        self.launch_cost, self.costs, self._last_blocks = (
            launch_cost,
            [0.0],
            list[tuple[int, float]](),
        )

    def extend(self, prices: Prices) -> None:
        count = min(prices, key=lambda count: self.costs[-count] + prices[count])
        self.costs.append(self.costs[-count] + prices[count] + self.launch_cost)
        self._last_blocks.append((count, prices[count]))

    def blocks(self) -> list[tuple[slice, float]]:
        found, end = list[tuple[slice, float]](), len(self._last_blocks)
        while end:
            count, price = self._last_blocks[end - 1]
            found.append((slice(end - count, end), price))
            end -= count
        return found[::-1]

    def finish_time(self, launch_microseconds: float) -> float:
        """A kernel starts once the host has launched it and the one before it is done."""
        time = 0.0
        for launched, (_, price) in enumerate(self.blocks(), 1):
            time = max(time, launched * launch_microseconds) + price
        return time


def _best_blocks(sites: list[Site]) -> list[list[Site]]:
    """Host and device work side by side, so a launch is worth more the further the host lags."""
    if not sites:
        return []
    target = sites[0].target
    position = {site.op: index for index, site in enumerate(sites)}
    last_users = [
        max(
            (position.get(outermost(use.operation), math.inf) for use in site.op.results[0].uses),
            default=math.inf,
        )
        for site in sites
    ]
    shares = (0,) if target.joins else _LAUNCH_WEIGHTS
    cuts = [_Cut(share * target.launch_microseconds) for share in shares]
    for end in range(len(sites)):
        prices = _prices(_chain(sites, last_users, end), cuts[-1].costs, target)
        for cut in cuts:
            cut.extend(prices)
    best = min(cuts, key=lambda cut: cut.finish_time(target.launch_microseconds))
    return [sites[stages] for stages, _ in best.blocks()]


def _separable_pairs(sites: list[Site]) -> list[list[Site]]:
    """A CPU repeats no work to save a launch, so it fuses only what needs no halo."""
    by_result: dict[SSAValue, Site] = {s.op.results[0]: s for s in sites if _is_open(s)}
    pairs = (
        [by_result[site.anchor.operands[0]], site]
        for site in by_result.values()
        if site.anchor and site.anchor.operands[0] in by_result
    )
    return [
        pair
        for pair in pairs
        if is_separable(*pair) and sum(map(_operand_count, pair)) <= MAX_GROUP_OPERANDS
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
            if target.launch_microseconds or target.fuses_separable:
                cut = _separable_pairs if target.fuses_separable else _best_blocks
                blocks = [
                    stages
                    for ops in launching_blocks(function.body.block)
                    for stages in cut([Site(member, target) for member in _depth_first(ops)])
                ]
                FormGroups(_by_last_stage(blocks), as_stages=True).apply_to(function)
