"""RMS norms inside a kernel's reads, where a work group needs just one row of each."""

from collections.abc import Callable
from functools import partial

from ... import dialects as d
from ...dialects.layout import bhwc_of
from ..codegen.ctext import cl_file, float_literal
from ..codegen.prelude import Prelude
from ..selection.site import Site


def _normalised(code: Prelude, op: d.RmsNormOp, lanes: int) -> list[str]:
    factor = f"norm_factors[{code.site.inner_norms.index(op)}]"
    source = code.reader(op.input, lanes)
    return [f"return {source}(p, c) * {factor} * {code.reader(op.scale, lanes)}(at(0, 0, 0), c);"]


def _reads_any(op: d.GraphOp, norms: list[d.RmsNormOp], site: Site) -> bool:
    owners = (x.owner for x in op.operands if x.owner in site.members)
    return any(
        owner in norms or _reads_any(owner, norms, site)
        for owner in owners
        if isinstance(owner, d.GraphOp)
    )


def emit_inner_norms(site: Site, code: Prelude, row_of: Callable[[d.RmsNormOp], str]) -> None:
    """A kernel starts with `DECLARE_NORMS`, and runs `FIND_NORMS` ahead of its reads.

    It must have the teams. `row_of` gives an expression for the row that a group reads.
    """
    norms = site.inner_norms
    if not norms:
        code.define(DECLARE_NORMS="", FIND_NORMS="")
        return
    code.add_context("float *", "norm_factors")
    code.include(cl_file("kernels/inner_norms"))
    code.own_readers.update({norm: partial(_normalised, code, norm) for norm in norms})
    statements: list[str] = []
    waiting = list(norms)
    while waiting:
        ready = [norm for norm in waiting if not _reads_any(norm, waiting, site)]
        waiting = [norm for norm in waiting if norm not in ready]
        finishes: list[str] = []
        for norm in ready:
            index = norms.index(norm)
            _, height, width, size = bhwc_of(norm.input)
            place = f"place_of({row_of(norm)}, {height}, {width})"
            read = code.clean_reader(norm.input, 4)
            statements.append(f"ADD_SQUARES({index}, {read}, {place}, {size})")
            finishes.append(f"FINISH_NORM({index}, {size}, {float_literal(norm.epsilon.value)})")
        statements += finishes
    code.define(DECLARE_NORMS=f"float norm_factors[{len(norms)}]", FIND_NORMS=" ".join(statements))
