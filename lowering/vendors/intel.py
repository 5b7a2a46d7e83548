"""Intel GPUs, whose compute unit here is a sub-slice."""

from ..instructions import intel
from ..target import Target
from .common import BY_COST, all_tconvs, on_any_device, on_matrix_unit, winograd_from

_ON_DPAS = ("product_dpas8", "product_dpas16")

TARGET = Target(
    "intel",
    keywords=("intel",),
    rules=(
        *all_tconvs(staged=1),
        on_matrix_unit("dpas", _ON_DPAS),
        BY_COST,
    ),
    instructions=intel.INSTRUCTIONS,
    block_rivals=("product_fma", *_ON_DPAS),
    winograd=winograd_from(inputs=64, outputs=64, tiles=32),
    half=True,
    compute_units=3,
    # It has 128, and its compiler spills a few of them in kernels that are estimated to fill them.
    thread_registers=112,
    local_bytes=65536,
    image_size=16384,
    follows_cost_model=on_any_device,
    # A UHD Graphics 620's, from the results that come with clpeak, for eight execution units.
    launch_us=35,
    float_gflops=145,
    half_gflops=245,
    memory_gbps=10,
    # A guess from its clock.
    local_gbps=74,
)
