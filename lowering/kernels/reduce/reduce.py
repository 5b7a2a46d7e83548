"""Reductions over any axes, in parallel."""

import math
from abc import ABC

import numpy as np

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import bhwc_of, ceil_div, power_of_two
from ....dialects.tensors import Shape
from ...codegen.ctext import literal, register_type, vector
from ...codegen.prelude import Prelude
from ...codegen.readers.coordinates import axes_of, place_at, unravel
from ...codegen.readers.movement import read_at
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes, lanes_for, largest_of
from ..teams import largest_team

POWERS_OF_TWO = tuple(2**n for n in range(9))
_SHORTEST_RUN = 256
"""Terms that a float sums in one run with an error below one part in 50,000."""


def reduced_count(op: d.ReductionOp) -> int:
    return math.prod(d.shape_of(op.input)[axis] for axis in op.axes.data)


def _reduces_channels(op: d.ReductionOp) -> bool:
    return len(d.shape_of(op.input)) - 1 in op.axes.data


def _extents(op: d.ReductionOp, lanes: int) -> Shape:
    """Of the reduced axes, with the channels counted in vectors."""
    in_vectors = (*d.shape_of(op.input)[:-1], bhwc_of(op.input).slices(lanes))
    return tuple(in_vectors[axis] for axis in op.axes.data)


def term_of(op: d.ReductionOp, lanes: int, code: Prelude) -> str:
    """An expression for the `k`th vector of those that reduce to the output at `p, c`."""
    reduced = dict(zip(op.axes.data, unravel("k", _extents(op, lanes)), strict=True))
    source = [reduced.get(a, kept) for a, kept in enumerate(axes_of(d.shape_of(op.result)))]
    if lanes == 1 or not _reduces_channels(op):
        return read_at(code, op.input, source, lanes)
    # Lanes past the last channel must leave the total as it is.
    read = code.padded_reader(op.input, lanes, _arithmetic(op, lanes)["IDENTITY"])
    place, vector_index = place_at(source, d.shape_of(op.input))
    return f"{read}({place}, {vector_index} * {lanes})"


def _has_long_total(op: d.ReductionOp) -> bool:
    """A sum or a product may wrap around as its result does, but the total of a mean must not."""
    dtype = d.dtype_of(op.input)
    if isinstance(op, d.MeanOp) and dtype.kind in "iu":
        return reduced_count(op) * 2 ** (8 * dtype.itemsize) > 2**31
    return register_type(dtype) == "long"


def _arithmetic(op: d.ReductionOp, lanes: int) -> dict[str, str]:
    """The running total's type, its start and its step, and how it becomes the result."""
    dtype = d.dtype_of(op.input)
    total = register_type(dtype, lanes)
    is_float = dtype.kind == "f"
    if isinstance(op, d.Accumulates):
        # Unsigned totals wrap around; signed overflow would be undefined.
        whole = "long" if _has_long_total(op) else "int"
        wide = vector(whole, lanes)
        multiplies = isinstance(op, d.ProductOp)
        result = "part.value" if is_float else f"as_{wide}(part.value)"
        if isinstance(op, d.MeanOp):
            result += f" / ({'float' if is_float else whole}){reduced_count(op)}"
        return {
            "total_t": total if is_float else f"u{wide}",
            "IDENTITY": str(int(multiplies)),
            "COMBINE(a, b)": "(a * b)" if multiplies else "(a + b)",
            "RESULT(part)": f"convert_{total}({result})",
        }
    wants_max = isinstance(op, d.ReduceMaxOp | d.ArgMaxOp)
    wants_index = isinstance(op, d.ArgReductionOp)
    limits = np.iinfo(dtype if dtype.kind in "iu" else np.int32)
    lowest, highest = (-math.inf, math.inf) if is_float else (limits.min, limits.max)
    compare, pick = ("(a > b)", "MAXIMUM(a, b)") if wants_max else ("(a < b)", "MINIMUM(a, b)")
    return {
        "total_t": total,
        "IDENTITY": literal(lowest if wants_max else highest, dtype),
        "COMBINE(a, b)": compare if wants_index else pick,
        "RESULT(part)": "part.index" if wants_index else "part.value",
    }


def _default_lanes(site: Site, op: d.ReductionOp) -> int:
    if isinstance(op, d.ArgReductionOp):
        return 1
    channels = bhwc_of(op.input).channels
    lanes = lanes_for(site, channels=channels)
    if not _reduces_channels(op):
        return lanes
    # A GPU spreads the channels over neighbouring threads instead.
    return lanes if site.target.is_serial and channels >= lanes else 1


class SplitKernel(Kernel, ABC):
    """`splits` threads share each of its outputs, or each row."""

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return "splits must not exceed threads" if sizes["splits"] > sizes["threads"] else None

    def launch_shared(self, site: Site, sizes: Sizes, code: Prelude, count: int) -> Launch:
        return self.launch(site, sizes, code, ceil_div(count * sizes["splits"], sizes["threads"]))


class Reduce(SplitKernel):
    name = "reduce"
    ANCHOR = d.ReductionOp
    SIZES = {"lanes": (1, 4, 8, 16), "splits": POWERS_OF_TWO, "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        op = site.anchor_as(d.ReductionOp)
        device = site.target.device
        lanes = _default_lanes(site, op)
        threads = largest_of(GROUP_SIZES, largest_team(site, device.local_bytes // 64))
        outputs = site.bhwc.rows * site.bhwc.slices(lanes)
        enough = max(1024 * device.compute_units / outputs, 32 if _reduces_channels(op) else 1)
        splits = min(power_of_two(min(reduced_count(op) / 4, enough)), threads)
        return {"lanes": lanes, "splits": splits, "threads": threads}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if sizes["lanes"] > 1 and isinstance(site.anchor, d.ArgReductionOp):
            return "this reduction takes one lane at a time"
        return super().declines(site, sizes)

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        total = _arithmetic(site.anchor_as(d.ReductionOp), sizes["lanes"])["total_t"]
        count = sizes["threads"] if sizes["splits"] > 1 else 0
        return [local_array(total, "totals", count), local_array("int", "indices", count)]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(d.ReductionOp)
        lanes = sizes["lanes"]
        splits = sizes["splits"]
        arithmetic = _arithmetic(op, lanes)
        count = math.prod(_extents(op, lanes))
        if _has_long_total(op):
            code.needs.add("int64")
        code.define(
            **arithmetic,
            TERM=f"convert_{arithmetic['total_t']}({term_of(op, lanes, code)})",
            SLICES=site.bhwc.slices(lanes),
            COUNT=count,
            RUN=splits * max(_SHORTEST_RUN, math.isqrt(count // splits)),
            REDUCES_CHANNELS=_reduces_channels(op),
            WANTS_INDEX=isinstance(op, d.ArgReductionOp),
            store=code.store(site, lanes),
        )
        return self.launch_shared(site, sizes, code, site.bhwc.rows * site.bhwc.slices(lanes))
