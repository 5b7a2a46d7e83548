"""NumPy meaning of the ops that pick the best scores."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..dialects.ranking import NonMaxSuppressionOp, TopKOp
from ..dialects.tensors import Array
from .registry import meaning


@meaning(TopKOp)
def top_k(op: TopKOp, x: Array) -> list[Array]:
    # Reversed before and after an ascending sort, equal elements are back in their order.
    ascending = x.shape[-1] - 1 - np.argsort(x[..., ::-1], axis=-1, kind="stable")
    indices = ascending[..., ::-1][..., : op.k.data]
    return [np.take_along_axis(x, indices, -1), indices]


def _overlaps(box: Array, boxes: Array) -> Array:
    """Intersections over unions, for boxes whose lower corner comes first."""
    sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared = np.maximum(sides, 0).prod(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.where(shared > 0, shared / ((box[2:] - box[:2]).prod() + areas - shared), 0)


def _decays(overlaps: Array, sigma: Array) -> Array:
    """The factors for the scores."""
    return np.where((overlaps > 0) & (sigma > 0), np.exp(-0.5 / sigma * overlaps * overlaps), 1)


def _picks_by_index(
    boxes: Array, scores: Array, iou_threshold: Array, score_threshold: Array, sigma: Array
) -> Iterator[tuple[int, float]]:
    live = np.flatnonzero(scores > score_threshold)
    scores = scores[live]
    while len(live):
        best = scores.argmax()
        yield int(live[best]), float(scores[best])
        overlaps = _overlaps(boxes[live[best]], boxes[live])
        scores = scores * _decays(overlaps, sigma)
        stays = ~(overlaps >= iou_threshold) & (scores > score_threshold) & (live != live[best])
        live = live[stays]
        scores = scores[stays]


class _Candidate(NamedTuple):
    score: np.float32
    box: int
    compared: int
    """With this many of the picks."""


class _Heap(list[_Candidate]):
    """Equal scores leave it in the order of `std::priority_queue` in LiteRT's Linux builds."""

    def _rise(self, hole: int, new: _Candidate) -> None:
        while hole and self[parent := (hole - 1) // 2].score < new.score:
            self[hole] = self[parent]
            hole = parent
        self[hole] = new

    def put(self, new: _Candidate) -> None:
        self.append(new)
        self._rise(len(self) - 1, new)

    def take(self) -> _Candidate:
        best = self[0]
        last = self.pop()
        hole = 0
        while (child := 2 * hole + 1) < len(self):
            if child + 1 < len(self) and self[child + 1].score >= self[child].score:
                child += 1
            self[hole] = self[child]
            hole = child
        if self:
            self._rise(hole, last)
        return best


def _picks_by_heap(
    boxes: Array, scores: Array, iou_threshold: Array, score_threshold: Array, sigma: Array
) -> Iterator[tuple[int, float]]:
    heap = _Heap()
    picks = list[int]()
    for box in np.flatnonzero(scores > score_threshold).tolist():
        heap.put(_Candidate(scores[box], box, 0))
    most = len(heap)
    while heap and len(picks) < most:
        old, box, compared = heap.take()
        count = len(picks)
        overlaps = _overlaps(boxes[box], boxes[picks[compared:]])[::-1]
        steps = np.cumprod([old, *_decays(overlaps, sigma)])
        if (overlaps >= iou_threshold).any() or not (steps > score_threshold).all():
            continue
        if steps[-1] == old:
            picks.append(box)
            yield box, float(old)
        heap.put(_Candidate(steps[-1], box, count))


@meaning(NonMaxSuppressionOp)
def non_max_suppression(
    op: NonMaxSuppressionOp, boxes: Array, scores: Array, *settings: Array
) -> list[Array]:
    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    indices, kept = np.zeros((2, len(scores), op.limit.data))
    counts = np.zeros(len(scores))
    picks = _picks_by_heap if op.order.data == "heap" else _picks_by_index
    for row, own in enumerate(scores):
        for slot, pick in enumerate(islice(picks(boxes, own, *settings), op.limit.data)):
            indices[row, slot], kept[row, slot] = pick
            counts[row] = slot + 1
    return [indices, kept, counts]
