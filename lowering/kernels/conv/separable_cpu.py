"""A depthwise convolution and the pointwise one after it, in one launch on a CPU."""

import math

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import STORED_TYPES, cl_file, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, lanes_for
from ..depthwise.depthwise import emit_span, has_strips, serial_columns
from .conv_cpu import MANY_WEIGHTS, ConvCpu, emit_tile, tilings

_CACHED_BYTES = 128 * 1024


def _lanes(depthwise: Site) -> int:
    return lanes_for(depthwise, is_outlined=True)


def _pitch(depthwise: Site) -> int:
    return round_up(depthwise.bhwc.channels, _lanes(depthwise))


def _line_bytes(depthwise: Site) -> int:
    return d.dtype_of(depthwise.root).itemsize * depthwise.bhwc.width * _pitch(depthwise)


def is_separable(depthwise: Site, pointwise: Site) -> bool:
    op, between = pointwise.anchor, depthwise.op.results[0]
    return (
        has_strips(depthwise.anchor)
        and isinstance(op, d.Conv2DOp)
        and (op.window, op.strides.data, op.groups) == ((1, 1), (1, 1), 1)
        and not any(op.pads.data)
        and op.input is between
        and between.has_one_use()
        and d.dtype_of(between).name in ("float32", "int8", "uint8")
        and not (depthwise.has_runtime_weights or pointwise.has_runtime_weights)
        and _line_bytes(depthwise) <= depthwise.target.device.local_bytes
    )


def repays_fusing(depthwise: Site, pointwise: Site) -> bool:
    """Each core then reads all weights. Joined launches let it read all inputs instead."""
    outputs = pointwise.bhwc.channels
    is_heavy = outputs > pointwise.bhwc.rows and outputs * depthwise.bhwc.channels >= MANY_WEIGHTS
    return not (is_heavy and pointwise.target.instruction("grid_barrier"))


class SeparableCpu(Kernel):
    """`band` is the image rows of one work item. The other sizes are those of `conv_cpu`."""

    name = "separable_cpu"
    IS_OUTLINED = True
    TAKES_INTEGERS = True
    SIZES = {**ConvCpu.SIZES, "band": range(1, 33)}

    def takes(self, site: Site) -> bool:
        return len(site.stages) == 2 and is_separable(*site.stages)

    def defaults(self, site: Site) -> Sizes:
        depthwise, pointwise = site.stages
        batch, height, width, _ = site.bhwc
        device = site.target.device
        taps = math.prod(depthwise.anchor_as(d.DepthwiseConv2DOp).window)
        line_cycles = width * taps * depthwise.bhwc.slices(_lanes(depthwise))
        most = max(min(device.local_bytes, _CACHED_BYTES) // _line_bytes(depthwise), 1)
        choices: list[tuple[float, Sizes]] = []
        for tiling in tilings(pointwise):
            tile_cycles = tiling.tile_cycles()
            for band in self.SIZES["band"][: min(most, batch * height)]:
                # Cores start at different times, which smaller items even out.
                turns = ceil_div(ceil_div(batch * height, band), device.compute_units) + 0.25
                cycles = tiling.tiles_of(band * width) * tile_cycles + band * line_cycles
                choices.append((turns * cycles, {**tiling.sizes, "band": band}))
        return min(choices, key=lambda choice: choice[0])[1]

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        depthwise = site.stages[0]
        lanes = _lanes(depthwise)
        vectors = sizes["band"] * depthwise.bhwc.width * _pitch(depthwise) // lanes
        element = STORED_TYPES[d.dtype_of(depthwise.root).name]
        return [local_array(vector(element, lanes), "band", vectors)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        (depthwise, pointwise), band = site.stages, sizes["band"]
        bhwc, lanes, pitch = depthwise.bhwc, _lanes(depthwise), _pitch(depthwise)
        dtype = d.dtype_of(depthwise.root)
        code.add_context("local float4 *", "tiles")
        # Its pixels are whole vectors, so that ragged channels need no stores of their own.
        code.tiles[depthwise.op.results[0]] = BufferAccessor(
            f"(local {STORED_TYPES[dtype.name]} *)tiles",
            bhwc._replace(channels=pitch),
            dtype,
            offset=0,
            pitch=pitch,
            space="local",
            first_row=f"(int)get_group_id(0) * {band * bhwc.width}",
        )
        emit_span(depthwise, serial_columns(depthwise), lanes, bhwc.width, code)
        emit_tile(pointwise, sizes, code)
        code.define(BAND=band)
        groups = (ceil_div(bhwc.batch * bhwc.height, band), 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/conv/separable_cpu"), groups, 1, local_arrays=arrays)
