"""Finds the keys that each row of a mask shows, once for all layers."""

from ....dialects import dtype_of, shape_of
from ....dialects.layers import VisibleKeysOp
from ....dialects.transformer import HIDDEN
from ...codegen.ctext import float_literal
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes
from ..teams import TEAM_SIZES, largest_team

MOST_KEYS = 2**24


class VisibleKeys(Kernel):
    name = "visible_keys"
    ANCHOR = VisibleKeysOp
    HAS_TEAMS = True
    SIZES = {"lanes": (1,), "threads": TEAM_SIZES[:9]}

    def defaults(self, site: Site) -> Sizes:
        return {"lanes": 1, "threads": largest_team(site, 128)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        is_long = shape_of(site.anchor_as(VisibleKeysOp).mask)[-1] > MOST_KEYS
        return f"its rows are longer than {MOST_KEYS:,}" if is_long else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(VisibleKeysOp)
        is_shown = "(m)" if dtype_of(op.mask).kind == "b" else f"!((m) <= {float_literal(HIDDEN)})"
        code.define(**{"IS_SHOWN(m)": is_shown}, KEYS=shape_of(op.mask)[-1])
        code.define(mask=code.reader(op.mask, 1), store=code.store(site, 1))
        return self.launch(site, sizes, code, site.bhwc.rows)
