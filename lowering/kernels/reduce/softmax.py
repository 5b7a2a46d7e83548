"""Softmax along the channels."""

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import power_of_two
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, group_size_for, groups_for
from ..teams import include_teams
from .reduce import POWERS_OF_TWO


class Softmax(Kernel):
    name = "softmax"
    ANCHOR = d.SoftmaxOp
    SIZES = {"lanes": (1,), "splits": POWERS_OF_TWO, "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        threads = group_size_for(site)
        splits = min(power_of_two(site.bhwc.channels / 8), threads)
        return {"lanes": 1, "splits": splits, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return "splits must not exceed threads" if sizes["splits"] > sizes["threads"] else None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [local_array("float", "parts", sizes["threads"])]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op, splits, threads = site.anchor_as(d.SoftmaxOp), sizes["splits"], sizes["threads"]
        include_teams(code, threads)
        code.define(SPLITS=splits, **site.bhwc.defines("DST"))
        code.define(input=code.reader(op.input, 1), store=code.store(site, 1))
        groups = groups_for(site.bhwc.rows * splits, threads)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/reduce/softmax"), groups, threads, local_arrays=arrays)
