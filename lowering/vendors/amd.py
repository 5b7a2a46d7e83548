"""AMD Radeon and Samsung Xclipse."""

from ..target import Target
from .common import BY_COST, on_any_device, winograd_from

TARGET = Target(
    "amd",
    keywords=("amd", "advanced", "radeon", "xclipse", "gfx"),
    rules=(BY_COST,),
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
