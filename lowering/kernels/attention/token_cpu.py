"""Attention for one token, or a few, in the shape that a CPU wants."""

from ....dialects.kernel import LocalArray, local_array
from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file
from ...codegen.expressions import exponential
from ...codegen.prelude import Prelude
from ...selection.site import Site
from ..base import Launch, Sizes
from .heads import AttentionKernel, attention_of, emit_heads
from .split import define_elements, emit_appending


class AttentionTokenCpu(AttentionKernel):
    name = "attention_token_cpu"
    STORE_LANES = 1
    HAS_TEAMS = True
    SIZES = {}

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        op = attention_of(site)
        runs = ceil_div(op.key_shape.time, 8)
        depth8 = ceil_div(op.query_shape.depth, 8)
        value_depth8 = ceil_div(op.value_shape.depth, 8)
        return [
            local_array("float8", "queries", depth8),
            local_array("float8", "weights", runs),
            local_array("float8", "mixed", value_depth8),
            local_array("float8", "busy_keys", 8 * depth8),
            local_array("float8", "busy_values", 8 * value_depth8),
            local_array("int", "shown", runs),
        ]

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        code.define(store=code.store(site, 1), APPENDS=emit_appending(site, code), LANES=8)
        emit_heads(site, code)
        define_elements(site, code)
        code.include(cl_file("kernels/cpu_vectors"))
        code.include(exponential(8))
        return self.launch(site, sizes, code, site.bhwc.rows)
