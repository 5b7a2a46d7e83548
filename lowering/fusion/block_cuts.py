"""Finds the cheapest way to cut a sequence of layers into blocks."""

import math

from ..selection.site import Site, outermost
from .block_prices import Prices, chain_ending_at, prices_of

_LAUNCH_WEIGHTS = (0.05, 0.2, 0.4, 0.7, 1.0, 1.5)
"""How much of a launch's host time may fail to hide behind the device's work. Each is tried."""


class _Cut:
    """Dynamic programming: the cheapest cut of each prefix, at a given cost for a launch."""

    def __init__(self, launch_cost: float) -> None:
        self.launch_cost = launch_cost
        self.costs = [0.0]
        self._last_blocks: list[tuple[int, float]] = []

    def extend(self, prices: Prices) -> None:
        count = min(prices, key=lambda count: self.costs[-count] + prices[count])
        self.costs.append(self.costs[-count] + prices[count] + self.launch_cost)
        self._last_blocks.append((count, prices[count]))

    def blocks(self) -> list[tuple[slice, float]]:
        found: list[tuple[slice, float]] = []
        end = len(self._last_blocks)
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


def best_blocks(sites: list[Site]) -> list[list[Site]]:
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
    cuts = [_Cut(share * target.device.launch_us) for share in shares]
    for end in range(len(sites)):
        prices = prices_of(chain_ending_at(sites, last_users, end), cuts[-1].costs, target)
        for cut in cuts:
            cut.extend(prices)
    best = min(cuts, key=lambda cut: cut.finish_time(target.device.launch_us))
    return [sites[stages] for stages, _ in best.blocks()]
