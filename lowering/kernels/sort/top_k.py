"""The largest elements of each row."""

from ....dialects.layout import bhwc_of
from ....dialects.ranking import TopKOp
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import GROUP_SIZES, Kernel, Launch, Sizes
from .sorting import Sort, threads_for


class TopK(Kernel):
    name = "top_k"
    ANCHOR = TopKOp
    SIZES = {"lanes": (1,), "threads": GROUP_SIZES}

    def defaults(self, site: Site) -> Sizes:
        pairs = bhwc_of(site.anchor_as(TopKOp).input).channels // 2
        return {"lanes": 1, "threads": threads_for(site, pairs)}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor_as(TopKOp)
        sort = Sort(site.target, sizes["threads"], op.input, op.k.data)
        # The value is read again, since a key has lost a zero's sign.
        read = code.reader(op.input, 1)
        body = [f"{code.writer(site, 1)}(p, c, {read}(p, value));"]
        body.append(f"{code.writer(site, 1, 1)}(p, c, value);")
        store = code.function("store_both", "void", body, "int")
        place = f"place_of(row, {site.bhwc.height}, {site.bhwc.width})"
        return sort.emit(code, sort.stages, f"{store}({place}, rank, index_of(key))")
