"""What the cost model expects each possible block to take."""

import math
from itertools import islice

from ...dialects import ReshapeOp
from ...dialects.fused import outer_operands
from ..kernels.block.block_plan import BlockPlan, can_be_stage, tiles_for
from ..selection.rules import ranked
from ..selection.site import Site
from ..target import Target
from .fuse_elementwise import MAX_GROUP_OPERANDS, is_view

MAX_STAGES = 16
"""Halos outgrow local memory well before this, and the search is quadratic in it."""
_LARGE_LAYER_FLOPS = 20_000_000
"""Below this a layer is bound by its launch, so a block's rivals need no weighing."""
_PATIENCE_MICROSECONDS = 4.0
"""A tile that is this far behind the best one for the same stages is not grown further."""
_UNKNOWN_MICROSECONDS = 6.0
"""For the kernels that have no cost model."""


def is_open(site: Site) -> bool:
    op = site.op
    is_free = isinstance(op, ReshapeOp) or is_view(op)
    return "kernel" not in op.attributes and not is_free and can_be_stage(site)


def chain_ending_at(sites: list[Site], last_users: list[float], end: int) -> list[Site]:
    """The sites from `end` backwards, while nothing after `end` needs their results."""
    chain: list[Site] = []
    operands = 0
    for index in range(end, max(end - MAX_STAGES, -1), -1):
        operands += sites[index].derived(operand_count)
        is_private = index == end or last_users[index] <= end
        if not (is_private and is_open(sites[index])) or operands > MAX_GROUP_OPERANDS:
            break
        chain.append(sites[index])
    return chain


def operand_count(site: Site) -> int:
    return len(outer_operands(site.op))


Prices = dict[int, float]
"""For the blocks that end at one site: the device's microseconds, by the number of stages."""


def prices_of(chain: list[Site], prefix_costs: list[float], target: Target) -> Prices:
    """`prefix_costs`, the best cut of each prefix so far, only serves to end hopeless searches."""
    if not chain:
        return {1: _UNKNOWN_MICROSECONDS}
    site = chain[0]
    prices = Prices()
    if site.flops >= _LARGE_LAYER_FLOPS or target.joins:
        prices.update((1, us) for us, _ in islice(ranked(site, target.vendor.block_rivals), 1))
    before = prefix_costs[: -len(chain) - 1 : -1]
    best = before[0] + prices.get(1, math.inf)
    for tile in tiles_for(site.bhwc, target.device.compute_units, target.largest_group):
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
                prices[count] = price
                best = min(best, before[count - 1] + price)
    return {1: _UNKNOWN_MICROSECONDS} | prices
