"""AMD Radeon and Samsung Xclipse."""

from ..instructions import amd
from ..target import Target
from .common import BY_COST, on_any_device, on_matrix_unit, winograd_from

_ON_WMMA = ("product_wmma11", "product_wmma12")

TARGET = Target(
    "amd",
    keywords=("amd", "advanced", "radeon", "xclipse", "gfx"),
    rules=(on_matrix_unit("wmma", _ON_WMMA), BY_COST),
    instructions=amd.INSTRUCTIONS,
    block_rivals=("product_fma", *_ON_WMMA),
    winograd=winograd_from(inputs=64, outputs=32, tiles=32),
    # Its compiler starts all reads of an unrolled loop at once, and spills registers to hold them.
    unrolled_taps=9,
    rolls_sums=True,
    half=True,
    local_bytes=32768,
    image_size=16384,
    follows_cost_model=on_any_device,
    # A Radeon RX 5500 XT's, from the results that come with clpeak.
    launch_us=13,
    float_gflops=440,
    half_gflops=890,
    memory_gbps=16,
    # Guesses from its clock.
    instruction_ps=2700,
    local_gbps=240,
)
