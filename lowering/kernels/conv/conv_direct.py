"""The portable convolution: register tiles, with weights in global or constant memory."""

from .... import dialects as d
from ....dialects.layout import ceil_div, round_up
from ....dialects.tensors import Array
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, SWITCH, Launch, Sizes
from ..bytes import byte_layer
from ..packing import exceeds_constant_memory, panels
from .gemm import GemmKernel, gemm_of


class ConvDirect(GemmKernel):
    name = "conv_direct"
    TAKES_INTEGERS = True
    SIZES = {
        "rows": (1, 2, 4, 8),
        "slices": (1, 2, 3, 4, 8),
        "constant": SWITCH,
        "threads": GROUP_SIZES,
    }

    def takes(self, site: Site) -> bool:
        return super().takes(site) and not isinstance(site.anchor, d.TransposeConv2DOp)

    def defaults(self, site: Site) -> Sizes:
        slices = min(4, ceil_div(gemm_of(site).outputs, 4))
        return {**super().defaults(site), "slices": slices}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        gemm = gemm_of(site)
        if site.has_runtime_weights and (sizes["constant"] or site.multiplies_integers):
            return "runtime weights can't be integers, or in constant memory"
        padded = round_up(gemm.depth, 4) * round_up(gemm.outputs, 4 * sizes["slices"])
        constants = gemm.phases * gemm.taps * padded if sizes["constant"] else 0
        return exceeds_constant_memory(site, constants) or gemm.misaligned(4, 4)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        gemm = gemm_of(site)
        slices = sizes["slices"]
        space = "constant" if sizes["constant"] else "global"
        tiles = ceil_div(gemm.outputs, 4 * slices)

        def pack(weights: Array) -> Array:
            return panels(gemm.arrange(weights), 4, 4 * slices)

        gemm.emit(site, code)
        code.define(TILE_ROWS=sizes["rows"], CHANNEL_TILES=tiles, BYTES=site.multiplies_integers)
        code.define(SUM_LOOP='_Pragma("unroll 1")' if site.target.vendor.rolls_sums else "")
        if site.multiplies_integers:
            layer = byte_layer(site)
            layer.emit(code, 4)
            _, weights = layer.weights(code, panels(layer.words(), 1, 4 * slices), 4, space)
            code.define(input=layer.reader(code), weights=weights)
        else:
            code.define(input=code.clean_reader(gemm.input, 4))
            code.define(weights=code.weights(gemm.weights, pack, 4, space))
        code.define(store=code.store(site, 4))
        groups = ceil_div(gemm.rows, sizes["rows"] * sizes["threads"]) * tiles
        return self.launch(site, sizes, code, groups, gemm.phases)
