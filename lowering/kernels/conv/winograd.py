"""The kernel for both of Winograd's transforms."""

from ....dialects.layout import Bhwc, bhwc_of, ceil_div, round_up
from ....dialects.opencl import ALARM
from ....dialects.winograd import WinogradInputOp, WinogradOp, WinogradOutputOp
from ...codegen.ctext import float_literal, vector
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
        op = site.anchor_as(WinogradOp)
        lanes = sizes["lanes"]
        image = _image(op)
        down, across = op.tile_counts
        to, from_ = op.matrix.shape
        top, left = op.pads.data[:2] if isinstance(op, WinogradInputOp) else (0, 0)
        rows = 1 if sizes["by_row"] else to
        lines = (", ".join(f"{factor!r}f" for factor in line) for line in op.matrix.tolist())
        code.define(MATRIX="{{" + "}, {".join(lines) + "}}", FROM=from_, TO=to, ROWS=rows)
        code.define(TILE=op.tile.data, DOWN=down, ACROSS=across, PAD_Y=top, PAD_X=left)
        code.define(**image.defines("IMAGE"), floatn=vector("float", lanes), WATCHERS=0)
        code.define(input=code.reader(op.input, lanes), store=code.store(site, lanes))
        tiles = image.batch * down * across
        items = tiles * image.slices(lanes)
        if isinstance(op, WinogradOutputOp) and op.floor.value:
            watchers = round_up(tiles * op.tile.data, sizes["threads"])
            items += watchers
            record = code.arguments.watch(Watch(site.root, is_sum=True, is_winograd=True))
            code.define(RECORD=record, ALARM=ALARM, FLOOR=float_literal(op.floor.value))
            code.define(BLURRING_RATIO=_BLURRING_RATIO, RUINOUS_RATIO=_RUINOUS_RATIO)
            code.define(WATCHERS=watchers, input4=code.reader(op.input, 4))
        return self.launch(site, sizes, code, ceil_div(items, sizes["threads"]), to // rows)
