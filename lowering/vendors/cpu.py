"""CPUs, through PoCL or a vendor's runtime: wide vectors, and few, large work items."""

from ... import dialects as d
from ..rules import Prefer
from ..site import Site
from ..target import Target
from .common import THIN_TCONVS


def _fills_vectors(site: Site) -> bool:
    return not isinstance(site.anchor, d.TransposeConv2DOp) or site.grid.channels > 4


TARGET = Target(
    "cpu",
    rules=(Prefer("conv_cpu", when=_fills_vectors), *THIN_TCONVS, Prefer("conv_cpu")),
    threads=1,
    images=False,
    lanes=8,
    compute_units=4,
    local_bytes=32768,
)
