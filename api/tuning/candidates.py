"""The other kernels and tile sizes that are worth timing at a site."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest

from ...dialects import Choice
from ...dialects.fused import updated_operands
from ...lowering.kernels import KERNELS
from ...lowering.selection.rules import ranked
from ...lowering.selection.site import Site, chosen_kernel, is_one_kernel

_MOST_CANDIDATES = 48
"""A round takes a second or more of compiling, so the default time reaches no further."""


def _nearby(site: Site, name: str, current: Choice) -> Iterator[Choice]:
    """A kernel's sizes that fit, those most like the present ones first."""
    kernel = KERNELS[name]
    start = dict(current.sizes) if name == current.kernel else kernel.defaults(site)

    def distance(sizes: Mapping[str, int]) -> float:
        return sum(abs(math.log2((n + 0.5) / (start[k] + 0.5))) for k, n in sizes.items())

    options = sorted(kernel.candidates(site), key=distance)
    return (Choice.of(name, **sizes) for sizes in options if not kernel.problem(site, sizes))


def _has_cost_model(site: Site, name: str) -> bool:
    return name in site.target.device.rates


def _of_kernel(site: Site, name: str, current: Choice) -> Iterator[Choice]:
    # `map` can compute some layers, but only as a last resort.
    is_hopeless = name == "map" or name in site.target.vendor.never_tunes_to
    if not KERNELS[name].takes(site) or (name != current.kernel and is_hopeless):
        return iter(())
    if _has_cost_model(site, name):
        return (choice for _, choice in ranked(site, [name]))
    return _nearby(site, name, current)


def candidates(site: Site) -> list[Choice]:
    """Other choices for a site, the most promising first, taking turns among the kernels."""
    current = chosen_kernel(site.op)
    # A trial runs a kernel several times, and compares one whole result.
    is_partial = len(site.op.results) > 1 or updated_operands(site.op) or is_one_kernel(site.op)
    if current is None or is_partial:
        return []
    # A cost model knows its kernel's best sizes, so those are the likeliest to win.
    names = sorted(KERNELS, key=lambda name: not _has_cost_model(site, name))
    streams = [_of_kernel(site, name, current) for name in names]
    in_turn = (c for turn in zip_longest(*streams) for c in turn if c and c != current)
    return list(islice(in_turn, _MOST_CANDIDATES))
