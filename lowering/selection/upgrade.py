"""Carries over the choices that graphs stored by releases 0.1 and 0.2 have pinned."""

from ...dialects import Choice
from .rules import ranked
from .site import Site

_SUCCESSORS = {
    "conv_tiled": "product_fma",
    "project_tiled": "product_fma",
    "matmul": "product_fma",
    "conv_mma": "product_mma",
    "project_mma": "product_mma",
    "conv_wgmma": "product_wgmma",
    "project_wgmma": "product_wgmma",
}


def upgraded(choice: Choice, site: Site) -> Choice:
    """A product keeps its instruction. Its old sizes mean nothing now, so it gets the best."""
    successor = _SUCCESSORS.get(choice.kernel)
    if successor is None:
        return choice
    return next((best for _, best in ranked(site, [successor])), Choice(successor))
