"""Ops that pick the best of many scores."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Int, Word
from .base import MultiResultOp, common_dtype
from .tensors import Spec, require, shape_of, spec_of
from .traits import KeepsScale, Reads

_INDEX = np.dtype(np.int32)


@irdl_op_definition
class TopKOp(MultiResultOp, KeepsScale):
    """The `k` largest elements along the last axis, largest first, and their i32 indices.

    Equal elements keep their order. NaN is the largest of all.
    """

    name = "tflgpu.top_k"

    input = operand_def()
    k = prop_def(Int)

    def __init__(self, input: SSAValue, k: int) -> None:
        super().__init__([input], k=Int(int(k)))

    def infer_all(self) -> list[Spec]:
        shape = shape_of(self.input)
        k = self.k.data
        require(shape and 0 < k <= shape[-1], f"can't take {k} from each row of {list(shape)}")
        kept = (*shape[:-1], k)
        return [Spec(kept, common_dtype(self.input, kinds="fiu")), Spec(kept, _INDEX)]

    def reads(self, operand: SSAValue) -> Reads:
        """Each element to rank it, and the winners again to store them."""
        return Reads(spec_of(operand).size, places=2)


@irdl_op_definition
class NonMaxSuppressionOp(MultiResultOp):
    """For each row of [rows, N] scores, picks up to `limit` of the [N, 4] boxes, best first.

    A box is two opposite corners, and takes part while its score is above `score_threshold`. A
    pick removes the boxes whose intersection over union with it, `u`, is `iou_threshold` or more.
    If `sigma` is positive, it multiplies the others' scores by `exp(-u * u / (2 * sigma))`.
    Gives the picks' indices and scores, both padded with zeros, and the count for each row.

    If `order` is `index`, the first of equal scores wins. If it is `heap`, they leave a binary heap
    as in LiteRT, where a pick goes back in, so that a box with no area is picked over and over.
    """

    name = "tflgpu.non_max_suppression"
    RESULTS: ClassVar = 3

    boxes = operand_def()
    scores = operand_def()
    iou_threshold = operand_def()
    score_threshold = operand_def()
    sigma = operand_def()
    limit = prop_def(Int)
    order = prop_def(Word, default_value=Word("index"))

    def __init__(
        self,
        boxes: SSAValue,
        scores: SSAValue,
        iou_threshold: SSAValue,
        score_threshold: SSAValue,
        sigma: SSAValue,
        limit: int,
        order: str = "index",
    ) -> None:
        operands = [boxes, scores, iou_threshold, score_threshold, sigma]
        super().__init__(operands, limit=Int(int(limit)), order=Word(order))

    def infer_all(self) -> list[Spec]:
        boxes, scores, *settings = map(shape_of, self.operands)
        dtype = common_dtype(*self.operands)
        require(
            len(scores) == 2 and boxes == (scores[1], 4) and not any(settings),
            "takes boxes [N, 4], scores [rows, N] and three scalars",
        )
        require(dtype == np.float32, "takes f32")
        require(self.order.data in ("index", "heap"), f"unknown order '{self.order.data}'")
        picks = (scores[0], self.limit.data)
        return [Spec(picks, _INDEX), Spec(picks, dtype), Spec(picks[:1], _INDEX)]

    def reads(self, operand: SSAValue) -> Reads | None:
        """A box is read again for each pick, so the boxes must be in memory."""
        return None if operand is self.boxes else Reads(spec_of(operand).size)
