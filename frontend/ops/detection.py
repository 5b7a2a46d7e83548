"""The post-processing op of SSD detectors."""

import importlib
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.ranking import NonMaxSuppressionOp, TopKOp
from ...dialects.tensors import require
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from ..tflite.overrides import DETECTION
from .registry import translates

_flexbuffers: Any = importlib.import_module("flatbuffers.flexbuffers")
"""It has no type annotations."""

_COUNTS = ("max_detections", "max_classes_per_detection", "num_classes")
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_THRESHOLDS = ("nms_score_threshold", "nms_iou_threshold")
_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": 0}
_MOST_DETECTIONS = 2**20
_SMALLEST_NORMAL = 2.0**-126
_FLEXBUFFER_ERRORS = (struct.error, ArithmeticError, LookupError, TypeError, ValueError)


def _read_options(node: Node) -> dict[str, Any]:
    options: dict[str, Any] = dict(_DEFAULTS)
    try:
        table: Any = _flexbuffers.GetRoot(node.operator.custom_options.tobytes()).AsMap
        for name in (*_COUNTS, *_DEFAULTS, *_SCALES, *_THRESHOLDS):
            try:
                options[name] = (
                    table[name].AsFloat if name in _SCALES + _THRESHOLDS else table[name].AsInt
                )
            except KeyError:
                require(name in options, f"its options lack {name}")
    except _FLEXBUFFER_ERRORS:
        raise VerifyException("its options are damaged") from None
    return options


def _decode_boxes(
    graph: Builder, encodings: SSAValue, anchors: SSAValue, scales: list[float]
) -> SSAValue:
    """From offsets against [y, x, height, width] anchors to [top, left, bottom, right]."""

    def halves(x: SSAValue) -> tuple[SSAValue, SSAValue]:
        last = len(d.shape_of(x)) - 1
        return graph.slice_axis(x, last, range(2)), graph.slice_axis(x, last, range(2, 4))

    shift, growth = halves(encodings)
    anchor_centre, anchor_size = halves(anchors)
    shift = graph.add(d.DivOp(shift, graph.like(scales[:2], shift)))
    centre = graph.add(d.AddOp(graph.add(d.MulOp(shift, anchor_size)), anchor_centre))
    growth = graph.add(d.ExpOp(graph.add(d.DivOp(growth, graph.like(scales[2:], growth)))))
    half_anchor = graph.add(d.MulOp(anchor_size, graph.like(0.5, anchor_size)))
    reach = graph.add(d.MulOp(growth, half_anchor))
    return graph.concat([graph.add(d.SubOp(centre, reach)), graph.add(d.AddOp(centre, reach))], 2)


class _Detections(NamedTuple):
    """Matrices with a row for each detection, and how many of the rows are in use."""

    boxes: SSAValue
    """Indices."""
    labels: SSAValue
    scores: SSAValue
    used: SSAValue


def _suppress(
    graph: Builder, corners: SSAValue, scores: SSAValue, limit: int, options: dict[str, Any]
) -> Sequence[SSAValue]:
    """Here a score at its threshold takes part, and an overlap at its threshold is allowed."""
    score, iou = (np.float32(options[name]) for name in _THRESHOLDS)
    # Next to zero are only denormals, which a GPU may take for zero.
    above = np.nextafter(iou, np.float32(np.inf)) if iou else _SMALLEST_NORMAL
    below = np.nextafter(score, np.float32(-np.inf)) if score else -_SMALLEST_NORMAL
    too_close, too_low, sigma = (graph.like(value, scores) for value in (above, below, 0))
    graph.append(op := NonMaxSuppressionOp(corners, scores, too_close, too_low, sigma, limit))
    return op.results


def _is_used(graph: Builder, slots: int, counts: SSAValue) -> SSAValue:
    """For each count, a row that is true in that many slots."""
    counts = graph.reshape(counts, (*d.shape_of(counts), 1))
    return graph.add(d.LessOp(graph.like(np.arange(slots), counts), counts))


