"""Non-maximum suppression. The runtime calls this too, as a detector's final host step."""

import numpy as np

from ..dialects import Suppression, SuppressOp
from ..dialects.tensors import Array
from .registry import meaning


def _overlaps(box: Array, others: Array) -> Array:
    """Intersection over union; zero where either box is empty."""
    area, areas = np.prod(box[2:] - box[:2]), np.prod(others[:, 2:] - others[:, :2], axis=1)
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.prod(np.maximum(sides, 0), axis=1)
    with np.errstate(all="ignore"):
        return np.where((area > 0) & (areas > 0), shared / (area + areas - shared), 0)


def _survivors(boxes: Array, scores: Array, options: Suppression, limit: int) -> list[int]:
    """The best boxes that overlap no better one, best first."""
    order = np.flatnonzero(scores >= np.float32(options.score_threshold))
    order = order[np.argsort(-scores[order], kind="stable")]
    kept: list[int] = []
    while len(order) and len(kept) < limit:
        best, rest = int(order[0]), order[1:]
        kept.append(best)
        order = rest[~(_overlaps(boxes[best], boxes[rest]) > options.iou_threshold)]
    return kept


def suppress(options: Suppression, boxes: Array, scores: Array) -> list[Array]:
    """Boxes, classes, scores and their count. Unused slots hold zeros."""
    boxes, scores = boxes[0], scores[0]
    found: dict[int, tuple[int, int]] = {}
    if options.detections_per_class:
        pairs = [
            (box, label)
            for label in range(scores.shape[1])
            for box in _survivors(boxes, scores[:, label], options, options.detections_per_class)
        ]
        found.update(enumerate(sorted(pairs, key=lambda p: -scores[p])[: options.max_detections]))
        count = len(found)
    else:
        kept = _survivors(boxes, scores.max(axis=1), options, options.max_detections)
        for rank, box in enumerate(kept):
            labels = np.argsort(-scores[box], kind="stable")[: options.classes_per_detection]
            for slot, label in enumerate(labels, rank * options.classes_per_detection):
                found[slot] = (box, int(label))
        count = len(kept)
    results = [np.zeros(shape, np.float32) for shape in options.result_shapes()]
    for slot, (box, label) in found.items():
        results[0][0, slot], results[1][0, slot] = boxes[box], label
        results[2][0, slot] = scores[box, label]
    results[3][0] = count
    return results


@meaning(SuppressOp)
def suppress_op(op: SuppressOp, boxes: Array, scores: Array) -> list[Array]:
    return suppress(op.options, boxes, scores)
