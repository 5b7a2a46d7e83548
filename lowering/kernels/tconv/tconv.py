"""The delegate's five kernels for transposed convolution."""

from typing import ClassVar

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import bhwc_of, ceil_div, round_up
from ....dialects.tensors import Array
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, SWITCH, Kernel, Launch, Sizes
from ..conv.conv_direct import ConvDirect
from ..conv.gemm import find_gemm
from ..packing import exceeds_constant_memory, padded


class TconvGeneric(ConvDirect):
    """Gathers. Outputs a stride apart share their taps, so a tile of them shares its weights."""

    name = "tconv_generic"

    def takes(self, site: Site) -> bool:
        return isinstance(site.anchor, d.TransposeConv2DOp) and find_gemm(site) is not None

    def defaults(self, site: Site) -> Sizes:
        slices = 1 if site.bhwc.slices() in (1, 3) else 2
        return {**super().defaults(site), "rows": 8 // slices, "slices": slices}


def _define_tensors(site: Site, op: d.TransposeConv2DOp, code: Prelude) -> None:
    source = bhwc_of(op.input)
    code.define(**source.defines("SRC"), SLICES=source.slices())
    code.define(input=code.clean_reader(op.input, 4), store=code.store(site, 4))


class TconvThin(Kernel):
    name = "tconv_thin"
    ANCHOR = d.TransposeConv2DOp
    SIZES = {"threads": GROUP_SIZES}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        op = site.anchor_as(d.TransposeConv2DOp)
        outputs, *window, depth = d.shape_of(op.weights)
        if outputs > 4 or op.window != op.strides.data or any(op.pads.data):
            return "it needs at most 4 outputs, a window equal to the stride, and no padding"
        if site.has_runtime_weights:
            return "it needs constant weights"
        return exceeds_constant_memory(site, outputs, *window, round_up(depth, 4))

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.TransposeConv2DOp)
        batch, height, width, outputs = site.bhwc
        down, across = map(ceil_div, (height, width), op.window)

        def pack(weights: Array) -> Array:
            """[tap, input vector, output, 4 inputs]"""
            return padded(weights, 1, 1, 1, 4).reshape(outputs, -1, 4).swapaxes(0, 1)

        _define_tensors(site, op, code)
        code.define(WINDOW_Y=op.window[0], WINDOW_X=op.window[1], PATCHES_Y=down, PATCHES_X=across)
        code.define(weights=code.weights(op.weights, pack, 4, "constant"))
        groups = ceil_div(batch * down * across, sizes["threads"])
        return self.launch(site, sizes, code, groups, file=self.name)


def _pack_quad(weights: Array) -> Array:
    """[output vector, input vector, tap, 4 inputs, 4 outputs]"""
    weights = padded(weights, 4, 1, 1, 4)
    outputs, *_, depth = weights.shape
    return weights.reshape(outputs // 4, 4, -1, depth // 4, 4).transpose(0, 3, 2, 4, 1)


class Tconv3x3(Kernel):
    """Stride 2. `staged` sends the weights through local memory."""

    name = "tconv_3x3"
    ANCHOR = d.TransposeConv2DOp
    SIZES = {"staged": SWITCH, "threads": GROUP_SIZES}
    WINDOW: ClassVar[int] = 3
    PADS: ClassVar[tuple[int, ...]] = ()
    """What its pads must start with."""
    NEEDS: ClassVar[str] = "a 3x3 window and stride 2"
    IS_THIN: ClassVar[bool] = False
    """Whether a thread computes all channels, so that each input is read once."""

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        op = site.anchor_as(d.TransposeConv2DOp)
        outputs, *window, depth = d.shape_of(op.weights)
        fits = window == [self.WINDOW, self.WINDOW] and op.strides.data == (2, 2)
        has_pads = op.pads.data[: len(self.PADS)] == self.PADS
        if not fits or not has_pads or (self.IS_THIN and outputs > 8):
            return f"it needs {self.NEEDS}"
        packed = (round_up(outputs, 4), *window, round_up(depth, 4))
        return exceeds_constant_memory(site, *packed) if self.IS_THIN else None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [local_array("float4", "staged", 4 * self.WINDOW**2)] if sizes["staged"] else []

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.TransposeConv2DOp)
        bhwc = site.bhwc
        # With pads of 1, shifted quads line up with the result.
        shift = 1 if self.IS_THIN else 0
        top, left = (pad + shift for pad in op.pads.data[:2])
        down = ceil_div(bhwc.height + top % 2, 2)
        across = ceil_div(bhwc.width + left % 2, 2)
        bands = 1 if self.IS_THIN else bhwc.slices()
        space = "constant" if self.IS_THIN and not site.has_runtime_weights else "global"
        _define_tensors(site, op, code)
        code.define(QUADS_Y=down, QUADS_X=across, PAD_Y=top, PAD_X=left, SHIFT=shift)
        code.define(WINDOW=self.WINDOW, BANDS=bands, OWN_SLICES=bhwc.slices() // bands)
        code.define(weights=code.weights(op.weights, _pack_quad, 4, space))
        groups = ceil_div(bhwc.batch * down * across, sizes["threads"]) * bands
        return self.launch(site, sizes, code, groups, file="tconv_quad")


class Tconv3x3Thin(Tconv3x3):
    name = "tconv_3x3_thin"
    SIZES = {"staged": (0,), "threads": GROUP_SIZES}
    PADS = (1, 1, 1, 1)
    NEEDS = "at most 8 outputs, a 3x3 window, stride 2 and all pads 1"
    IS_THIN = True


class Tconv4x4(Tconv3x3):
    name = "tconv_4x4"
    WINDOW = 4
    PADS = (1, 1)
    NEEDS = "a 4x4 window, stride 2, and top and left pads of 1"
