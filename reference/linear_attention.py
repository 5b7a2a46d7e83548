"""NumPy meaning of the gated delta rule."""

import numpy as np

from ..dialects.linear_attention import GatedDeltaOp
from ..dialects.tensors import Array
from .registry import meaning


@meaning(GatedDeltaOp)
def gated_delta(
    _op: GatedDeltaOp,
    query: Array,
    key: Array,
    value: Array,
    beta: Array,
    gate: Array,
    state: Array,
) -> list[Array]:
    sharing = value.shape[1] // key.shape[1]
    query = query.repeat(sharing, axis=1)
    key = key.repeat(sharing, axis=1)
    outputs: list[Array] = []
    for time in range(value.shape[2]):
        q, k, v, b, g = (x[:, :, time : time + 1] for x in (query, key, value, beta, gate))
        state = state * np.exp(g)
        state = state + k.swapaxes(2, 3) * (b * (v - k @ state))
        outputs.append(q @ state)
    return [np.concatenate(outputs, axis=2), state]
