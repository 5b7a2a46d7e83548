"""NVIDIA GPUs. Only they join launches across work groups."""

from ... import dialects as d
from ..instructions import nvidia
from ..selection.rules import Prefer, Quickest
from ..selection.site import Site
from ..target import Target
from ..vendor import WinogradRule
from .common import all_tconvs, has_many_tokens, is_convolution, is_prompt_product, on_any_device

_PRODUCTS = ("product_wgmma", "product_mma", "product_fma")
_REPAYS_TILING = 50_000_000
"""Operations that take about as long as the launch that repacks runtime weights."""
_THIN = 8
"""Outputs that would leave most of a tile empty, and that the thin kernels take."""
_WINOGRAD = (
    WinogradRule(4, inputs=32, outputs=32, tiles=32, flops=400_000_000, most_bytes=2**30),
    WinogradRule(2, inputs=256, outputs=512, tiles=16, flops=200_000_000),
    WinogradRule(2, inputs=512, outputs=512, tiles=128, in_halves=True, most_bytes=2**23),
)
"""As measured on an H100. With less arithmetic the two transforms take back the gain. With few
tiles, reading the weights is most of the time, and those of small tiles are less than half as many.
The tensor cores leave a gain only on the deepest layers, with too few pixels to keep them busy."""


def _is_large(site: Site) -> bool:
    is_product = isinstance(site.anchor, d.TransposeConv2DOp | d.MatMulOp)
    return is_product and site.flops >= _REPAYS_TILING and site.bhwc.channels > _THIN


def _is_short_depthwise(site: Site) -> bool:
    """As a step, it is bound by its waits for memory, and a block asks for all at once."""
    is_depthwise = isinstance(site.anchor, d.DepthwiseConv2DOp)
    return is_depthwise and site.target.joins and site.flops < _REPAYS_TILING // 5


TARGET = Target(
    "nvidia",
    keywords=("nvidia", "geforce"),
    rules=(
        Quickest(_PRODUCTS, when=is_prompt_product),
        Prefer("attention_mma", when=has_many_tokens),
        Quickest(_PRODUCTS, when=_is_large),
        Prefer("winograd", {"lanes": 1, "by_row": 0}),
        *all_tconvs(staged=1),
        Quickest(["block", *_PRODUCTS], when=is_convolution),
        Quickest(["block"], when=_is_short_depthwise),
        Prefer("product_fma", when=is_convolution),
    ),
    instructions=nvidia.INSTRUCTIONS,
    winograd=_WINOGRAD,
    threads=128,
    follows_cost_model=on_any_device,
    # An H200's, by the probe.
    launch_us=16,
    instruction_ps=2000,
    latency_ns=160,
    float_gflops=510,
    half_gflops=510,
    memory_gbps=81,
    local_gbps=260,
    image_gbps=64,
    compute_units=20,
    max_threads=1024,
    local_bytes=49152,
    image_size=16384,
    joint_threads=512,
    pointers=500,
    thread_registers=255,
    keeps_half_denormals=True,
)
