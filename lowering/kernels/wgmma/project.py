"""Products with stored weights by warp-group products, in the half precisions."""

import math

from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Sizes
from ..conv.gemm import forward_gemm
from ..project.mma import unfit_for_halves
from ..project.product import ProjectKernel, product_of
from .product import Operands, WgmmaKernel


def _analyse(site: Site) -> Operands:
    product = product_of(site)
    pieces = product.format.bits // 2
    return Operands(forward_gemm(product.layers[0]), False, pieces, len(product.layers))


class ProjectWgmma(ProjectKernel, WgmmaKernel):
    name = "project_wgmma"

    def operands(self, site: Site) -> Operands:
        return site.derived(_analyse)

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return unfit_for_halves(site) or super().declines(site, sizes)

    def microseconds(self, site: Site, sizes: Sizes) -> float:
        rates = site.target.rates.get("conv_wgmma")
        return self.work(site, sizes).microseconds(rates) if rates else math.inf

    def emit_weights(self, site: Site, code: Prelude) -> None:
        product = product_of(site)
        product.emit(site, code, 128 // product.format.bits)
        code.include(cl_file("kernels/project/halves"))
        code.include(cl_file("kernels/wgmma/project"))
