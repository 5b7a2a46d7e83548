"""NumPy meaning of `tflgpu.scatter`."""

import numpy as np

from ..dialects.scatter import ScatterOp
from ..dialects.tensors import Array
from .registry import meaning

_COMBINE = {"add": np.add, "mul": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


@meaning(ScatterOp)
def scatter(op: ScatterOp, x: Array, indices: Array, updates: Array) -> Array:
    inside = (indices >= 0) & (indices.astype(np.int64) < len(x))
    result = x.copy()
    rows = indices[inside]
    updates = updates[inside]
    if op.combine.data == "replace":
        # NumPy does not promise which of several assignments to one row stands.
        rows, last = np.unique(rows[::-1], return_index=True)
        result[rows] = updates[::-1][last]
    else:
        _COMBINE[op.combine.data].at(result, rows, updates)
    return result
