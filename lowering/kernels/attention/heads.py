"""What the attention kernels share: their operands by batch, time, head and depth."""

import math
from abc import ABC
from collections.abc import Sequence

from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layers import CachedAttentionOp
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.transformer import HEAD_AXES, HIDDEN, AttendingOp
from ...codegen.ctext import cl_file, float_literal
from ...codegen.prelude import Prelude
from ...codegen.strided import packed_halves
from ...selection.site import Site
from ..base import Kernel, Launch, groups_for
from ..map.update_slice import clamped_start, emit_update

_WEIGHTLESS = 104
"""A score this far below the highest has a weight of zero in floats."""


def attention_of(site: Site) -> AttendingOp:
    assert isinstance(site.anchor, AttendingOp)
    return site.anchor


def element_at(function: str, axes: Sequence[str]) -> str:
    """A call at these coordinates, still open for more arguments."""
    return f"{function}(at({axes[0]}, {axes[1]}, {axes[2]}), {axes[3]}"


def _define_vectors(code: Prelude, name: str, value: SSAValue, axes: str, halves: bool) -> None:
    """`NAME8(b, t, h, d)` gives eight elements along the last axis, and zeros past its end.

    It has two parts: `NAME_run` reads the elements as stored, and `NAME_floats` converts them.
    A kernel that calls them separately can start many reads before it waits for the first.
    """
    last = axes[-1]
    upper = name.upper()
    code.define(**{f"{upper}_BY_TIME": last == "t"})
    view = None if code.target.is_serial or last not in "td" else packed_halves(code, value)
    if view:
        terms = (f"({axis}) * {stride}" for axis, stride in zip(axes, view.strides, strict=True))
        address = f"({view.pointer} + ({view.offset} + {' + '.join(terms)}))"
        code.define(**{f"{upper}_ADDRESS(b, t, h, d)": address})
        vector = f"*(global const uint4 *){address}"
    elif last in "td":
        read = code.half_reader(value) if halves else code.clean_reader(value, 4)
        four = element_at(read, axes)
        size = d.shape_of(value)[-1]
        vector = f"(float8)({four}), ({last}) + 4 < {size} ? {four} + 4) : (float4)(0))"
    else:
        read = code.half_reader(value, 1) if halves else code.reader(value, 1)
        size = d.shape_of(value)[axes.index("d")]
        places = ([axis if axis != "d" else f"(d) + {i}" for axis in axes] for i in range(8))
        parts = (f"(d) + {i} < {size} ? {element_at(read, at)}) : 0" for i, at in enumerate(places))
        vector = f"(float8)({', '.join(parts)})"
    code.define(**{f"{name}_run(b, t, h, d)": f"({vector})"})
    code.define(**{f"{upper}_RUN": "uint4" if view else "float8"})
    code.define(**{f"{name}_floats": "unpack_half8" if view else ""})
    code.define(**{f"{name}8(b, t, h, d)": f"{name}_floats({name}_run(b, t, h, d))"})


def _mask_at(code: Prelude, value: SSAValue, last: str) -> str:
    *outer, _ = d.shape_of(value)
    axes = [axis if n > 1 else "0" for axis, n in zip("bht", outer, strict=True)]
    return element_at(code.reader(value, 1), [*axes, last]) + ")"


def _mask_element(code: Prelude, mask: SSAValue) -> str:
    return _mask_at(code, mask, "key" if d.shape_of(mask)[-1] > 1 else "0")


def _define_mask(code: Prelude, op: AttendingOp, fill: float) -> None:
    """`mask` gives a float, which is at most `HIDDEN` for a key that need not be read."""
    mask = "0.0f" if op.mask is None else _mask_element(code, op.mask)
    hidden = HIDDEN
    masked = "((score) + (m))"
    if op.has_boolean_mask:
        mask = f"({mask} ? 0.0f : {float_literal(fill)})"
        hidden = fill
        masked = "((m) <= HIDDEN ? (m) : (score))"
    elif op.selects.data:
        masked = "((m) <= HIDDEN ? (m) : (score) + (m))"
    bounds = "((end) ? KEYS : 0)"
    if op.mask is not None and op.visible is not None and d.shape_of(op.mask)[-1] > 1:
        bounds = _mask_at(code, op.visible, "end")
    code.define(**{"mask(b, t, h, key)": mask, "visible(b, t, h, end)": bounds})
    code.define(**{"MASKED(score, m)": masked}, HIDDEN=float_literal(hidden))
    code.define(WEIGHTLESS_FILL_ABOVE=float_literal(fill + _WEIGHTLESS))


