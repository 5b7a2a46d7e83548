"""Softmax along the channels."""

from .... import dialects as d
from ....dialects.layout import power_of_two
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Launch, Sizes, group_size_for
from .reduce import POWERS_OF_TWO, SplitKernel


class Softmax(SplitKernel):
    name = "softmax"
    ANCHOR = d.SoftmaxOp
    SIZES = {"lanes": (1,), "splits": POWERS_OF_TWO, "threads": GROUP_SIZES}
    HAS_TEAMS = True

    def defaults(self, site: Site) -> Sizes:
        splits = min(power_of_two(site.bhwc.channels / 8), group_size_for(site))
        return {**super().defaults(site), "splits": splits}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.SoftmaxOp)
        code.define(input=code.reader(op.input, 1), store=code.store(site, 1))
        return self.launch_shared(site, sizes, code, site.bhwc.rows)
