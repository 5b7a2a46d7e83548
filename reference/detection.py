"""NumPy meaning of `tflgpu.suppress`. The runtime calls this too, for a program that holds one."""

import numpy as np

from ..dialects import Suppression, SuppressOp
from ..dialects.tensors import Array
from .registry import meaning


def _survivors(boxes: Array, scores: Array, options: Suppression, limit: int) -> list[int]:
    """The best boxes that overlap no better one, best first. An empty box overlaps none."""
    order = np.flatnonzero(scores >= np.float32(options.score_threshold))
    order = order[np.argsort(-scores[order], kind="stable")]
    starts, ends = np.ascontiguousarray(boxes[order].T).reshape(2, 2, len(order))
    is_open = np.ones(len(order), bool)
    kept = list[int]()
    with np.errstate(all="ignore"):
        areas = np.multiply(*(ends - starts))
        while len(kept) < limit and is_open.any():
            best = int(is_open.argmax())
            kept.append(int(order[best]))
            sides = np.minimum(ends[:, best, None], ends) - np.maximum(
                starts[:, best, None], starts
            )
            shared = np.multiply(*np.maximum(sides, 0))
            has_area = (areas[best] > 0) & (areas > 0)
            overlaps = np.where(has_area, shared / (areas[best] + areas - shared), 0)
            is_open &= ~(overlaps > options.iou_threshold)
            is_open[best] = False
    return kept


def suppress(options: Suppression, boxes: Array, scores: Array) -> list[Array]:
    """Boxes, classes, scores and their count. Unused slots hold zeros."""
    boxes = boxes[0]
    scores = scores[0]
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
        results[0][0, slot] = boxes[box]
        results[1][0, slot] = label
        results[2][0, slot] = scores[box, label]
    results[3][0] = count
    return results


@meaning(SuppressOp)
def suppress_op(op: SuppressOp, boxes: Array, scores: Array) -> list[Array]:
    return suppress(op.options, boxes, scores)
