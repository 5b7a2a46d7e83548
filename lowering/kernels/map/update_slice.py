"""Overwrites a part of a tensor, in place."""

from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of
from ...codegen.ctext import cl_file, clamped_index
from ...codegen.prelude import Prelude
from ...codegen.readers.coordinates import axes_of, place_at
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, groups_for


def clamped_start(code: Prelude, starts: SSAValue, axis: int, room: int) -> str:
    """An expression for where an update starts, which may be from 0 to `room`."""
    if not room:
        return "0"
    start = f"{code.reader(starts, 1)}(at(0, 0, 0), {axis})"
    return clamped_index(start, d.dtype_of(starts), 0, room)


def emit_update(code: Prelude, result: int, update: SSAValue, starts: SSAValue, lanes: int) -> str:
    """A function that writes the update's vector at `(p, c)` into one of the site's results."""
    shape, part = d.shape_of(code.site.op.results[result]), d.shape_of(update)
    shifted = [
        f"{own} + {clamped_start(code, starts, axis, shape[axis] - part[axis])}"
        for axis, own in enumerate(axes_of(part))
    ]
    place, channel = place_at(shifted, shape)
    write, read = code.writer(code.site, lanes, result), code.reader(update, lanes)
    return code.function("update", "void", [f"{write}({place}, {channel}, {read}(p, c));"])


def _keeps_channels(op: d.UpdateSliceOp) -> bool:
    return bhwc_of(op.update).channels == bhwc_of(op.result).channels


class UpdateSlice(Kernel):
    name = "update_slice"
    ANCHOR = d.UpdateSliceOp
    SIZES = {"lanes": (1, 4), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        assert isinstance(site.anchor, d.UpdateSliceOp)
        threads = max(n for n in GROUP_SIZES if n <= min(64, site.target.device.max_threads))
        return {"lanes": 4 if _keeps_channels(site.anchor) else 1, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        assert isinstance(site.anchor, d.UpdateSliceOp)
        if sizes["lanes"] > 1 and not _keeps_channels(site.anchor):
            return "an update of some channels takes one lane at a time"
        return None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, lanes, threads = site.anchor_as(d.UpdateSliceOp), sizes["lanes"], sizes["threads"]
        source = bhwc_of(op.update)
        code.define(write_update=emit_update(code, 0, op.update, op.starts, lanes))
        code.define(LANES=lanes, THREADS=threads, **source.defines("SRC"))
        groups = groups_for(source.rows * source.slices(lanes), threads)
        return Launch(cl_file("kernels/map/update_slice"), groups, threads)
