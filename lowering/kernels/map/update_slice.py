"""Overwrites a part of a tensor, in place."""

from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of, ceil_div
from ...codegen.ctext import clamped_index
from ...codegen.prelude import Prelude
from ...codegen.readers.coordinates import axes_of, place_at
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, largest_of


def clamped_start(code: Prelude, starts: SSAValue, axis: int, room: int) -> str:
    """An expression for where an update starts, which may be from 0 to `room`."""
    if not room:
        return "0"
    start = f"{code.reader(starts, 1)}(at(0, 0, 0), {axis})"
    return clamped_index(start, d.dtype_of(starts), 0, room)


def emit_update(code: Prelude, result: int, update: SSAValue, starts: SSAValue, lanes: int) -> str:
    """A function that writes the update's vector at `(p, c)` into one of the site's results."""
    shape = d.shape_of(code.site.op.results[result])
    part = d.shape_of(update)
    shifted = [
        f"{own} + {clamped_start(code, starts, axis, shape[axis] - part[axis])}"
        for axis, own in enumerate(axes_of(part))
    ]
    place, channel = place_at(shifted, shape)
    write = code.writer(code.site, lanes, result)
    read = code.reader(update, lanes)
    return code.function("update", "void", [f"{write}({place}, {channel}, {read}(p, c));"])


def keeps_channels(site: Site) -> bool:
    return bhwc_of(site.anchor_as(d.UpdateSliceOp).update).channels == site.bhwc.channels


class UpdateSlice(Kernel):
    name = "update_slice"
    ANCHOR = d.UpdateSliceOp
    SIZES = {"lanes": (1, 4), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        threads = largest_of(GROUP_SIZES, min(64, site.target.device.max_threads))
        return {"lanes": 4 if keeps_channels(site) else 1, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        straddles = sizes["lanes"] > 1 and not keeps_channels(site)
        return "an update of some channels takes one lane at a time" if straddles else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.UpdateSliceOp)
        update = bhwc_of(op.update)
        code.define(write_update=emit_update(code, 0, op.update, op.starts, sizes["lanes"]))
        code.define(**update.defines("SRC"))
        items = update.rows * update.slices(sizes["lanes"])
        return self.launch(site, sizes, code, ceil_div(items, sizes["threads"]))
