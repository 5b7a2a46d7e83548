"""Depthwise convolution with a multiplier of 1."""

import math

from .... import dialects as d
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.linear import EXACT_IN_FLOATS, largest_step
from ...codegen.ctext import cl_file, instantiate
from ...codegen.prelude import Prelude
from ...codegen.readers.windows import convolution_sizes
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, lanes_for
from .operands import operands_of

WIDEST_WINDOW = 32
"""A row of the window is unrolled."""
_LONGEST_REACH = 32
"""A CPU unrolls a loop over the input pixels of a strip, of which a dilated window skips most."""
_WIDEST_STRIP = 8
"""So many sums keep a CPU's multipliers busy, and leave registers for a row of weights."""
_STRIPS_A_SPAN = 64


def has_strips(op: d.GraphOp | None) -> bool:
    if not isinstance(op, d.DepthwiseConv2DOp):
        return False
    return op.multiplier == 1 and op.window[1] <= WIDEST_WINDOW and _sums_in_floats(op)


def _sums_in_floats(op: d.DepthwiseConv2DOp) -> bool:
    """Integers do too, where a float holds every partial sum."""
    if not op.is_integer:
        return True
    steps = map(largest_step, (op.input, op.weights), op.zero_points.data)
    return math.prod(steps) * math.prod(op.window) <= EXACT_IN_FLOATS


def _reach(op: d.DepthwiseConv2DOp, columns: int) -> int:
    return (columns - 1) * op.strides.data[1] + (op.window[1] - 1) * op.dilations.data[1] + 1


def serial_columns(site: Site) -> int:
    """Cuts a line into few strips, as equal as can be. Those that share few reads are narrower."""
    op = site.anchor_as(d.DepthwiseConv2DOp)
    width = site.bhwc.width
    shares = op.dilations.data[1] == 1 and _reach(op, _WIDEST_STRIP) <= _LONGEST_REACH
    return ceil_div(width, ceil_div(width, _WIDEST_STRIP if shares else _WIDEST_STRIP // 2))


def emit_strip(site: Site, columns: int, lanes: int, code: Prelude, rolls: bool = False) -> str:
    """`rolls` asks for a loop over the rows of the window."""
    op = site.anchor_as(d.DepthwiseConv2DOp)
    name = code.fresh_name("strip")
    unrolls = math.prod(op.window) <= site.target.vendor.unrolled_taps and not rolls
    reach = _reach(op, columns)
    text = instantiate(
        "kernels/depthwise/depthwise_strip",
        name=name,
        columns=columns,
        lanes=lanes,
        slices=site.bhwc.slices(lanes),
        output_width=site.bhwc.width,
        unroll_rows="UNROLL" if unrolls else '_Pragma("unroll 1")',
        is_serial=site.target.is_serial,
        pixels_in_turn=reach if site.target.is_serial and reach <= _LONGEST_REACH else 0,
        **operands_of(site, op, lanes, code)._asdict(),
        **convolution_sizes(op),
    )
    code.use("settle")
    code.include(text)
    return name


def emit_span(site: Site, columns: int, lanes: int, span: int, code: Prelude) -> None:
    """For a CPU, whose work items take `span` pixels in all their channels."""
    op = site.anchor_as(d.DepthwiseConv2DOp)

    def is_near_edge(x: int) -> bool:
        left = x * op.strides.data[1] - op.pads.data[1]
        reads_padding = left < 0 or left + _reach(op, columns) > bhwc_of(op.input).width
        return reads_padding or x + columns > site.bhwc.width

    strips = range(0, site.bhwc.width, columns)
    code.define(GUARDS_FIRST=is_near_edge(0), GUARDS_LAST=is_near_edge(strips[-1]))
    code.define(GUARDS_OTHERS=any(map(is_near_edge, strips[1:-1])), LAST_STRIP=strips[-1])
    code.define(STRIP_C=site.bhwc.channels, STRIP_LANES=lanes, COLUMNS=columns, SPAN=span)
    code.define(SLICE_THREADS=1, strip=emit_strip(site, columns, lanes, code))
    code.include(cl_file("kernels/depthwise/depthwise_span"))


class Depthwise(Kernel):
    name = "depthwise"
    ANCHOR = d.DepthwiseConv2DOp
    IS_OUTLINED = True
    TAKES_INTEGERS = True
    SIZES = {"lanes": (4, 8, 16), "columns": range(1, 9), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        bhwc = site.bhwc
        threads = group_size_for(site)
        spare = bhwc.rows * bhwc.slices() // (512 * site.target.device.compute_units)
        columns = min(4 if spare >= 4 else 2 if spare >= 2 else 1, bhwc.width)
        columns = serial_columns(site) if site.target.is_serial else columns
        lanes = lanes_for(site, is_outlined=threads == 1)
        return {"lanes": lanes, "columns": columns, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not has_strips(site.anchor):
            return f"it needs a multiplier of 1, and a window at most {WIDEST_WINDOW} wide"
        return None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        batch, height, width, _ = site.bhwc
        columns = sizes["columns"]
        if site.target.is_serial and sizes["threads"] == 1:
            span = columns * _STRIPS_A_SPAN
            slices = 1
            emit_span(site, columns, sizes["lanes"], span, code)
        else:
            span = columns
            slices = site.bhwc.slices(sizes["lanes"])
            code.define(strip=emit_strip(site, columns, sizes["lanes"], code))
        code.define(SPAN=span, SLICE_THREADS=slices)
        items = batch * height * ceil_div(width, span) * slices
        return self.launch(site, sizes, code, ceil_div(items, sizes["threads"]))
