"""The delegate's five kernels for transposed convolution."""

from abc import ABC
from typing import ClassVar

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import bhwc_of, ceil_div, round_up
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, SWITCH, Kernel, Launch, Sizes, group_size_for, groups_for
from ..conv.conv_direct import ConvDirect
from ..conv.gemm import find_gemm
from ..packing import exceeds_constant_memory, padded


def _op(site: Site) -> d.TransposeConv2DOp:
    assert isinstance(site.anchor, d.TransposeConv2DOp)
    return site.anchor


class TconvGeneric(ConvDirect):
    """Gathers. Outputs a stride apart share their taps, so a tile of them shares its weights."""

    name = "tconv_generic"

    def takes(self, site: Site) -> bool:
        return isinstance(site.anchor, d.TransposeConv2DOp) and find_gemm(site) is not None

    def defaults(self, site: Site) -> Sizes:
        slices = 1 if site.bhwc.slices() in (1, 3) else 2
        return {**super().defaults(site), "rows": 8 // slices, "slices": slices}


class _Special(Kernel, ABC):
    SIZES = {"threads": GROUP_SIZES}

    def takes(self, site: Site) -> bool:
        return isinstance(site.anchor, d.TransposeConv2DOp)

    def defaults(self, site: Site) -> Sizes:
        return {"threads": group_size_for(site)}

    def define_common(self, site: Site, sizes: Sizes, code: Prelude) -> None:
        op, source = _op(site), bhwc_of(_op(site).input)
        code.define(**source.defines("SRC"), **site.bhwc.defines("DST"))
        code.define(WINDOW_Y=op.window[0], WINDOW_X=op.window[1], SLICES=source.slices())
        code.define(input=code.clean_reader(op.input, 4), store=code.store(site, 4))
        code.define(THREADS=sizes["threads"])


class TconvThin(_Special):
    name = "tconv_thin"

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        op = _op(site)
        outputs, *window, depth = d.shape_of(op.weights)
        if outputs > 4 or op.window != op.strides.data or any(op.pads.data):
            return "it needs at most 4 outputs, a window equal to the stride, and no padding"
        if site.has_runtime_weights:
            return "it needs constant weights"
        return exceeds_constant_memory(site, outputs, *window, round_up(depth, 4))

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, bhwc, threads = _op(site), site.bhwc, sizes["threads"]

        def pack(weights: Array) -> Array:
            """[tap, input vector, output, 4 inputs]"""
            return padded(weights, 1, 1, 1, 4).reshape(bhwc.channels, -1, 4).swapaxes(0, 1)

        self.define_common(site, sizes, code)
        code.define(weights=code.weights(op.weights, pack, 4, "constant"))
        patches = ceil_div(bhwc.height, op.window[0]) * ceil_div(bhwc.width, op.window[1])
        groups = groups_for(bhwc.batch * patches, threads)
        return Launch(cl_file("kernels/tconv/tconv_thin"), groups, threads)


def _pack_quad(weights: Array) -> Array:
    """[output vector, input vector, tap, 4 inputs, 4 outputs]"""
    weights = padded(weights, 4, 1, 1, 4)
    outputs, depth = len(weights), weights.shape[3]
    return weights.reshape(outputs // 4, 4, -1, depth // 4, 4).transpose(0, 3, 2, 4, 1)


class _Quad(_Special, ABC):
    """Stride 2. `staged` sends the weights through local memory."""

    SIZES = {"staged": SWITCH, "threads": GROUP_SIZES}
    IS_THIN: ClassVar[bool] = False

    def defaults(self, site: Site) -> Sizes:
        return {"staged": 0, **super().defaults(site)}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        taps = _op(site).window[0] * _op(site).window[1]
        return [local_array("float4", "staged", 4 * taps)] if sizes["staged"] else []

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, bhwc, threads = _op(site), site.bhwc, sizes["threads"]
        top, left = (0, 0) if self.IS_THIN else op.pads.data[:2]
        down, across = ceil_div(bhwc.height + top % 2, 2), ceil_div(bhwc.width + left % 2, 2)
        space = "constant" if self.IS_THIN and not site.has_runtime_weights else "global"
        self.define_common(site, sizes, code)
        code.define(QUADS_Y=down, QUADS_X=across, PAD_Y=top, PAD_X=left, DST_SLICES=bhwc.slices())
        code.define(TAPS=op.window[0] * op.window[1], STAGED=sizes["staged"])
        code.define(weights=code.weights(op.weights, _pack_quad, 4, space))
        code.include(cl_file("kernels/tconv/tconv_quad"))
        groups = ceil_div(bhwc.batch * down * across, threads)
        groups *= 1 if self.IS_THIN else bhwc.slices()
        arrays = self.local_arrays(site, sizes)
        return Launch(
            cl_file(f"kernels/tconv/{self.name}"), (groups, 1, 1), threads, local_arrays=arrays
        )


def _is_stride_2(site: Site, window: int) -> bool:
    return (_op(site).window, _op(site).strides.data) == ((window, window), (2, 2))


class Tconv3x3Thin(_Quad):
    name = "tconv_3x3_thin"
    SIZES = {"staged": (0,), "threads": GROUP_SIZES}
    IS_THIN: ClassVar[bool] = True

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        outputs, _, _, depth = d.shape_of(_op(site).weights)
        if outputs > 8 or not _is_stride_2(site, 3) or _op(site).pads.data != (1, 1, 1, 1):
            return "it needs at most 8 outputs, a 3x3 window, stride 2 and all pads 1"
        return exceeds_constant_memory(site, round_up(outputs, 4), 9, round_up(depth, 4))


class Tconv3x3(_Quad):
    name = "tconv_3x3"

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return None if _is_stride_2(site, 3) else "it needs a 3x3 window and stride 2"


class Tconv4x4(_Quad):
    name = "tconv_4x4"

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        fits = _is_stride_2(site, 4) and _op(site).pads.data[:2] == (1, 1)
        return None if fits else "it needs a 4x4 window, stride 2, and top and left pads of 1"
