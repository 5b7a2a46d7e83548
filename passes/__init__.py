"""Rewrites of the graph, one file a pass."""

from .merge_padding import MergePaddingPass
from .optimize import OptimizePass
from .pool_to_mean import PoolToMeanPass

__all__ = ["MergePaddingPass", "OptimizePass", "PoolToMeanPass"]
