"""RMS norm and layer norm."""

import numpy as np

from .... import dialects as d
from ....dialects.layout import ceil_div, power_of_two
from ...codegen.accessors import masked
from ...codegen.ctext import float_literal, vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes, lanes_for
from ..teams import largest_team
from .reduce import POWERS_OF_TWO, SplitKernel

_VECTORS_A_THREAD = 4
"""Their reads are in flight together, so a pass over the row waits for memory once."""


def norm_terms(site: Site, lanes: int, code: Prelude) -> dict[str, object]:
    """What any text for a norm needs. `KEPT_LANES` is `centred`, with zeros past the channels."""
    op = site.anchor_as(d.NormOp)
    centres = isinstance(op, d.LayerNormOp)
    return {
        "CENTRES": centres,
        "KEPT_LANES": masked("centred", site.bhwc.channels, np.dtype(np.float32), lanes),
        "EPSILON": float_literal(op.epsilon.value),
        "SCALE": code.broadcast(op.scale, op.result, lanes),
        "BIAS": code.broadcast(op.bias, op.result, lanes) if centres else "-0.0f",
        "input": code.clean_reader(op.input, lanes),
        "store": code.store(site, lanes),
    }


class Norm(SplitKernel):
    name = "norm"
    ANCHOR = d.NormOp
    SIZES = {"lanes": (4, 8, 16), "splits": POWERS_OF_TWO, "threads": POWERS_OF_TWO}
    HAS_TEAMS = True

    def defaults(self, site: Site) -> Sizes:
        wanted = power_of_two(site.bhwc.slices() / _VECTORS_A_THREAD)
        splits = largest_team(site, min(wanted, self.SIZES["splits"][-1]))
        threads = max(splits, largest_team(site, site.target.vendor.threads))
        return {"lanes": lanes_for(site), "splits": splits, "threads": threads}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        lanes = sizes["lanes"]
        vectors = ceil_div(site.bhwc.slices(lanes), sizes["splits"])
        code.define(HELD=vectors if vectors <= _VECTORS_A_THREAD and sizes["splits"] > 1 else 0)
        code.define(floatn=vector("float", lanes), total=f"total{lanes}")
        code.define(**norm_terms(site, lanes, code))
        return self.launch_shared(site, sizes, code, site.bhwc.rows)
