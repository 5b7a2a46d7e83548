"""Ops that pick the best scores, and scatters."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.ranking import NonMaxSuppressionOp, TopKOp
from ....dialects.scatter import ScatterOp
from ...tflite.model import Unsupported
from ..writer import NUMBERS, Writer, writes

_flexbuffers: Any = importlib.import_module("flatbuffers.flexbuffers")
"""It has no type annotations."""

_SEGMENTS: dict[str, tuple[str, type[d.BinaryOp]]] = {
    "add": ("UNSORTED_SEGMENT_SUM", d.AddOp),
    "mul": ("UNSORTED_SEGMENT_PROD", d.MulOp),
    "maximum": ("UNSORTED_SEGMENT_MAX", d.MaximumOp),
    "minimum": ("UNSORTED_SEGMENT_MIN", d.MinimumOp),
}


@writes(TopKOp, types=NUMBERS)
def top_k(op: TopKOp, out: Writer) -> Sequence[SSAValue]:
    return out.operator("TOPK_V2", [op.input, op.k.data], op.result_types).results


@writes(NonMaxSuppressionOp)
def non_max_suppression(op: NonMaxSuppressionOp, out: Writer) -> Sequence[SSAValue]:
    """One operator for each row of scores."""
    rows, boxes = d.shape_of(op.scores)
    limit = op.limit.data
    settings = [limit, op.iou_threshold, op.score_threshold, op.sigma]
    types = [d.tensor_type([limit], np.int32), d.tensor_type([limit]), d.tensor_type([], np.int32)]

    def suppress(row: int) -> list[SSAValue]:
        scores = out.reshape(out.slice_axis(op.scores, 0, range(row, row + 1)), [boxes])
        found = out.operator("NON_MAX_SUPPRESSION_V5", [op.boxes, scores, *settings], types)
        return [out.reshape(x, (1, *d.shape_of(x))) for x in found.results]

    return [out.concat(parts, 0) for parts in zip(*map(suppress, range(rows)), strict=True)]


@writes(d.SuppressOp)
def suppress(op: d.SuppressOp, out: Writer) -> Sequence[SSAValue]:
    """The custom op decodes its boxes itself, so they are encoded against a unit anchor."""
    options = op.options
    _, boxes, classes = d.shape_of(op.scores)
    low, high = (out.slice_axis(op.boxes, 2, range(i, i + 2)) for i in (0, 2))
    centre = out.add(d.MulOp(out.add(d.AddOp(low, high)), out.like(0.5, low)))
    encoded = out.concat([centre, out.add(d.LogOp(out.add(d.SubOp(high, low))))], 2)
    anchors = out.broadcast(out.like([0, 0, 1, 1], low), (boxes, 4))
    settings = {
        "max_detections": options.max_detections,
        "max_classes_per_detection": options.classes_per_detection,
        "detections_per_class": max(options.detections_per_class, 1),
        "use_regular_nms": options.detections_per_class > 0,
        "nms_score_threshold": options.score_threshold,
        "nms_iou_threshold": options.iou_threshold,
        "num_classes": classes,
        **dict.fromkeys(("y_scale", "x_scale", "h_scale", "w_scale"), 1.0),
    }
    inputs = (encoded, op.scores, anchors)
    packed = bytes(_flexbuffers.Dumps(settings))
    return out.custom("TFLite_Detection_PostProcess", *inputs, options=packed)


@writes(ScatterOp, types=None)
def scatter(op: ScatterOp, out: Writer) -> SSAValue:
    rows = d.shape_of(op.input)[0]
    count = d.shape_of(op.indices)[0]
    dtype = d.dtype_of(op.input)
    combine = op.combine.data
    wide = np.dtype(np.float32 if dtype.kind == "f" else np.int32)
    if combine != "replace" and not np.can_cast(dtype, wide):
        raise Unsupported(f"LiteRT has it only for float32 and int32, not for {dtype}")
    indices = op.indices if d.dtype_of(op.indices) == np.int32 else out.cast(op.indices, np.int64)
    # The segment ops skip a negative index, but fail on a large one.
    none = out.like(-1, indices)
    indices = out.add(
        d.SelectOp(out.add(d.LessOp(indices, out.like(rows, indices))), indices, none)
    )
    indices = out.cast(out.add(d.MaximumOp(indices, none)), np.int32)

    def by_row(code: str, x: SSAValue) -> SSAValue:
        type_ = d.tensor_type((rows, *d.shape_of(x)[1:]), d.dtype_of(x))
        return out.operator(code, [x, indices, rows], [type_]).results[0]

    if combine != "replace":
        code, op_type = _SEGMENTS[combine]
        combined = by_row(code, out.cast(op.updates, wide))
        return out.cast(out.add(op_type(out.cast(op.input, wide), combined)), dtype)
    last = by_row("UNSORTED_SEGMENT_MAX", out.constant(np.arange(count), np.int32))
    is_set = out.reshape(out.add(d.GreaterEqualOp(last, out.like(0, last))), (rows, 1))
    newest = out.add(d.GatherOp(op.updates, out.add(d.ReluOp(last)), 0))
    return out.add(d.SelectOp(is_set, newest, op.input))
