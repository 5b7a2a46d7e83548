"""Convolutions and matrix products by warp-group products, in any precision."""

import numpy as np

from ....dialects.tensors import Array
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..conv.gemm import GemmKernel, gemm_of
from ..packing import padded, panels
from .product import STAGE_PIECES, TEAM_COLUMNS, Operands, WgmmaKernel


def _stages(weights: Array, of: Operands) -> Array:
    """From [phases, taps, depth, outputs] to [phases, panels, stages, 64 rows, 8 pieces, values].

    Of each 16 rows, r and r + 8 meet in one thread, and so are neighbouring columns.
    """
    values = of.piece_values
    depth = STAGE_PIECES * values
    if of.has_taps_innermost:
        phases, taps, _, outputs = weights.shape
        by_stage = weights.reshape(phases, taps, -1, depth, outputs).swapaxes(1, 2)
        weights = by_stage.reshape(phases, 1, -1, outputs)
    panel = panels(padded(weights, 1, 1, 1, TEAM_COLUMNS), values, TEAM_COLUMNS, depth)
    split = panel.reshape(*panel.shape[:2], -1, STAGE_PIECES, values, 4, 8, 2)
    rows, pieces = np.ogrid[:8, :STAGE_PIECES]
    return np.einsum("pnskvwrh->pnswhrkv", split)[..., rows, pieces ^ rows, :]


class ConvWgmma(GemmKernel, WgmmaKernel):
    name = "conv_wgmma"

    def operands(self, site: Site) -> Operands:
        return Operands(gemm_of(site), not site.target.stores_half)

    def emit_weights(self, site: Site, code: Prelude) -> None:
        of = self.operands(site)

        def pack(weights: Array) -> Array:
            return _stages(of.gemm.arrange(weights), of)

        code.define(WEIGHTS=code.packed(of.gemm.weights, pack, not of.floats, "global").pointer)
        code.include(cl_file("kernels/wgmma/conv"))
