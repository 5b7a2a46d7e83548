"""CPUs, through PoCL or a vendor's runtime: wide vectors, and few, large work items."""

from ..instructions import x86
from ..kernels.conv.gemm import gemm_of
from ..kernels.project.cpu import ProjectCpu
from ..selection.rules import Prefer
from ..selection.site import Site
from ..target import Target
from .common import has_many_tokens


def _has_long_sums(site: Site) -> bool:
    """Long enough to pay for adding up each output's lanes."""
    gemm = gemm_of(site)
    return gemm.taps * gemm.depth >= 8 * gemm.outputs


def _repays_unpacking(site: Site) -> bool:
    """Unpacking weights into memory takes about as long as three times into registers."""
    return site.bhwc.rows > 3 * ProjectCpu().defaults(site)["rows"]


TARGET = Target(
    "cpu",
    rules=(
        Prefer("project_prompt_cpu", when=_repays_unpacking),
        Prefer("project_cpu"),
        Prefer("attention_cpu", when=has_many_tokens),
        Prefer("attention_token_cpu"),
        Prefer("separable_cpu"),
        Prefer("conv_thin_cpu", when=_has_long_sums),
        Prefer("conv_cpu"),
    ),
    instructions=x86.INSTRUCTIONS,
    threads=1,
    keeps_half_denormals=True,
    images=False,
    lanes=8,
    compute_units=4,
    local_bytes=32768,
    fuses_separable=True,
    follows_device_lanes=True,
    # They stage their operands in local memory, which on a CPU is only one more copy.
    never_tunes_to=("block", "product_fma", "project_matvec", "attention_tiled"),
    unrolled_taps=0,
)
