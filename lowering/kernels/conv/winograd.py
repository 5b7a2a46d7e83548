"""The kernel for both of Winograd's transforms."""

from ....dialects.layout import Bhwc, bhwc_of, ceil_div, round_up
from ....dialects.opencl import ALARM
from ....dialects.winograd import WinogradInputOp, WinogradOp, WinogradOutputOp
from ...codegen.ctext import cl_file, float_literal, vector
from ...codegen.prelude import Prelude
from ...codegen.watches import Watch
from ...selection.site import Site
from ..base import GROUP_SIZES, SWITCH, Kernel, Launch, Sizes, group_size_for

_BLURRING_RATIO = 2**12
"""Of a tile's sums to one of its outputs, which then has about three digits left."""
_RUINOUS_RATIO = 2**20
"""With this, it has one at most."""


def _image(op: WinogradOp) -> Bhwc:
    return bhwc_of(op.input if isinstance(op, WinogradInputOp) else op.result)


def _define_watch(site: Site, op: WinogradOutputOp, code: Prelude) -> None:
    record = code.arguments.watch(Watch(site.root, is_sum=True, is_winograd=True))
    code.define(RECORD=record, ALARM=ALARM, FLOOR=float_literal(op.floor.value))
    code.define(BLURRING_RATIO=_BLURRING_RATIO, RUINOUS_RATIO=_RUINOUS_RATIO)
    code.define(input4=code.reader(op.input, 4))


class Winograd(Kernel):
    name = "winograd"
    ANCHOR = WinogradOp
    SIZES = {"lanes": (1, 4), "by_row": SWITCH, "threads": GROUP_SIZES}
    """`by_row` gives each row of a square its own thread, which needs far fewer registers."""

    def defaults(self, site: Site) -> Sizes:
        lanes = 1 if _image(site.anchor_as(WinogradOp)).channels % 4 else 4
        return {"lanes": lanes, "by_row": 1, "threads": group_size_for(site)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        straddles = _image(site.anchor_as(WinogradOp)).channels % sizes["lanes"]
        return "its vectors would straddle the positions of a patch" if straddles else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, lanes, threads = site.anchor_as(WinogradOp), sizes["lanes"], sizes["threads"]
        image, (down, across), (to, from_) = _image(op), op.tile_counts, op.matrix.shape
        top, left = op.pads.data[:2] if isinstance(op, WinogradInputOp) else (0, 0)
        rows = 1 if sizes["by_row"] else to
        lines = (", ".join(f"{factor!r}f" for factor in line) for line in op.matrix.tolist())
        code.define(MATRIX="{{" + "}, {".join(lines) + "}}", FROM=from_, TO=to, ROWS=rows)
        code.define(TILE=op.tile.data, DOWN=down, ACROSS=across, PAD_Y=top, PAD_X=left)
        code.define(**image.defines("IMAGE"), CHANNELS=image.channels, LANES=lanes, THREADS=threads)
        code.define(
            floatn=vector("float", lanes),
            input=code.reader(op.input, lanes),
            store=code.store(site, lanes),
        )
        tiles = image.batch * down * across
        watchers = 0
        if isinstance(op, WinogradOutputOp) and op.floor.value:
            watchers = round_up(tiles * op.tile.data, threads)
            _define_watch(site, op, code)
        code.define(WATCHERS=watchers)
        items = watchers + tiles * image.slices(lanes)
        groups = (ceil_div(items, threads), to // rows, 1)
        return Launch(cl_file("kernels/conv/winograd"), groups, threads)
