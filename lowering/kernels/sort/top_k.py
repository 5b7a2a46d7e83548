"""The largest elements of each row."""

from functools import partial

import numpy as np

from ....dialects import dtype_of
from ....dialects.kernel import LocalArray
from ....dialects.layout import bhwc_of
from ....dialects.ranking import TopKOp
from ...codegen.ctext import register_type
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes
from .sorting import Sort, threads_for


def _sort(site: Site, sizes: Sizes) -> Sort:
    op = site.anchor_as(TopKOp)
    source, wide = bhwc_of(op.input), register_type(dtype_of(op.input)) == "long"
    return Sort(site.target, sizes["threads"], source.rows, source.channels, op.k.data, wide)


def _place(site: Site) -> str:
    return f"place_of(row, {site.bhwc.height}, {site.bhwc.width})"


def _ranked(site: Site, code: Prelude) -> dict[str, str]:
    x = site.anchor_as(TopKOp).input
    value = f"{code.reader(x, 1)}({_place(site)}, index)"
    is_float = np.issubdtype(dtype_of(x), np.floating)
    return {"ranked(row, index)": f"ordered({value})" if is_float else value}


def _put(site: Site, code: Prelude) -> dict[str, str]:
    """The value is read again, since a key has lost a zero's sign."""
    value = f"{code.reader(site.anchor_as(TopKOp).input, 1)}(p, value)"
    body = [f"{code.writer(site, 1)}(p, c, {value});", f"{code.writer(site, 1, 1)}(p, c, value);"]
    store = code.function("store_both", "void", body, "int")
    return {"put(row, rank, key)": f"{store}({_place(site)}, rank, index_of(key))"}


class TopK(Kernel):
    name = "top_k"
    ANCHOR = TopKOp
    SIZES = {"lanes": (1,), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        pairs = bhwc_of(site.anchor_as(TopKOp).input).channels // 2
        return {"lanes": 1, "threads": threads_for(site.target, pairs)}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return _sort(site, sizes).local_arrays

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        return _sort(site, sizes).emit(code, partial(_ranked, site), partial(_put, site))
