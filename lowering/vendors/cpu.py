"""CPUs, through PoCL or a vendor's runtime: wide vectors, and few, large work items."""

from ... import dialects as d
from ..selection.rules import Prefer
from ..selection.site import Site
from ..target import Target
from .common import has_many_tokens


def _fills_vectors(site: Site) -> bool:
    return not isinstance(site.anchor, d.TransposeConv2DOp) or site.bhwc.channels > 4


TARGET = Target(
    "cpu",
    rules=(
        Prefer("project_cpu"),
        Prefer("attention_cpu", when=has_many_tokens),
        Prefer("attention_token_cpu"),
        Prefer("separable_cpu"),
        Prefer("conv_cpu", when=_fills_vectors),
        # Their work items are small, so the driver's loop over a group makes them large.
        Prefer("tconv_thin", {"threads": 64}),
        Prefer("tconv_3x3_thin", {"threads": 64}),
        Prefer("conv_cpu"),
    ),
    threads=1,
    images=False,
    lanes=8,
    compute_units=4,
    local_bytes=32768,
    fuses_separable=True,
    follows_device_lanes=True,
    # They stage their operands in local memory, which on a CPU is only one more copy.
    never_tunes_to=(
        "block",
        "conv_tiled",
        "conv_mma",
        "project_tiled",
        "project_matvec",
        "attention_tiled",
    ),
    unrolled_taps=0,
)
