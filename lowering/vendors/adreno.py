"""Qualcomm Adreno, with the delegate's choices. Its texture cache makes images the fast storage."""

from ..instructions import qualcomm
from ..selection.rules import Prefer
from ..target import Target
from ..vendor import PHONE_THREADS
from .common import (
    BY_COST,
    THIN_TCONVS,
    Tile,
    by_load,
    constants_kernel,
    if_local_memory_is_fast,
    is_convolution,
    winograd_from,
)
from .generic import FEW_PIXELS

_WAVE = 128
_TILES = by_load(
    Tile(from_load=0, rows=1, slices=1),
    Tile(from_load=6 * _WAVE, rows=2, slices=1),
    Tile(from_load=12 * _WAVE, rows=2, slices=2),
    Tile(from_load=24 * _WAVE, rows=4, slices=2),
)

TARGET = Target(
    "adreno",
    keywords=("adreno", "qualcomm"),
    rules=(
        *THIN_TCONVS,
        BY_COST,
        FEW_PIXELS,
        constants_kernel(most_bytes=2560),
        Prefer("conv_direct", _TILES, when=is_convolution),
    ),
    instructions=qualcomm.INSTRUCTIONS,
    winograd=winograd_from(inputs=128, outputs=128, tiles=128),
    prefers_images=True,
    flush_interval=16,
    threads=128,
    safe_threads=PHONE_THREADS,
    half=True,
    compute_units=2,
    image_size=8192,
    follows_cost_model=if_local_memory_is_fast,
)
