"""Finds the keys that each row of a mask shows, once for all layers."""

from ....dialects import dtype_of, shape_of
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layers import VisibleKeysOp
from ....dialects.transformer import HIDDEN
from ...codegen.ctext import cl_file, float_literal
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes
from ..teams import TEAM_SIZES, include_teams, largest_team

MOST_KEYS = 2**24


class VisibleKeys(Kernel):
    name = "visible_keys"
    ANCHOR = VisibleKeysOp
    SIZES = {"lanes": (1,), "threads": TEAM_SIZES[:9]}

    def defaults(self, site: Site) -> Sizes:
        return {"lanes": 1, "threads": largest_team(site, 128)}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        assert isinstance(site.anchor, VisibleKeysOp)
        is_long = shape_of(site.anchor.mask)[-1] > MOST_KEYS
        return f"its rows are longer than {MOST_KEYS:,}" if is_long else None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [local_array("float", "parts", sizes["threads"])]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(VisibleKeysOp)
        is_shown = "(m)" if dtype_of(op.mask).kind == "b" else f"!((m) <= {float_literal(HIDDEN)})"
        include_teams(code, sizes["threads"])
        code.define(**{"IS_SHOWN(m)": is_shown}, **site.bhwc.defines("DST"))
        code.define(KEYS=shape_of(op.mask)[-1], mask=code.reader(op.mask, 1))
        code.define(store=code.store(site, 1))
        groups = (site.bhwc.rows, 1, 1)
        arrays = self.local_arrays(site, sizes)
        return Launch(
            cl_file("kernels/attention/visible_keys"), groups, sizes["threads"], local_arrays=arrays
        )
