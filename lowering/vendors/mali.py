"""Arm Mali, with the delegate's choices. Its local memory is only cached global memory."""

from ..instructions import arm
from ..selection.rules import Prefer
from ..selection.site import Site
from ..target import Target
from ..vendor import PHONE_THREADS
from .common import BY_COST, Tile, by_load, if_local_memory_is_fast, is_convolution, winograd_from
from .generic import FEW_PIXELS

_TILES = by_load(
    Tile(from_load=0, rows=1, slices=1),
    Tile(from_load=256, rows=2, slices=1),
    Tile(from_load=2048, rows=2, slices=2),
    Tile(from_load=4096, rows=4, slices=2),
)


def _transposed_tile(site: Site) -> dict[str, int]:
    pairs = site.target.stores_half and site.bhwc.slices() not in (1, 3)
    return {"rows": 4, "slices": 2 if pairs else 1}


TARGET = Target(
    "mali",
    keywords=("mali", "arm", "immortalis"),
    rules=(
        Prefer("tconv_generic", _transposed_tile),
        BY_COST,
        FEW_PIXELS,
        Prefer("conv_direct", _TILES, when=is_convolution),
    ),
    instructions=arm.INSTRUCTIONS,
    winograd=winograd_from(inputs=64, outputs=64, tiles=32),
    prefers_images=True,
    flush_interval=24,
    safe_threads=PHONE_THREADS,
    half=True,
    compute_units=4,
    image_size=8192,
    follows_cost_model=if_local_memory_is_fast,
)
