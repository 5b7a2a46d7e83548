"""Intel GPUs. As in the delegate, convolutions stage their weights in local memory."""

from ..selection.rules import Quickest
from ..target import Target
from .common import all_tconvs, is_convolution, winograd_from
from .generic import FEW_PIXELS

TARGET = Target(
    "intel",
    keywords=("intel",),
    rules=(
        *all_tconvs(staged=1),
        FEW_PIXELS,
        Quickest(["product_fma"], when=is_convolution),
    ),
    winograd=winograd_from(inputs=64, outputs=64, tiles=32),
    half=True,
    compute_units=24,
    local_bytes=65536,
    image_size=16384,
)
