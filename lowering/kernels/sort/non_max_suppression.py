"""Picks boxes one by one, and drops or demotes those that overlap each pick."""

import numpy as np

from ....dialects import shape_of
from ....dialects.kernel import LocalArray, local_array
from ....dialects.ranking import NonMaxSuppressionOp
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes
from .sorting import include_keys, threads_for

_TEAM = 16
"""The threads that first combine a group's keys: the square root of the largest group."""


class NonMaxSuppression(Kernel):
    name = "non_max_suppression"
    ANCHOR = NonMaxSuppressionOp
    SIZES = {"lanes": (1,), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        boxes, _ = shape_of(site.anchor_as(NonMaxSuppressionOp).boxes)
        return {"lanes": 1, "threads": threads_for(site, boxes)}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [local_array("int2", "keys", sizes["threads"] + _TEAM)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(NonMaxSuppressionOp)
        rows, boxes = shape_of(op.scores)
        include_keys(code)
        code.define(TEAM=min(sizes["threads"], _TEAM), BOXES=boxes, LIMIT=op.limit.data)
        live = code.arguments.scratch(np.int32, 2 * rows * boxes)
        code.define(LIVE=f"((global Key *){code.arguments.writes(live)})")
        code.define(BY_HEAP=op.order.data == "heap")
        if op.order.data == "heap":
            notes = code.arguments.scratch(np.int32, rows * 2 * boxes)
            code.define(NOTES=code.arguments.writes(notes))
        code.define(box=code.reader(op.boxes, 4), score=code.reader(op.scores, 1))
        for name in ("iou_threshold", "score_threshold", "sigma"):
            code.define(**{name: code.reader(getattr(op, name), 1)})
        for result, name in enumerate(("store_index", "store_score", "store_count")):
            code.define(**{name: code.writer(site, 1, result)})
        return self.launch(site, sizes, code, rows)