def define_element(code: Prelude, name: str, value: SSAValue, axes: str) -> None:
    code.define(**{f"{name}1(b, t, h, d)": element_at(code.reader(value, 1), axes) + ")"})


def emit_skipped_keys(site: Site, code: Prelude, skips: bool) -> None:
    """`WITH_SKIPPED_KEYS`, which gives a finite fill its weight if the kernel `skips` keys."""
    op = attention_of(site)
    if not skips or op.mask is None or op.fill.value == -math.inf:
        code.define(**{"WITH_SKIPPED_KEYS(mean, b, t, h, d, highest, sum, first, end)": "(mean)"})
        return
    value = op.value_shape
    define_element(code, "value", op.value, op.value_axes.data)
    code.define(**{"is_shown(b, t, h, key)": _mask_element(code, op.mask)})
    code.define(KEYS=value.time, VALUE_DEPTH=value.depth)
    code.define(QUERIES_A_KEY=op.query_shape.heads // value.heads)
    code.define(FILL=float_literal(op.fill.value))
    code.define(WEIGHTLESS_FILL_ABOVE=float_literal(op.fill.value + _WEIGHTLESS))
    code.include(cl_file("kernels/attention/skipped_keys"))


def emit_heads(site: Site, code: Prelude, halves: bool = False, fill: float | None = None) -> None:
    """With `halves`, the kernel will round its operands, which must be watched for overflow.

    `fill` takes the place of the op's.
    """
    op = attention_of(site)
    query = op.query_shape
    value = op.value_shape
    code.define(BATCH=query.batch, TIME=query.time, HEADS=query.heads, DEPTH=query.depth)
    code.define(KEYS=value.time, KEY_HEADS=value.heads, VALUE_DEPTH=value.depth)
    code.define(SCALE=float_literal(op.scale.value), SOFTCAP=float_literal(op.softcap.value))
    read = code.half_reader(op.query) if halves else code.clean_reader(op.query, 4)
    code.define(**{"query4(b, t, h, d)": element_at(read, HEAD_AXES) + ")"})
    _define_vectors(code, "key", op.key, op.key_axes.data, halves)
    _define_vectors(code, "value", op.value, op.value_axes.data, halves)
    _define_mask(code, op, op.fill.value if fill is None else fill)
    code.include(cl_file("kernels/attention/heads"))


def new_position(code: Prelude, op: CachedAttentionOp, which: int) -> str:
    """Where in time the update of the keys (0) or the values (1) starts."""
    _, _, starts, axes = op.updates[which]
    return clamped_start(code, starts, axes.index("t"), op.key_shape.time - op.query_shape.time)


def update_caches_first(site: Site, code: Prelude) -> None:
    """One launch that writes the new keys and values, if there are any."""
    op = site.anchor
    threads = min(64, site.target.device.max_threads)
    if not isinstance(op, CachedAttentionOp):
        return

    def emit(code: Prelude) -> Launch:
        most = 0
        for result, (_, new, starts, axes) in enumerate(op.updates, 1):
            lanes = 1 if axes[-1] == "t" else 4
            bhwc = bhwc_of(new)
            name = ("KEY", "VALUE")[result - 1]
            code.define(**bhwc.defines(name), **{f"{name}_LANES": lanes})
            code.define(**{f"WRITE_{name}": emit_update(code, result, new, starts, lanes)})
            most = max(most, bhwc.rows * ceil_div(bhwc.channels, lanes))
        code.define(THREADS=threads)
        text = cl_file("kernels/attention/update_caches")
        return Launch(text, groups_for(most, threads), threads, "update_caches")

    code.launch_first(emit)


class AttentionKernel(Kernel, ABC):
    ANCHOR = AttendingOp
