"""Imagination PowerVR, with the delegate's choices: groups of 32, and weights in local memory."""

from ..selection.rules import Prefer
from ..target import Target
from ..vendor import PHONE_THREADS
from .common import BY_COST, all_tconvs, if_local_memory_is_fast, is_convolution, winograd_from
from .generic import FEW_PIXELS

_TILE = {"rows": 4, "columns": 8, "row_units": 8, "column_units": 4, "pieces": 1}

TARGET = Target(
    "powervr",
    keywords=("powervr", "imagination"),
    rules=(
        *all_tconvs(staged=1),
        BY_COST,
        FEW_PIXELS,
        Prefer("product_fma", _TILE, when=is_convolution),
    ),
    winograd=winograd_from(inputs=64, outputs=64, tiles=32),
    prefers_images=True,
    flush_interval=16,
    threads=32,
    safe_threads=PHONE_THREADS,
    half=True,
    compute_units=1,
    local_bytes=4096,
    image_size=4096,
    follows_cost_model=if_local_memory_is_fast,
)
