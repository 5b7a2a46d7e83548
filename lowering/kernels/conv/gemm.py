"""Convolutions of all kinds, and matrix products, as one implicit matrix product.

The product runs in *phases*, each with weights of its own: the groups of a convolution, the
matrices of a batch, or the outputs of a transposed convolution that lie a stride apart and so
share their taps. gemm.cl maps a phase's rows and taps to pixels, for every kernel that uses it.
"""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.fused import outer_operands
from ....dialects.layers import ProjectOp
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.tensors import Array, Shape
from ...codegen.ctext import cl_file
from ...codegen.prelude import Prelude
from ...codegen.readers.coordinates import broadcast_place
from ...selection.site import Site
from ..base import Kernel


@dataclass(frozen=True)
class Gemm:
    kind: str
    input: SSAValue
    weights: SSAValue
    phases: int
    row_shape: Shape
    """Batch, height and width of one phase's rows."""
    depth: int
    outputs: int
    arrange: Callable[[Array], Array]
    """From the op's weights to [phases, taps, depth, outputs]."""
    window: Shape = (1, 1)
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    pads: Shape = (0, 0, 0, 0)
    source_matrix: str = "p"
    """Where the input has the matrix of the result's place `p`, which it may share with others."""

    @property
    def rows(self) -> int:
        return math.prod(self.row_shape)

    @property
    def taps(self) -> int:
        """Of the phase that has the most."""
        spacing = self.strides if self.kind == "TRANSPOSED" else (1, 1)
        return math.prod(map(ceil_div, self.window, spacing))

    @property
    def is_padded(self) -> bool:
        return self.kind == "TRANSPOSED" or any(self.pads)

    def misaligned(self, input_lanes: int, output_lanes: int) -> str | None:
        straddles = self.depth % input_lanes or self.outputs % output_lanes
        if self.kind == "FORWARD" and self.phases > 1 and straddles:
            return "its vectors would straddle the convolution's groups"
        return None

    def emit(self, site: Site, code: Prelude) -> None:
        pairs = {"WINDOW": self.window, "STRIDE": self.strides, "DILATION": self.dilations}
        for name, (y, x, *_) in {**pairs, "PAD": self.pads}.items():
            code.define(**{f"{name}_Y": y, f"{name}_X": x})
        code.define(**bhwc_of(self.input).defines("SRC"), **site.bhwc.defines("DST"))
        code.define(
            KIND=self.kind, ROWS=self.rows, ROW_H=self.row_shape[1], ROW_W=self.row_shape[2]
        )
        code.define(PHASES=self.phases, TAPS=self.taps, DEPTH=self.depth, OUTPUTS=self.outputs)
        code.define(SOURCE_MATRIX=self.source_matrix)
        code.define(PADDED=self.is_padded)
        code.include(cl_file("kernels/conv/gemm"))


def forward_gemm(op: d.Conv2DOp | d.FullyConnectedOp | ProjectOp) -> Gemm:
    shape = d.shape_of(op.weights)
    groups = op.groups if isinstance(op, d.Conv2DOp) else 1
    outputs = shape[0] // groups
    depth = shape[-1]

    def arrange(weights: Array) -> Array:
        return weights.reshape(groups, outputs, -1, depth).transpose(0, 2, 3, 1)

    rows = bhwc_of(op.result)[:3]
    gemm = Gemm("FORWARD", op.input, op.weights, groups, rows, depth, outputs, arrange)
    if not isinstance(op, d.Conv2DOp):
        return gemm
    window = {"strides": op.strides.data, "dilations": op.dilations.data, "pads": op.pads.data}
    return replace(gemm, window=op.window, **window)


def _transposed(op: d.TransposeConv2DOp) -> Gemm:
    outputs, _, _, depth = d.shape_of(op.weights)
    down, across = op.strides.data
    top, left = op.pads.data[:2]
    bhwc = bhwc_of(op.result)

    def arrange(weights: Array) -> Array:
        phases = np.zeros((down * across, gemm.taps, depth, outputs), weights.dtype)
        for phase, (y, x) in enumerate(np.ndindex(down, across)):
            taps = weights[:, (y + top) % down :: down, (x + left) % across :: across]
            taps = taps.transpose(1, 2, 3, 0).reshape(-1, depth, outputs)
            phases[phase, : len(taps)] = taps
        return phases

    rows = (bhwc.batch, ceil_div(bhwc.height, down), ceil_div(bhwc.width, across))
    gemm = Gemm(
        kind="TRANSPOSED",
        input=op.input,
        weights=op.weights,
        phases=down * across,
        row_shape=rows,
        depth=depth,
        outputs=outputs,
        arrange=arrange,
        window=op.window,
        strides=op.strides.data,
        pads=op.pads.data,
    )
    return gemm


def _batched(op: d.MatMulOp) -> Gemm:
    *batch, rows, outputs = d.shape_of(op.result)
    depth = d.shape_of(op.lhs)[-1]

    def arrange(weights: Array) -> Array:
        return np.broadcast_to(weights, (*batch, depth, outputs)).reshape(-1, 1, depth, outputs)

    source = broadcast_place(d.shape_of(op.lhs), d.shape_of(op.result))
    shapes = (math.prod(batch), (1, 1, rows), depth, outputs)
    return Gemm("BATCHED", op.lhs, op.rhs, *shapes, arrange, source_matrix=source)


MAX_PHASES = 65535
"""Phases are a grid's third axis, which some drivers limit to this."""


def find_gemm(site: Site) -> Gemm | None:
    gemm = site.derived(any_gemm)
    return gemm if gemm and gemm.phases <= MAX_PHASES else None


def any_gemm(site: Site) -> Gemm | None:
    """With however many phases."""
    match op := site.anchor:
        case d.Conv2DOp() | d.FullyConnectedOp():
            return forward_gemm(op)
        case d.TransposeConv2DOp():
            return _transposed(op)
        case d.MatMulOp():
            return _batched(op)
        case _:
            return None


def gemm_of(site: Site) -> Gemm:
    gemm = find_gemm(site)
    assert gemm is not None
    return gemm


def _count_finished(site: Site) -> int:
    source = site.anchors[0].operands[0]
    operands = outer_operands(site.op)
    return 1 + sum(bhwc_of(v) == site.bhwc and v is not source for v in operands)


def finished_tensors(site: Site) -> int:
    """The result, and the operands of its size that the epilogue reads."""
    return site.derived(_count_finished)


class GemmKernel(Kernel, ABC):
    def takes(self, site: Site) -> bool:
        return find_gemm(site) is not None