def _across_classes(
    graph: Builder, corners: SSAValue, scores: SSAValue, options: dict[str, Any]
) -> _Detections:
    """The fast form: boxes compete by their best scores, and each winner has a row of labels."""
    boxes, classes = d.shape_of(scores)
    limit = options["max_detections"]
    best = graph.reshape(graph.add(d.ReduceMaxOp(scores, [1])), (1, boxes))
    picks, _, count = _suppress(graph, corners, best, limit, options)
    picked = graph.add(d.GatherOp(scores, graph.reshape(picks, (limit,)), 0))
    graph.append(ranked := TopKOp(picked, min(options["max_classes_per_detection"], classes)))
    picks = graph.broadcast(graph.reshape(picks, (limit, 1)), d.shape_of(ranked.result))
    return _Detections(picks, ranked.results[1], ranked.result, count)


def _within_classes(
    graph: Builder, corners: SSAValue, scores: SSAValue, options: dict[str, Any]
) -> _Detections:
    """The regular form: each class has its own winners, and the best of all those are kept."""
    boxes, classes = d.shape_of(scores)
    limit = options["max_detections"]
    each = min(options["detections_per_class"], limit, boxes)
    picks, kept, counts = _suppress(graph, corners, graph.transpose(scores, [1, 0]), each, options)
    kept = graph.add(d.SelectOp(_is_used(graph, each, counts), kept, graph.like(-np.inf, kept)))
    limit = min(limit, classes * each)
    graph.append(ranked := TopKOp(graph.reshape(kept, (classes * each,)), limit))
    best, places = (graph.reshape(result, (limit, 1)) for result in ranked.results)
    return _Detections(
        graph.add(d.GatherOp(graph.reshape(picks, (classes * each,)), places, 0)),
        graph.add(d.DivOp(places, graph.like(each, places))),
        best,
        graph.add(d.MinimumOp(graph.add(d.SumOp(counts, [0])), graph.like(limit, counts))),
    )


def _results(
    graph: Builder, corners: SSAValue, found: _Detections, rows: int, columns: int
) -> list[Value]:
    """Boxes, labels and scores in `rows * columns` slots, and the count, all as floats."""
    height, width = d.shape_of(found.scores)
    is_used = graph.reshape(_is_used(graph, height, found.used), (height, 1, 1))

    def in_slots(x: SSAValue, *entry: int) -> SSAValue:
        x = graph.reshape(graph.cast(x, np.float32), (height, width, math.prod(entry)))
        x = graph.add(d.SelectOp(is_used, x, graph.like(0, x)))
        x = graph.pad(x, (0, 0, 0), (rows - height, columns - width, 0))
        return graph.reshape(x, (1, rows * columns, *entry))

    boxes = in_slots(graph.add(d.GatherOp(corners, found.boxes, 0)), 4)
    count = graph.cast(found.used, np.float32)
    return [boxes, in_slots(found.labels), in_slots(found.scores), count]


@translates(DETECTION, inputs=3, custom=True)
def detection_postprocess(node: Node, graph: Builder) -> list[Value]:
    """Fast or regular. Its outputs are floats, whatever the file declares. Unused slots hold 0."""
    options = _read_options(node)
    boxes, scores, anchors = map(node.shape, range(3))
    require(
        len(boxes) == len(scores) == 3
        and boxes[:2] == scores[:2]
        and boxes[2] >= 4
        and anchors == (boxes[1], 4),
        "takes boxes [1, N, 4 or more], scores [1, N, classes] and anchors [N, 4]",
    )
    background = scores[2] - options["num_classes"]
    require(background in (0, 1), f"has {scores[2]} scores for {options['num_classes']} classes")
    rows = options["max_detections"]
    columns = options["max_classes_per_detection"]
    per_class = options["detections_per_class"] if options["use_regular_nms"] else 1
    require(
        min(rows, columns, per_class) > 0 and rows * columns <= _MOST_DETECTIONS,
        f"its counts of detections must be from 1 to {_MOST_DETECTIONS:,}",
    )
    require(
        boxes[0] == 1 and min(boxes[1], options["num_classes"]) > 0,
        "takes a batch of 1, with at least one box and one class",
    )
    scales = [options[name] for name in _SCALES]
    with np.errstate(over="ignore"):
        corners = _decode_boxes(graph, node.input(0), node.input(2), scales)
        corners = graph.reshape(corners, anchors)
        by_class = graph.reshape(node.input(1), scores[1:])
        by_class = graph.slice_axis(by_class, 1, range(background, scores[2]))
        if options["use_regular_nms"]:
            found = _within_classes(graph, corners, by_class, options)
            return _results(graph, corners, found, rows * columns, 1)
        found = _across_classes(graph, corners, by_class, options)
        return _results(graph, corners, found, rows, columns)
