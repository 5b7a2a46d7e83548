"""Convolutions and matrix products with very few outputs, such as a mask's, on a CPU."""

from ....dialects.layout import ceil_div
from ....dialects.tensors import Array
from ...codegen.ctext import vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, lanes_for
from ..packing import padded
from ..teams import include_teams
from .gemm import GemmKernel, gemm_of

_MOST_OUTPUTS = 4
_SPAN = 256
_UNROLLED_TAPS = 9


class ConvThinCpu(GemmKernel):
    name = "conv_thin_cpu"
    STORE_LANES = 1
    IS_OUTLINED = True
    SIZES = {"lanes": (4, 8, 16)}

    def defaults(self, site: Site) -> Sizes:
        return {"lanes": lanes_for(site, is_outlined=True, channels=gemm_of(site).depth)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not gemm_of(site).outputs == site.bhwc.channels <= _MOST_OUTPUTS:
            return f"it needs at most {_MOST_OUTPUTS} outputs, in one group"
        return None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm = gemm_of(site)
        lanes = sizes["lanes"]

        def pack(weights: Array) -> Array:
            """[phases by taps by input vectors, output, lane]"""
            whole = padded(gemm.arrange(weights), 1, 1, lanes, 1)
            return whole.reshape(-1, lanes, gemm.outputs).swapaxes(1, 2)

        gemm.emit(site, code)
        include_teams(code, 1)
        code.define(
            SPAN=_SPAN,
            UNROLL_TAPS="UNROLL" if gemm.taps <= _UNROLLED_TAPS else '_Pragma("unroll 1")',
            floatn=vector("float", lanes),
            total=f"total{lanes}",
            input=code.clean_reader(gemm.input, lanes),
            weights=code.weights(gemm.weights, pack, lanes),
            store=code.store(site, 1),
        )
        batch, height, width = gemm.row_shape
        return self.launch(site, sizes, code, batch * height * ceil_div(width, _SPAN), gemm.phases)
