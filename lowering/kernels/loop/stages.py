"""The groups that one work group can run as stages of a loop, and their code."""

import numpy as np

from .... import dialects as d
from ....dialects.layers import ProjectOp
from ....dialects.layout import Bhwc, bhwc_of, ceil_div
from ....dialects.tensors import Array
from ...codegen.ctext import instantiate, vector
from ...codegen.prelude import Prelude
from ...codegen.registry import READERS
from ...selection.site import Site
from ..base import lanes_for, largest_of
from ..map.map import map_statement
from ..map.update_slice import emit_update, keeps_channels
from ..packing import padded
from ..reduce.norm import norm_terms
from ..reduce.reduce import reduced_count, term_of

_Product = d.FullyConnectedOp | ProjectOp
"""The weights of a step are few, so quantised ones are unpacked."""

_LONGEST_SUM = 1024
"""One thread adds up the terms of a `sum`, a `mean` or a norm, in one run."""
_MOST_SHARING_A_ROW = 32
"""Threads for one row of a norm. Each reads all of it, as the threads of one warp do at once."""
_SHORTEST_SHARE = 2
"""Input vectors for each thread of a product. Fewer would cost more to combine than they save."""
_SPLITS = (1, 2, 4, 8, 16)
"""One thread combines them, one after the other."""
_WIDEST_BYTES = 32
"""Of a vector. Some compilers get wider ones wrong."""


def can_be_stage(site: Site) -> bool:
    op = site.anchor
    anchors = sum(isinstance(member, d.Anchor) for member in site.members)
    if site.stages or anchors > 1 or len(site.op.results) > 1:
        return False
    is_float = op is not None and d.dtype_of(op.result) == np.float32
    if isinstance(op, _Product):
        return is_float and d.is_constant(op.weights)
    if isinstance(op, d.SumOp | d.MeanOp):
        return is_float and reduced_count(op) <= _LONGEST_SUM
    if isinstance(op, d.NormOp):
        return is_float and site.bhwc.channels <= _LONGEST_SUM
    is_map = op is None or (type(op) in READERS and not isinstance(op, d.WeightedOp))
    return is_map or isinstance(op, d.UpdateSliceOp)


def _covered(site: Site) -> Bhwc:
    """A thread takes each of its vectors."""
    if isinstance(op := site.anchor, d.NormOp):
        most = 1 if site.target.is_serial else _MOST_SHARING_A_ROW
        return site.bhwc._replace(channels=min(site.bhwc.channels, 4 * most))
    return bhwc_of(op.update) if isinstance(op, d.UpdateSliceOp) else site.bhwc


def _lanes(site: Site) -> int:
    """A GPU has threads to spare, so each takes one element unless it multiplies."""
    op = site.anchor
    widest = min(lanes_for(site), _WIDEST_BYTES // site.lane_bytes)
    if isinstance(op, _Product):
        return widest
    if isinstance(op, d.NormOp):
        return 4
    is_plain = op is None or (isinstance(op, d.UpdateSliceOp) and keeps_channels(site))
    return widest if is_plain and site.target.is_serial and site.bhwc.channels > 1 else 1


def items(site: Site) -> int:
    return _covered(site).rows * _covered(site).slices(_lanes(site))


def work(site: Site) -> int:
    """Its arithmetic, its reads of whole rows, and its stores."""
    rereads = 2 * items(site) * site.bhwc.channels if isinstance(site.anchor, d.NormOp) else 0
    return site.flops + rereads + _covered(site).rows * _covered(site).channels


def splits(site: Site, threads: int) -> int:
    """The threads that share each sum. They take half of local memory at most."""
    if not isinstance(op := site.anchor, _Product):
        return 1
    useful = ceil_div(d.shape_of(op.weights)[1], 4) // _SHORTEST_SHARE
    room = min(threads, site.target.device.local_bytes // (8 * _lanes(site))) // items(site)
    return largest_of(_SPLITS, min(useful, room))


def scratch_bytes(site: Site, threads: int) -> int:
    shared = splits(site, threads)
    return 4 * _lanes(site) * items(site) * shared if shared > 1 else 0


def _product(site: Site, op: _Product, threads: int, code: Prelude) -> dict[str, object]:
    lanes = _lanes(site)
    shared = splits(site, threads)
    depth = d.shape_of(op.weights)[1]
    share = ceil_div(depth, 4 * shared)

    def pack(weights: Array) -> Array:
        """One thread reads on along the depth, and many read side by side."""
        panels = padded(weights, lanes, 4 * shared).reshape(-1, lanes, 4 * shared * share)
        return panels.transpose((0, 2, 1) if threads == 1 else (2, 0, 1))

    # `keep-floats` has not looked at the range of a `project`'s weights.
    in_halves = site.target.halves_layers and not isinstance(op, ProjectOp)
    weights = code.packed(op.weights, pack, in_halves, "global")
    return {
        "splits": shared,
        "share": share,
        "depth": depth,
        "slice_stride": 4 * share if threads == 1 else 1,
        "depth_stride": 1 if threads == 1 else site.bhwc.slices(lanes),
        "floatn": vector("float", lanes),
        "input": code.clean_reader(op.input, 4),
        "weights": code.indexed(weights, lanes),
        "store": code.store(site, lanes),
    }


def _statement(site: Site, lanes: int, code: Prelude) -> str:
    """All that a stage with no text of its own does for the vector at `p, c`."""
    op = site.anchor
    if isinstance(op, d.UpdateSliceOp):
        return f"{emit_update(code, 0, op.update, op.starts, lanes)}(p, c)"
    if isinstance(op, d.ReductionOp):
        count = reduced_count(op)
        total = f"for (int k = 0; k < {count}; k++) sum += {term_of(op, 1, code)};"
        divisor = count if isinstance(op, d.MeanOp) else 1
        return f"float sum = 0; {total} {code.store(site, 1)}(p, c, sum / {divisor})"
    return map_statement(site, lanes, code)


def emit_stage(site: Site, threads: int, code: Prelude) -> list[str]:
    """Define the stage's functions, and give their names. A barrier must follow each."""
    name = code.fresh_name("stage")
    covered = _covered(site)
    lanes = _lanes(site)
    sizes = {"rows": covered.rows, "lanes": lanes, "slices": covered.slices(lanes)}
    sizes |= {"height": covered.height, "width": covered.width, "channels": site.bhwc.channels}
    if isinstance(site.anchor, _Product):
        kind = "product"
        values = _product(site, site.anchor, threads, code)
    elif isinstance(site.anchor, d.NormOp):
        kind = "norm"
        values = norm_terms(site, lanes, code)
    else:
        kind = "each"
        values = {"statement": _statement(site, lanes, code)}
    code.include(instantiate(f"kernels/loop/stage_{kind}", name=name, **sizes, **values))
    return [name, f"{name}_combine"] if splits(site, threads) > 1 else [name]
