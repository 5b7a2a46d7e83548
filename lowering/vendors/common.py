"""The parts of the delegate's selection that several vendors share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ... import dialects as d
from ...dialects.layers import ProjectOp
from ...dialects.layout import ceil_div, round_up
from ...dialects.transformer import AttendingOp
from ..instructions import Role
from ..kernels.conv.gemm import gemm_of
from ..selection.rules import Prefer, Quickest, Rule, constant_weights, runtime_weights
from ..selection.site import Site
from ..selection.speed import Speed
from ..vendor import WinogradRule

THIN_TCONVS: tuple[Rule, ...] = (Prefer("tconv_thin"), Prefer("tconv_3x3_thin"))


def all_tconvs(*, staged: int) -> tuple[Rule, ...]:
    """The delegate's table for PowerVR, NVIDIA and Intel."""
    return (
        Prefer("tconv_4x4", {"staged": staged}, when=runtime_weights),
        *THIN_TCONVS,
        Prefer("tconv_3x3", {"staged": staged}),
        Prefer("tconv_4x4", {"staged": staged}),
    )


def winograd_from(inputs: int, outputs: int, tiles: int) -> tuple[WinogradRule, ...]:
    """The delegate's thresholds, in channels and in tiles of 4 x 4.

    It uses those tiles in halves too. Tiles of 2 x 2 round less, and the same image has four times
    as many.
    """
    return (
        WinogradRule(4, inputs, outputs, tiles),
        WinogradRule(2, inputs, outputs, 4 * tiles, in_halves=True),
    )


_MOST_OUTPUTS = 32
"""Eight vectors of sums, which is all that one thread of `conv_direct` keeps."""


def constants_kernel(most_bytes: int) -> Rule:
    """Few weights stay in constant memory, and a thread computes all outputs of a pixel."""

    def is_small(site: Site) -> bool:
        gemm = gemm_of(site)
        weights = gemm.taps * gemm.depth * round_up(gemm.outputs, 4)
        fits = weights * (2 if site.target.stores_half else 4) <= most_bytes
        return (
            fits and gemm.outputs <= _MOST_OUTPUTS and gemm.phases == 1 and constant_weights(site)
        )

    def sizes(site: Site) -> dict[str, int]:
        slices = ceil_div(gemm_of(site).outputs, 4)
        return {"slices": slices if slices <= 4 else 8, "constant": 1}

    return Prefer("conv_direct", sizes, when=is_small)


class Tile(NamedTuple):
    """What one thread of a convolution computes, once the layer has enough work to share."""

    from_load: int
    """Output vectors for each compute unit."""
    rows: int
    slices: int


def by_load(*tiles: Tile, **fixed: int) -> Callable[[Site], dict[str, int]]:
    """The sizes of the last tile whose load the layer reaches."""

    def sizes(site: Site) -> dict[str, int]:
        load = site.bhwc.rows * site.bhwc.slices() // site.target.device.compute_units
        tile = max(tile for tile in tiles if tile.from_load <= load)
        return {"rows": tile.rows, "slices": min(tile.slices, site.bhwc.slices()), **fixed}

    return sizes


def is_convolution(site: Site) -> bool:
    return isinstance(site.anchor, d.Conv2DOp | d.FullyConnectedOp)


_FEW_TOKENS = 3
"""Up to here, reading weights or keys again for each token beats a tile that is mostly empty."""


def has_many_tokens(site: Site) -> bool:
    """As a prompt or an encoder has, where a step of generation has one."""
    op = site.anchor
    tokens = op.query_shape.time if isinstance(op, AttendingOp) else site.bhwc.rows
    return tokens > _FEW_TOKENS


def is_prompt_product(site: Site) -> bool:
    """Of stored weights, with many tokens."""
    return isinstance(site.anchor, ProjectOp) and has_many_tokens(site)


def is_product_of_many_rows(site: Site) -> bool:
    return isinstance(site.anchor, d.MatMulOp) or is_prompt_product(site)


def on_matrix_unit(role: Role, products: Sequence[str]) -> Rule:
    """Where the device has that instruction, its products are weighed beside the plain kernels."""

    def may_use(site: Site) -> bool:
        is_product = is_convolution(site) or is_product_of_many_rows(site)
        return is_product and site.target.instruction(role) is not None

    return Quickest(["block", "product_fma", *products], when=may_use)


def on_any_device(_: Speed) -> bool:
    return True


def if_local_memory_is_fast(speed: Speed) -> bool:
    """For phones, where the delegate's choices stand unless the probe clearly favours others."""
    return speed.has_fast_local_memory


BY_COST = Quickest(
    ["block", "product_fma"],
    when=lambda site: site.target.follows_cost_model and is_convolution(site),
)
