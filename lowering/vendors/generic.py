"""Any GPU that is not recognised. `FALLBACKS` also finish what every other vendor leaves open."""

from ... import dialects as d
from ..kernels.conv.gemm import find_gemm
from ..selection.rules import Prefer, Quickest, constant_weights
from ..selection.site import Site
from ..target import Target
from .common import BY_COST, has_many_tokens, is_product_of_many_rows, on_any_device

_FEW_ROWS = 4
"""Up to here, a thread for each output vector leaves most of a GPU idle."""
_LONG_SUM = 64
"""A shorter sum is over before threads that shared it could meet at a barrier."""


def _has_long_sums_and_few_outputs(site: Site) -> bool:
    """As in a classifier's last layer, where only split sums give the GPU enough threads."""
    if not isinstance(site.anchor, d.Conv2DOp | d.FullyConnectedOp) or site.target.is_serial:
        return False
    gemm = find_gemm(site)
    return gemm is not None and site.bhwc.rows <= _FEW_ROWS and gemm.taps * gemm.depth >= _LONG_SUM


FEW_PIXELS = Quickest(["block"], when=_has_long_sums_and_few_outputs)

FALLBACKS = (
    Quickest(["block"], when=lambda site: bool(site.stages)),
    Prefer("block", when=lambda site: bool(site.stages)),
    Quickest(["product_fma"], when=is_product_of_many_rows),
    Prefer("tconv_generic"),
    Prefer("conv_direct"),
    Prefer("depthwise"),
    Prefer("reduce"),
    Prefer("softmax"),
    Prefer("cumsum"),
    Prefer("map"),
    Prefer("project_matvec"),
    Prefer("attention_tiled", when=has_many_tokens),
    Prefer("attention_split"),
    Prefer("attention_tiled"),
)

TARGET = Target(
    "generic",
    rules=(
        Prefer("tconv_thin"),
        Prefer("tconv_3x3_thin", when=constant_weights),
        BY_COST,
    ),
    images=False,
    max_threads=64,
    follows_cost_model=on_any_device,
)
