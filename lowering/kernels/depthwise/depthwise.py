"""Depthwise convolution with a multiplier of 1."""

import math

from .... import dialects as d
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.linear import EXACT_IN_FLOATS, largest_step
from ....dialects.tensors import Array
from ...codegen.ctext import cl_file, instantiate, vector
from ...codegen.prelude import Prelude
from ...codegen.readers.windows import convolution_sizes
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, groups_for, lanes_for
from ..packing import padded
from . import integers

WIDEST_WINDOW = 32
"""A row of the window is unrolled."""
_LONGEST_REACH = 32
"""A CPU unrolls a loop over the input pixels of a strip, of which a dilated window skips most."""
_WIDEST_STRIP = 8
"""So many sums keep a CPU's multipliers busy, and leave registers for a row of weights."""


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
    op, width = site.anchor_as(d.DepthwiseConv2DOp), site.bhwc.width
    shares = op.dilations.data[1] == 1 and _reach(op, _WIDEST_STRIP) <= _LONGEST_REACH
    return ceil_div(width, ceil_div(width, _WIDEST_STRIP if shares else _WIDEST_STRIP // 2))


def emit_strip(site: Site, columns: int, lanes: int, code: Prelude, rolls: bool = False) -> str:
    """`rolls` asks for a loop over the rows of the window."""
    op = site.anchor_as(d.DepthwiseConv2DOp)

    def pack(weights: Array) -> Array:
        return padded(weights, 1, 1, 1, lanes)

    name, floatn, is_real = code.fresh_name("strip"), vector("float", lanes), lanes == 4
    unrolls = op.window[0] * op.window[1] <= site.target.vendor.unrolled_taps and not rolls
    reach = _reach(op, columns)
    operands: dict[str, object] = {
        "dots": False,
        "real": "real" if is_real else floatn,
        "to_real": "to_real" if is_real else "",
        "from_real": "from_real" if is_real else "",
        "zeros": f"({floatn})(0)",
        "padding": f"({floatn})(0)",
    }
    if op.is_integer and lanes == 4 and integers.suits_dots(site, op):
        operands |= integers.by_dots(site, op, pack, code)
    elif op.is_integer:
        operands |= integers.as_floats(site, op, pack, lanes, code)
    else:
        operands |= {
            "input": code.reader(op.input, lanes),
            "weights": code.weights(op.weights, pack, lanes),
            "store": code.store(site, lanes),
        }
    text = instantiate(
        "kernels/depthwise/depthwise_strip",
        name=name,
        columns=columns,
        lanes=lanes,
        slices=site.bhwc.slices(lanes),
        output_width=site.bhwc.width,
        unroll_rows="UNROLL" if unrolls else '_Pragma("unroll 1")',
        pixels_in_turn=reach if site.target.is_serial and reach <= _LONGEST_REACH else 0,
        **operands,
        **convolution_sizes(op),
    )
    code.use("settle")
    code.include(text)
    return name


def _interior(op: d.DepthwiseConv2DOp, axis: int) -> tuple[int, int]:
    """The range of outputs whose windows touch no padding."""
    stride, pad = op.strides.data[axis], op.pads.data[axis]
    reach = (op.window[axis] - 1) * op.dilations.data[axis] + 1
    return ceil_div(pad, stride), (bhwc_of(op.input)[axis + 1] + pad - reach) // stride + 1


def _slice_threads(site: Site, sizes: Sizes) -> int:
    return 1 if sizes["threads"] == 1 else site.bhwc.slices(sizes["lanes"])


def emit_span(site: Site, sizes: Sizes, span: int, code: Prelude) -> None:
    op, lanes, columns = site.anchor_as(d.DepthwiseConv2DOp), sizes["lanes"], sizes["columns"]
    (top, bottom), (left, right) = _interior(op, 0), _interior(op, 1)
    strips = range(0, site.bhwc.width, columns)
    unguarded = sum(left <= x <= right - columns for x in strips)
    if sizes["threads"] == 1 and 2 * unguarded < len(strips):
        # A second copy of the strip for so few would only take time to build.
        bottom = top
    code.define(INTERIOR_TOP=top, INTERIOR_BOTTOM=bottom, INTERIOR_LEFT=left, INTERIOR_RIGHT=right)
    code.define(STRIP_C=site.bhwc.channels, STRIP_LANES=lanes, COLUMNS=columns, SPAN=span)
    code.define(THREADS=sizes["threads"], SLICE_THREADS=_slice_threads(site, sizes))
    code.define(strip=emit_strip(site, columns, lanes, code))
    code.include(cl_file("kernels/depthwise/depthwise_span"))


class Depthwise(Kernel):
    name = "depthwise"
    ANCHOR = d.DepthwiseConv2DOp
    TAKES_INTEGERS = True
    SIZES = {"lanes": (4, 8, 16), "columns": range(1, 9), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        bhwc, target = site.bhwc, site.target
        spare = bhwc.rows * bhwc.slices() // (512 * target.device.compute_units)
        columns = min(4 if spare >= 4 else 2 if spare >= 2 else 1, bhwc.width)
        columns = serial_columns(site) if target.is_serial else columns
        return {"lanes": lanes_for(site), "columns": columns, "threads": group_size_for(site)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not has_strips(site.anchor):
            return f"it needs a multiplier of 1, and a window at most {WIDEST_WINDOW} wide"
        return None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        bhwc, threads = site.bhwc, sizes["threads"]
        strips = ceil_div(bhwc.width, sizes["columns"])
        span = min(strips, 64) if threads == 1 else 1
        emit_span(site, sizes, span, code)
        code.define(**bhwc.defines("DST"))
        items = bhwc.batch * bhwc.height * ceil_div(strips, span) * _slice_threads(site, sizes)
        return Launch(cl_file("kernels/depthwise/depthwise"), groups_for(items, threads), threads)
