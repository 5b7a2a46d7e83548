"""Apple GPUs from the A11 and M1 on."""

from ..selection.rules import Prefer, runtime_weights
from ..target import Target
from .common import BY_COST, all_tconvs, on_any_device, winograd_from

TARGET = Target(
    "apple",
    keywords=("apple",),
    rules=(
        Prefer("tconv_generic", when=runtime_weights),
        *all_tconvs(staged=0),
        BY_COST,
    ),
    winograd=winograd_from(inputs=64, outputs=64, tiles=32),
    threads=32,
    local_bytes=32768,
    image_size=16384,
    follows_cost_model=on_any_device,
    # An M1's, from the results that come with clpeak.
    float_gflops=150,
    memory_gbps=7,
    # A guess from its clock.
    local_gbps=64,
)
