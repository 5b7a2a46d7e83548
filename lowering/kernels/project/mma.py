"""Products with stored weights on NVIDIA's tensor cores, in the half precisions."""

from typing import ClassVar

import numpy as np

from ....dialects import quantized_constant
from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.cost import WARP
from ...selection.site import Site
from ..base import Launch, Sizes
from .product import Product, ProjectKernel, product_of

_STAGE = 64
_TILES = (
    {"rows": 4, "columns": 1, "row_warps": 1, "column_warps": 4},
    {"rows": 2, "columns": 1, "row_warps": 1, "column_warps": 4},
    {"rows": 1, "columns": 1, "row_warps": 2, "column_warps": 2},
    {"rows": 1, "columns": 1, "row_warps": 1, "column_warps": 2},
)
"""From the largest down. Warps stand side by side, so that each unpacks other weights. Larger
tiles were slower on an H200, since fewer groups then share a compute unit."""
_MOST_BLOCKS = 16
"""Of 16x16 sums in a warp, which then take half of its registers."""


def _group_tile(sizes: Sizes) -> tuple[int, int]:
    return 16 * sizes["rows"] * sizes["row_warps"], 16 * sizes["columns"] * sizes["column_warps"]


def _groups(product: Product, sizes: Sizes) -> int:
    rows, outputs = _group_tile(sizes)
    return ceil_div(product.rows, rows) * ceil_div(product.outputs, outputs)


def _stage_bytes(product: Product, sizes: Sizes) -> int:
    rows, outputs = _group_tile(sizes)
    return _STAGE * (16 * rows + len(product.layers) * outputs * product.format.bits) // 8


def _blocks_fit_halves(site: Site) -> bool:
    """Scales of less than a row are applied to the weights, in halves."""
    product = product_of(site)
    format, tables = product.format, (quantized_constant(op.weights) for op in product.layers)
    if format.block % product.depth == 0:
        return True
    peak = max(float(np.abs(table.block_scales).max()) for table in tables if table)
    fits = peak * 2 ** (format.bits - 1) <= np.finfo(np.float16).max
    return format.half_scales and format.block % 16 == 0 and fits


def unfit_for_halves(site: Site) -> str | None:
    product = product_of(site)
    if not (site.target.ptx and site.target.stores_half) or product.format.bits > 16:
        return "it needs halves, and tensor cores that inline PTX reaches"
    if product.norm or product.format.has_zero_points or product.depth % _STAGE:
        return f"it takes no norm and no zero points, and a depth that {_STAGE} divides"
    return None if site.derived(_blocks_fit_halves) else "its scales don't suit halves"


class ProjectMma(ProjectKernel):
    name = "project_mma"
    SIZES: ClassVar = {
        "rows": (1, 2, 4),
        "columns": (1, 2, 4),
        "row_warps": (1, 2, 4),
        "column_warps": (1, 2, 4, 8),
        "buffers": (2, 3, 4, 6, 8),
    }

    def threads(self, sizes: Sizes) -> int:
        return WARP * sizes["row_warps"] * sizes["column_warps"]

    def defaults(self, site: Site) -> Sizes:
        product, target = product_of(site), site.target

        def suits(tile: Sizes) -> bool:
            return (
                tile["rows"] * tile["columns"] * len(product.layers) <= _MOST_BLOCKS
                and 3 * _stage_bytes(product, tile) <= target.local_bytes
                and _group_tile(tile)[0] < 2 * product.rows
                and _groups(product, tile) >= 0.9 * target.compute_units
            )

        tile = next(filter(suits, _TILES), _TILES[-1])
        most = min(target.local_bytes // _stage_bytes(product, tile), product.depth // _STAGE + 1)
        return {**tile, "buffers": max(n for n in self.SIZES["buffers"] if n <= max(most, 2))}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if sizes["rows"] * sizes["columns"] * len(site.anchors) > _MOST_BLOCKS:
            return "its tiles need more registers than a thread has"
        if self.threads(sizes) > 256:
            return "its tiles need more registers than a compute unit has"
        return unfit_for_halves(site)

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        return sizes["buffers"] * _stage_bytes(product_of(site), sizes)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        product = product_of(site)
        source = code.buffer(product.input)
        product.emit(site, code, 128 // product.format.bits)
        code.include(cl_file("kernels/tensor_cores"))
        code.include(cl_file("kernels/project/halves"))
        if source and source.element == "half" and source.is_aligned(8):
            code.define(COPIES=True, INPUT_ADDRESS=f"({source.address})")
        else:
            code.define(COPIES=False, input=code.half_reader(product.input))
        code.define(
            TILE_ROWS=sizes["rows"], TILE_COLUMNS=sizes["columns"], BUFFERS=sizes["buffers"]
        )
        code.define(ROW_WARPS=sizes["row_warps"], COLUMN_WARPS=sizes["column_warps"])
        code.define(store=code.store(site, 4))
        groups = (_groups(product, sizes), 1, 1)
        return Launch(cl_file("kernels/project/mma"), groups, self.threads(sizes))
