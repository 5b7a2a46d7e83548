"""A depthwise convolution and the pointwise one after it, in one launch on a CPU."""

import math

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, round_up
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import STORED_TYPES, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, lanes_for
from ..depthwise.depthwise import emit_span, has_strips, serial_columns
from .conv_cpu import MANY_WEIGHTS, ConvCpu, emit_tile, tilings

_CACHED_BYTES = 128 * 1024


def _band(depthwise: Site, lines: int) -> LocalArray:
    """Its pixels are whole vectors, so that ragged channels need no stores of their own."""
    lanes = lanes_for(depthwise, is_outlined=True)
    element = vector(STORED_TYPES[d.dtype_of(depthwise.root).name], lanes)
    return local_array(element, "band", lines * depthwise.bhwc.width * depthwise.bhwc.slices(lanes))


def is_separable(depthwise: Site, pointwise: Site) -> bool:
    op = pointwise.anchor
    between = depthwise.op.results[0]
    return (
        has_strips(depthwise.anchor)
        and isinstance(op, d.Conv2DOp)
        and (op.window, op.strides.data, op.groups) == ((1, 1), (1, 1), 1)
        and not any(op.pads.data)
        and op.input is between
        and between.has_one_use()
        and d.dtype_of(between).name in ("float32", "int8", "uint8")
        and not (depthwise.has_runtime_weights or pointwise.has_runtime_weights)
        and _band(depthwise, 1).nbytes <= depthwise.target.device.local_bytes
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
        line_cycles = width * taps * depthwise.bhwc.slices(device.lanes)
        most = max(min(device.local_bytes, _CACHED_BYTES) // _band(depthwise, 1).nbytes, 1)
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
        return [_band(site.stages[0], sizes["band"])]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        depthwise, pointwise = site.stages
        bhwc = depthwise.bhwc
        lanes = lanes_for(depthwise, is_outlined=True)
        pitch = round_up(bhwc.channels, lanes)
        dtype = d.dtype_of(depthwise.root)
        code.add_context("local void *", "band")
        code.tiles[depthwise.op.results[0]] = BufferAccessor(
            f"(local {STORED_TYPES[dtype.name]} *)band",
            bhwc._replace(channels=pitch),
            dtype,
            offset=0,
            pitch=pitch,
            space="local",
            first_row="(int)get_group_id(0) * BAND * DST_W",
        )
        emit_span(depthwise, serial_columns(depthwise), lanes, bhwc.width, code)
        emit_tile(pointwise, sizes, code)
        return self.launch(site, sizes, code, ceil_div(bhwc.batch * bhwc.height, sizes["band"]))
