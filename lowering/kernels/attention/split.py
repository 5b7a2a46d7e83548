"""Attention split over the cache, for one token. It also takes any that no other kernel does."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layers import CachedAttentionOp, normalised_operand
from ....dialects.layout import ceil_div, power_of_two, round_up
from ....dialects.transformer import AttendingOp
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...codegen.strided import packed_halves
from ...selection.site import Site
from ..base import Launch, Sizes, groups_for
from ..inner_norms import emit_inner_norms
from ..teams import TEAM_SIZES, largest_team
from .heads import (
    AttentionKernel,
    attention_of,
    define_element,
    element_at,
    emit_heads,
    emit_skipped_keys,
    new_position,
    update_caches_first,
)

_LONGEST_SPAN = 2048
"""Keys for one group."""
_SPLIT_SPAN = 256
"""A key for each thread, where compute units would idle otherwise."""
_JOINED_SPAN = 96
"""Where it is only a step of a joint kernel. With fewer keys, that step has too much to join."""
_FEW_REGISTERS = 128
"""A thread with no more than these has no room for a batch of keys and values."""


def _span(site: Site, sizes: Sizes) -> int:
    return round_up(ceil_div(attention_of(site).key_shape.time, sizes["splits"]), 8)


def emit_appending(site: Site, code: Prelude) -> bool:
    """Whether the kernel itself must update the caches, as it does for one token."""
    op = attention_of(site)
    if not isinstance(op, CachedAttentionOp) or op.query_shape.time > 1:
        update_caches_first(site, code)
        return False
    for which, name in enumerate(("key", "value")):
        _, new, _, axes = op.updates[which]
        code.define(**{f"new_{name}(b, t, h, d)": element_at(code.reader(new, 1), axes) + ")"})
        write = code.writer(site, 1, which + 1)
        code.define(**{f"write_{name}(b, t, h, d, v)": element_at(write, axes) + ", v)"})
        code.define(**{f"{name.upper()}_AT": new_position(code, op, which)})
    return True


def define_elements(site: Site, code: Prelude) -> None:
    """`key1` and `value1`, which read no neighbour that another group may be writing."""
    op = attention_of(site)
    define_element(code, "key", op.key, op.key_axes.data)
    define_element(code, "value", op.value, op.value_axes.data)


def _define_reads(op: AttendingOp, code: Prelude) -> None:
    """Where registers can hold a batch of keys and values, it reads those ahead of the query."""
    are_halves = all(packed_halves(code, each) for each in (op.key, op.value))
    has_room = code.target.device.thread_registers > _FEW_REGISTERS
    reads_early = are_halves and has_room and op.key_axes.data[-1] == "d"
    code.include(cl_file("kernels/attention/split_reads"))
    code.define(READS_EARLY=reads_early)
    code.reads_in_prologue(*filter(None, (op.mask, op.visible)))
    if reads_early:
        code.reads_in_prologue(op.key, op.value)
    if isinstance(op, CachedAttentionOp):
        code.reads_in_prologue(*(starts for _, _, starts, _ in op.updates))


class AttentionSplit(AttentionKernel):
    name = "attention_split"
    STORE_LANES = 1
    TAKES_INNER_NORMS = True
    HAS_TEAMS = True
    SIZES = {"splits": range(1, 4097), "threads": TEAM_SIZES}

    def defaults(self, site: Site) -> Sizes:
        keys = attention_of(site).key_shape.time
        target = site.target
        sizes = {"splits": 1, "threads": largest_team(site, min(max(power_of_two(keys), 32), 256))}
        if keys > 2 * _SPLIT_SPAN and not target.is_serial:
            fewest = ceil_div(keys, _LONGEST_SPAN)
            room = max(2 * target.device.compute_units // site.bhwc.rows, fewest)
            span = _JOINED_SPAN if target.joins else _SPLIT_SPAN
            sizes["splits"] = min(ceil_div(keys, span), room, self.SIZES["splits"][-1])
        while self.local_bytes(site, sizes) > target.device.local_bytes:
            span = _span(site, sizes)
            if 4 * span > target.device.local_bytes // 4 and span > 8:
                sizes["splits"] *= 2
            elif sizes["threads"] > 1:
                sizes["threads"] //= 2
            else:
                break
        return sizes

    def candidates(self, site: Site) -> Iterable[Sizes]:
        return ({**self.defaults(site), "threads": threads} for threads in TEAM_SIZES)

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        op = attention_of(site)
        threads = sizes["threads"]
        depth8 = ceil_div(op.query_shape.depth, 8)
        value_depth8 = ceil_div(op.value_shape.depth, 8)
        items = op.value_shape.depth if op.value_axes.data[-1] == "t" else value_depth8
        return [
            local_array("float8", "queries", depth8),
            local_array("float8", "weights8", _span(site, sizes) // 8),
            local_array("float8", "partial8", max(threads // items, 1), value_depth8),
            local_array("float", "parts", threads),
            local_array("float8", "newest_key", depth8),
            local_array("float", "newest_value", op.value_shape.depth),
            local_array("float", "newest_weight", 1),
        ]

    def _attend(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = attention_of(site)
        emit_inner_norms(
            site, code, lambda norm: "row" if normalised_operand(norm) is op.query else "key_row"
        )
        appends = emit_appending(site, code)
        # Under a finite fill, a group whose keys are all hidden would read all their values.
        emit_heads(site, code, fill=-math.inf if sizes["splits"] > 1 else None)
        define_elements(site, code)
        code.define(APPENDS=appends, SPAN=_span(site, sizes))
        code.define(SHARES_VISIBLE=sizes["splits"] > 1 and op.visible is not None)
        _define_reads(op, code)
        return self.launch(site, sizes, code, site.bhwc.rows * sizes["splits"])

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        bhwc = site.bhwc
        splits = sizes["splits"]
        code.define(store=code.store(site, 1))
        if splits == 1:
            return self._attend(site, sizes, code)
        scratch = code.arguments.scratch(np.float32, bhwc.rows * splits * (bhwc.channels + 2))
        code.launch_first(partial(self._attend, site, sizes), PARTIAL=scratch)
        threads = min(64, site.target.device.max_threads)
        code.define(**bhwc.defines("DST"), SPLITS=splits)
        emit_skipped_keys(site, code, skips=True)
        groups = groups_for(math.prod(bhwc), threads)
        return Launch(cl_file("kernels/attention/combine"), groups, threads, "attention_combine")
