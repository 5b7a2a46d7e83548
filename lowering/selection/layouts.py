"""Steers a layer to the weight layout that it has for another input shape, so both use one copy."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from ... import dialects as d
from ...passes.remarks import remark
from ..kernels import KERNELS
from ..kernels.base import Sizes
from ..target import Target
from .site import Site, chosen_kernel, launched_sites

_PRODUCT_PACKED_BY = ("columns", "column_units", "pieces", "parts")
"""In parts, the bias belongs to a second launch, and no longer lies beside the weights."""
PACKED_BY: dict[str, tuple[str, ...]] = {
    "conv_cpu": ("lanes", "vectors"),
    "separable_cpu": ("lanes", "vectors"),
    "conv_direct": ("slices", "constant"),
    "tconv_generic": ("slices", "constant"),
    **{name: _PRODUCT_PACKED_BY for name in KERNELS if name.startswith("product_")},
    "block": ("height", "width", "slices", "threads"),
}
"""The tile sizes that decide how a kernel packs its weights. The others are free to change."""

_MOST_SLOWDOWN = 1.25
"""By the cost model, whose own error is of this order. Past it, a second copy is worth more."""


class Layout(NamedTuple):
    """How the launch that computes `tensors` packs its weights."""

    tensors: tuple[str, ...]
    kernel: str
    sizes: tuple[tuple[str, int], ...]

    @staticmethod
    def of(tensors: tuple[str, ...], choice: d.Choice) -> "Layout":
        names = PACKED_BY.get(choice.kernel, ())
        return Layout(tensors, choice.kernel, tuple(s for s in choice.sizes if s[0] in names))


def _width(sizes: Sizes) -> int:
    return math.prod(sizes.get(name, 1) for name in ("lanes", "vectors", "slices"))


def _with_as_many_sums(site: Site, layout: Layout, own: Sizes) -> Iterator[Sizes]:
    """The rules' own sizes, with rows traded for the layout's width. The largest tile is first."""
    kept = dict(layout.sizes)
    allowed = KERNELS[layout.kernel].SIZES["rows"]
    most = max(1, min(own["rows"] * _width(own) // _width(kept), site.bhwc.rows))
    return ({**own, **kept, "rows": rows} for rows in reversed(allowed) if rows <= most)


def _as_quick(site: Site, layout: Layout, microseconds: float) -> Iterator[Sizes]:
    """The sizes with the layout that are estimated to be nearly as quick. The best is first."""
    kernel = KERNELS[layout.kernel]
    kept = set(layout.sizes)
    is_whole = len(kept) == len(kernel.SIZES)
    candidates = [dict(layout.sizes)] if is_whole else kernel.candidates(site)
    alike = (sizes for sizes in candidates if kept <= sizes.items())
    timed = sorted(((kernel.microseconds(site, s), s) for s in alike), key=lambda pair: pair[0])
    return (sizes for estimate, sizes in timed if estimate <= _MOST_SLOWDOWN * microseconds)


def _choice_with(site: Site, layout: Layout, own: d.Choice) -> d.Choice | None:
    kernel = KERNELS[layout.kernel]
    own_sizes = dict(own.sizes)
    if not kernel.takes(site):
        return None
    if math.isfinite(estimate := KERNELS[own.kernel].microseconds(site, own_sizes)):
        options = _as_quick(site, layout, estimate)
    elif layout.kernel == own.kernel and "rows" in own_sizes:
        options = _with_as_many_sums(site, layout, own_sizes)
    else:
        return None
    fitting = (sizes for sizes in options if not kernel.problem(site, sizes))
    return next((d.Choice.of(layout.kernel, **sizes) for sizes in fitting), None)


def keep_layouts(function: FuncOp, target: Target, layouts: Collection[Layout]) -> None:
    """Change the selected kernels to those of `layouts`, wherever that costs little time."""
    known: dict[tuple[str, ...], list[Layout]] = {}
    for layout in layouts:
        known.setdefault(layout.tensors, []).append(layout)
    for site in launched_sites(function, target):
        tensors = tuple(dict.fromkeys(filter(None, map(d.tensor_name, site.members))))
        own = chosen_kernel(site.op)
        earlier = known.get(tensors, [])
        if own is None or site.has_runtime_weights or Layout.of(tensors, own) in earlier:
            continue
        choices = (_choice_with(site, layout, own) for layout in earlier)
        if choice := next(filter(None, choices), None):
            site.op.attributes["kernel"] = d.KernelAttr(choice)
            remark(site.op, f"chose {choice}: its weights are on the device in that layout")
