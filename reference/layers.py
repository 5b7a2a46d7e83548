"""NumPy meaning of the layers that the lowering makes."""

import numpy as np

from ..dialects.layers import CachedAttentionOp, VisibleKeysOp
from ..dialects.tensors import Array
from ..dialects.transformer import HIDDEN
from .registry import meaning
from .transformer import attention, update_slice


@meaning(VisibleKeysOp)
def visible_keys(_op: VisibleKeysOp, mask: Array) -> Array:
    shown = mask if mask.dtype == np.bool_ else ~(mask <= np.float32(HIDDEN))
    return np.stack([shown.argmax(-1), shown.shape[-1] - shown[..., ::-1].argmax(-1)], axis=-1)


@meaning(CachedAttentionOp)
def cached_attention(op: CachedAttentionOp, query: Array, *operands: Array) -> list[Array]:
    key, value, new_key, new_value, key_starts, value_starts, *masking = operands
    key = update_slice(op, key, new_key, key_starts)
    value = update_slice(op, value, new_value, value_starts)
    return [attention(op, query, key, value, *masking), key, value]
