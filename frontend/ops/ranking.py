"""Ops that pick the best scores."""

import numpy as np

from ...dialects.ranking import NonMaxSuppressionOp, TopKOp
from ...dialects.tensors import require
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from .registry import Kind, translates


@translates("TOPK_V2", inputs=2, kind=Kind.COPIES)
def top_k(node: Node, graph: Builder) -> list[Value]:
    """Along the last axis, largest first. Equal elements keep their order."""
    (k,) = node.integers(1, "k", 1)
    shape = node.shape(0)
    index_type = node.outputs[-1].type
    require(index_type in ("INT16", "INT32"), "its indices must be int16 or int32")
    index_dtype = np.dtype(index_type.lower())
    require(
        shape and shape[-1] <= np.iinfo(index_dtype).max,
        f"{index_dtype} can't index the last axis of {list(shape)}",
    )
    if k <= 0 or 0 in shape[:-1]:
        empty = (*shape[:-1], max(k, 0))
        return [np.zeros(empty, node.result_dtype), np.zeros(empty, index_dtype)]
    graph.append(op := TopKOp(node.input(0), k))
    return [op.result, graph.cast(op.results[1], index_dtype)]


@translates("NON_MAX_SUPPRESSION_V4", inputs=5)
@translates("NON_MAX_SUPPRESSION_V5", inputs=6)
def non_max_suppression(node: Node, graph: Builder) -> list[Value]:
    """Hard or soft. The thresholds may vary. Results have the largest size, padded with zeros."""
    (limit,) = node.integers(2, "largest count", 1)
    is_soft = node.has(5)
    require(limit >= 0, f"its largest count, {limit}, is negative")
    require(len(node.shape(1)) == 1, f"its scores must have rank 1, not {len(node.shape(1))}")
    results: list[Value]
    if limit and node.shape(1)[0]:
        sigma = node.input(5) if is_soft else graph.constant(0, np.float32)
        settings = (graph.reshape(x, ()) for x in (node.input(3), node.input(4), sigma))
        iou_threshold, score_threshold, sigma = settings
        scores = graph.reshape(node.input(1), (1, *node.shape(1)))
        op = NonMaxSuppressionOp(
            node.input(0), scores, iou_threshold, score_threshold, sigma, limit, "heap"
        )
        graph.append(op)
        results = list(map(graph.reshape, op.results, [(limit,), (limit,), ()]))
    else:
        zeros = [graph.constant(0, dtype) for dtype in (np.int32, np.float32, np.int32)]
        results = list(map(graph.broadcast, zeros, [(limit,), (limit,), ()]))
    return results if is_soft else results[::2]
