"""The gated delta rule, for a token or a prompt. It reads and writes the state once a call."""

from ....dialects import shape_of
from ....dialects.layout import ceil_div, power_of_two, round_up
from ....dialects.linear_attention import GatedDeltaOp
from ...codegen.ctext import vector
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, lanes_for
from ..teams import TEAM_SIZES, largest_team

_ROWS_IN_REGISTERS = 16
"""Of the state, for one thread. Its key and its query take as many registers each."""


class GatedDelta(Kernel):
    name = "gated_delta"
    ANCHOR = GatedDeltaOp
    HAS_TEAMS = True
    SIZES = {"lanes": (1, 4, 8, 16), "team": TEAM_SIZES[:6], "threads": TEAM_SIZES[:9]}

    def defaults(self, site: Site) -> Sizes:
        threads = largest_team(site, 128)
        if threads == 1:
            return {"lanes": lanes_for(site), "team": 1, "threads": 1}
        key_size = shape_of(site.anchor_as(GatedDeltaOp).key)[-1]
        team = power_of_two(ceil_div(key_size, _ROWS_IN_REGISTERS))
        return {"lanes": 1, "team": min(team, threads, self.SIZES["team"][-1]), "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if sizes["team"] > sizes["threads"]:
            return "a team is larger than a work group"
        return "a team takes one lane at a time" if min(sizes["team"], sizes["lanes"]) > 1 else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(GatedDeltaOp)
        lanes = sizes["lanes"]
        batch, heads, time, value_size = shape_of(op.value)
        _, key_heads, _, key_size = shape_of(op.key)
        rows = round_up(ceil_div(key_size, sizes["team"]), 4)
        code.define(BATCH=batch, HEADS=heads, KEY_HEADS=key_heads, TIME=time)
        code.define(KEY_SIZE=key_size, VALUE_SIZE=value_size, ROWS=rows)
        code.define(VECTOR=vector("float", lanes))
        code.define(FOR_ROWS="UNROLL for" if rows <= 2 * _ROWS_IN_REGISTERS else "for")
        code.define(query4=code.clean_reader(op.query, 4), key4=code.clean_reader(op.key, 4))
        code.define(value=code.reader(op.value, lanes), state=code.reader(op.state, lanes))
        code.define(beta=code.reader(op.beta, 1), gate=code.reader(op.gate, 1))
        code.define(store=code.store(site, lanes), write_state=code.writer(site, lanes, 1))
        threads = batch * heads * ceil_div(value_size, lanes) * sizes["team"]
        return self.launch(site, sizes, code, ceil_div(threads, sizes["threads"]))
