"""RMS norm and layer norm."""

import numpy as np

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div, power_of_two
from ...codegen.accessors import masked
from ...codegen.ctext import cl_file, float_literal, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, groups_for, lanes_for
from ..teams import TEAM_SIZES, include_teams, largest_team

_VECTORS_A_THREAD = 4
"""Their reads are in flight together, so a pass over the row waits for memory once."""


class Norm(Kernel):
    name = "norm"
    ANCHOR = d.NormOp
    SIZES = {"lanes": (4, 8, 16), "splits": TEAM_SIZES[:9], "threads": TEAM_SIZES[:9]}

    def defaults(self, site: Site) -> Sizes:
        wanted = power_of_two(site.bhwc.slices() / _VECTORS_A_THREAD)
        splits = largest_team(site, min(wanted, self.SIZES["splits"][-1]))
        threads = max(splits, largest_team(site, site.target.vendor.threads))
        return {"lanes": lanes_for(site), "splits": splits, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return "splits must not exceed threads" if sizes["splits"] > sizes["threads"] else None

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return [local_array("float", "parts", sizes["threads"])]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.NormOp)
        lanes = sizes["lanes"]
        splits = sizes["splits"]
        threads = sizes["threads"]
        centres = isinstance(op, d.LayerNormOp)
        vectors = ceil_div(site.bhwc.slices(lanes), splits)
        include_teams(code, threads)
        code.define(
            **site.bhwc.defines("DST"),
            **{"KEPT_LANES(v)": masked("v", site.bhwc.channels, np.dtype(np.float32), lanes)},
            LANES=lanes,
            SPLITS=splits,
            HELD=vectors if vectors <= _VECTORS_A_THREAD and splits > 1 else 0,
            CENTRES=centres,
            EPSILON=float_literal(op.epsilon.value),
            SCALE=code.broadcast(op.scale, op.result, lanes),
            BIAS=code.broadcast(op.bias, op.result, lanes) if centres else "-0.0f",
            floatn=vector("float", lanes),
            total=f"total{lanes}",
            input=code.clean_reader(op.input, lanes),
            store=code.store(site, lanes),
        )
        groups = groups_for(site.bhwc.rows * splits, threads)
        arrays = self.local_arrays(site, sizes)
        return Launch(cl_file("kernels/reduce/norm"), groups, threads, local_arrays=arrays)
