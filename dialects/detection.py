"""Suppression on the host, which graphs and programs that release 0.1 stored may hold."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, traits_def, var_result_def
from xdsl.traits import Pure

from .attributes import Int, Real
from .base import KeywordOp
from .tensors import require, spec_of, tensor_type
from .traits import GivesWholeNumbers, RunsOnHost


@dataclass(frozen=True)
class Suppression:
    """The options of TFLite_Detection_PostProcess that remain once the boxes are decoded."""

    max_detections: int
    classes_per_detection: int
    detections_per_class: int
    """Zero for the fast form, which suppresses across classes."""
    score_threshold: float
    iou_threshold: float

    def result_shapes(self) -> list[tuple[int, ...]]:
        """Of the boxes, classes, scores and count."""
        slots = self.max_detections * self.classes_per_detection
        return [(1, slots, 4), (1, slots), (1, slots), (1,)]


@irdl_op_definition
class SuppressOp(KeywordOp, RunsOnHost, GivesWholeNumbers):
    """Picks detections from [1, N, 4] corner boxes and [1, N, classes] scores.

    Gives boxes, classes, scores and their count. It runs on the host, so the function may only
    return these.
    """

    name = "tflgpu.suppress"

    boxes = operand_def()
    scores = operand_def()
    detections = var_result_def()
    max_detections = prop_def(Int)
    classes_per_detection = prop_def(Int, default_value=Int(1))
    detections_per_class = prop_def(Int, default_value=Int(0))
    score_threshold = prop_def(Real)
    iou_threshold = prop_def(Real)

    traits = traits_def(Pure())

    def __init__(self, boxes: SSAValue, scores: SSAValue, options: Suppression) -> None:
        super().__init__(
            operands=[boxes, scores],
            result_types=[[tensor_type(shape) for shape in options.result_shapes()]],
            properties={
                "max_detections": Int(options.max_detections),
                "classes_per_detection": Int(options.classes_per_detection),
                "detections_per_class": Int(options.detections_per_class),
                "score_threshold": Real.of(options.score_threshold),
                "iou_threshold": Real.of(options.iou_threshold),
            },
        )

    @property
    def options(self) -> Suppression:
        return Suppression(
            self.max_detections.data,
            self.classes_per_detection.data,
            self.detections_per_class.data,
            self.score_threshold.value,
            self.iou_threshold.value,
        )

    def verify_(self) -> None:
        boxes = spec_of(self.boxes)
        scores = spec_of(self.scores)
        options = self.options
        require(
            len(scores.shape) == 3
            and boxes == ((1, scores.shape[1], 4), np.float32)
            and (scores.shape[0], scores.dtype) == (1, np.float32),
            "takes f32 boxes of shape [1, N, 4] and f32 scores of shape [1, N, classes]",
        )
        require(
            min(options.max_detections, options.classes_per_detection) > 0
            and options.detections_per_class >= 0,
            "its counts must be positive",
        )
        expected = [tensor_type(shape) for shape in options.result_shapes()]
        require(
            list(self.result_types) == expected,
            f"results must be {', '.join(map(str, expected))}",
        )
        users = {use.operation.name for result in self.results for use in result.uses}
        require(
            users <= {"func.return", "opencl.output"},
            "runs last, on the host, so its results can only be returned",
        )
