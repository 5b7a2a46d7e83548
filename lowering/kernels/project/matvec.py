"""A matrix times a vector, as for one token. It also takes any product that others decline."""

from typing import ClassVar

from ....dialects import is_constant
from ....dialects.layout import bhwc_of, ceil_div, power_of_two
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.cost import WARP
from ...selection.site import Site, aligned_operands
from ..base import SWITCH, Launch, Sizes
from ..teams import TEAM_SIZES, include_teams, largest_team
from .product import Product, ProjectKernel, product_of

_CHUNKS_IN_FLIGHT = 8
"""Of 16 bytes each, for one thread: with their scales they take 40 registers."""
_GROUPS_A_UNIT = 1.4
"""Larger tiles read the input less often, but with fewer groups than this some units idle."""
_SINK_BYTES = 128


def _chunk(product: Product) -> int:
    return product.longest_chunk(128 // product.format.bits)


def _held_bytes(product: Product) -> int:
    return 4 * _chunk(product) * (product.depth // _chunk(product) | 1)


def _touch_addends(site: Site, code: Prelude) -> None:
    """Such as a residual, which the store would otherwise be the first to ask for."""
    alike = dict.fromkeys(
        value
        for op in site.members
        for value in aligned_operands(op)
        if not is_constant(value) and bhwc_of(value) == site.bhwc
    )
    if sources := [source for value in alike if (source := code.buffer(value))]:
        code.include(cl_file("kernels/touch"))
        calls = (f"touch(sink, (global const uchar *)({source.address}));" for source in sources)
        code.define(TOUCHES=" ".join(calls))


class ProjectMatvec(ProjectKernel):
    """`staged` keeps the input in local memory."""

    name = "project_matvec"
    SIZES: ClassVar = {
        "tile": (1, 2, 4, 8),
        "splits": TEAM_SIZES[:9],
        "staged": SWITCH,
        "threads": TEAM_SIZES[:10],
    }

    def defaults(self, site: Site) -> Sizes:
        product, target, threads = product_of(site), site.target, largest_team(site, 256)
        chunks, wanted = product.depth // _chunk(product), _GROUPS_A_UNIT * target.compute_units
        splits, tile = min(power_of_two(chunks / 2), WARP, threads), 4 // len(product.layers)
        while tile > 1 and (tile > splits or product.outputs * splits < wanted * threads * tile):
            if splits * 2 <= min(chunks // 2, threads):
                splits *= 2
            else:
                tile //= 2
        # A joint kernel runs so many groups at a time, and each further round starts from nothing.
        at_once = target.joins * target.compute_units * target.resident_threads // splits * tile
        if at_once < product.outputs <= 2 * at_once and 2 * tile <= splits:
            tile *= 2
        staged = _held_bytes(product) + 4 * threads + _SINK_BYTES <= target.local_bytes
        return {"tile": tile, "splits": splits, "staged": int(staged), "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        is_ordered = sizes["tile"] <= sizes["splits"] <= sizes["threads"]
        return None if is_ordered else "it needs tile <= splits <= threads"

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        return sizes["staged"] * _held_bytes(product_of(site)) + 4 * sizes["threads"] + _SINK_BYTES

    def store_lanes(self, site: Site, sizes: Sizes) -> int:
        return 1

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        product, tile, splits, threads = (
            product_of(site),
            sizes["tile"],
            sizes["splits"],
            sizes["threads"],
        )
        steps = ceil_div(product.depth // _chunk(product), splits)
        most = max(_CHUNKS_IN_FLIGHT // (tile * len(product.layers)), 1)
        product.emit(site, code, _chunk(product))
        include_teams(code, threads)
        if site.target.ptx:
            _touch_addends(site, code)
        code.define(TILE=tile, SPLITS=splits, STAGED=sizes["staged"])
        code.define(STEPS=ceil_div(steps, ceil_div(steps, most)))
        code.define(input=code.reader(product.input, 4), store=code.store(site, 1))
        groups = ceil_div(product.outputs, threads // splits * tile) * product.rows
        return Launch(cl_file("kernels/project/matvec"), (groups, 1, 1), threads)
