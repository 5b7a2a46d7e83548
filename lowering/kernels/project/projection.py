"""What the kernels of `tflgpu.project` share: one or two tables of weights, and maybe a norm."""

import math
from abc import ABC
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layers import ProjectOp
from ...codegen.ctext import cl_file, float_literal
from ...codegen.prelude import Prelude
from ...codegen.tables import Format, format_of, table_of
from ...selection.site import Site
from ..base import Kernel


@dataclass(frozen=True)
class Projection:
    layers: list[ProjectOp]
    """Two are the halves of a gated layer, whose sums meet in the store."""
    norm: d.RmsNormOp | None
    format: Format
    rows: int
    depth: int
    outputs: int

    @property
    def input(self) -> SSAValue:
        return (self.norm or self.layers[0]).input

    @property
    def has_block_scales(self) -> bool:
        """Whether a row has several scales, so that scaling must be done along the way."""
        return self.format.block % self.depth != 0

    def longest_chunk(self, most: int) -> int:
        """Values, up to `most`, that lie in one row and share a scale wherever they start."""
        return math.gcd(most, self.depth, self.format.block)

    def emit(self, site: Site, code: Prelude, chunk: int, serial: bool = False) -> None:
        tables = [table_of(code.arguments, layer.weights, self.format) for layer in self.layers]
        for name in ("values", "scales", "zero_points"):
            first = getattr(tables[0], name)
            last = getattr(tables[-1], name)
            code.define(**{f"{name.upper()}(m)": f"((m) ? {last} : {first})"})
        code.define(
            **site.bhwc.defines("DST"),
            ROWS=self.rows,
            DEPTH=self.depth,
            OUTPUTS=self.outputs,
            MATRICES=len(self.layers),
            BITS=self.format.bits,
            BLOCK=self.format.block,
            HALF_SCALES=self.format.half_scales,
            HAS_ZERO_POINTS=self.format.has_zero_points,
            CHUNK=chunk,
            SERIAL=serial,
            NORMALIZES=self.norm is not None,
            EPSILON=float_literal(self.norm.epsilon.value if self.norm else 0),
        )
        if not serial:
            code.use("bit_fields")
        if self.norm:
            code.define(gain=code.reader(self.norm.scale, 4))
        code.include(cl_file("kernels/project/table"))


def _analyse(site: Site) -> Projection:
    layers = [op for op in site.anchors if isinstance(op, ProjectOp)]
    source = layers[0].input.owner
    norm = source if isinstance(source, d.RmsNormOp) and source in site.members else None
    formats = [format_of(layer.weights, site.target) for layer in layers]
    format = replace(formats[0], bits=max(each.bits for each in formats))
    outputs, depth = d.shape_of(layers[0].weights)
    return Projection(layers, norm, format, site.bhwc.rows, depth, outputs)


def projection_of(site: Site) -> Projection:
    return site.derived(_analyse)


def is_projection(site: Site) -> bool:
    first = site.anchors[0] if site.anchors else None
    return isinstance(first, ProjectOp) and all(map(first.shares_loops_with, site.anchors[1:]))


class ProjectKernel(Kernel, ABC):
    MOST_ANCHORS = 2

    def takes(self, site: Site) -> bool:
        return is_projection(site)
