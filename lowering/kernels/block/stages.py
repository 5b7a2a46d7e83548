"""The kinds of stage that a block can run."""

import math
from typing import Literal, NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import bhwc_of
from ....dialects.tensors import Shape
from ...selection.site import Site
from ..bytes import byte_layer
from ..conv.gemm import gemm_of
from ..depthwise.depthwise import has_strips
from ..depthwise.operands import suits_dots
from .footprints import vector_bytes

# Instructions that finish one vector.
_STORE = 25
_FUSED_OP = 7
_READ = 8
_COSTLY_OP = 60


class Stage(NamedTuple):
    """All that a stage's cost depends on, so that equal layers are weighed once."""

    finish: int
    """Instructions for everything but the anchor, for one output vector."""
    finish_reads: int
    weight_bytes: int
    """Of one element."""
    vector_bytes: int
    """Of its result."""
    fits_tile: bool
    """Whether local memory can keep its result: as floats, or as bytes."""
    subgroup_size: int
    thread_registers: int
    has_cold_weights: bool
    """Whether it waits for weights that a product's double buffering would have asked for early."""
    kind: Literal["map", "depthwise", "conv", "reduce"] = "map"
    steps: int = 0
    """Input vectors that one output vector reads."""
    window: Shape = (1, 1)
    stride: int = 1
    ragged: bool = False
    """Whether its input's channels are no whole vectors."""
    suits_tensor_cores: bool = False
    converts_bytes: bool = False
    """Whether a depthwise stage turns them into floats."""

    @property
    def input_size(self) -> float:
        """Of four channels in registers or in local memory, in vectors."""
        return 0.25 if self.weight_bytes == 1 else 1


def reduced_extents(op: d.ReductionOp) -> list[int]:
    """The height, width and channel vectors that reduce to one output."""
    source = bhwc_of(op.input)
    result = bhwc_of(op.result)
    depth = source.slices() if source.channels != result.channels else 1
    return [source.height // result.height, source.width // result.width, depth]


def _reads(op: d.GraphOp, inside: set[SSAValue]) -> int:
    """From memory, for one vector of the result."""
    if isinstance(op, d.Windowed):
        return op.taps
    # These two may have to read a vector lane by lane.
    if isinstance(op, d.TransposeOp | d.GatherOp):
        return 4
    return sum(value not in inside for value in op.operands)


def _is_finite(weights: SSAValue) -> bool:
    if packed := d.quantized_constant(weights):
        return bool(np.isfinite(packed.block_scales).all())
    return bool(np.isfinite(np.asarray(d.constant_value(weights))).all())


def describe(site: Site) -> Stage | None:
    """None if a block can't run this group."""
    op = site.anchor
    others = [m for m in site.members if m is not site.anchor]
    if site.stages or site.has_runtime_weights or any(isinstance(m, d.Anchor) for m in others):
        return None
    inside: set[SSAValue] = {member.result for member in site.members}
    reads = sum(_reads(m, inside) for m in others)
    slow = sum(isinstance(m, d.Costly) for m in others)
    stage = Stage(
        finish=_STORE + _FUSED_OP * len(others) + _READ * reads + _COSTLY_OP * slow,
        finish_reads=reads + 2,
        weight_bytes=site.element_bytes,
        vector_bytes=vector_bytes(site.root),
        fits_tile=d.dtype_of(site.root).name in ("float32", "int8", "uint8"),
        subgroup_size=site.target.device.subgroup_size,
        thread_registers=site.target.device.thread_registers,
        has_cold_weights=site.bhwc.rows > 1 and not site.target.instruction("prefetch"),
    )
    if op is None:
        return stage
    source = bhwc_of(op.operands[0])
    stage = stage._replace(ragged=source.channels % 4 != 0)
    if isinstance(op, d.DepthwiseConv2DOp) and has_strips(op):
        stage = stage._replace(kind="depthwise", steps=math.prod(op.window), window=op.window)
        converts_bytes = op.is_integer and not suits_dots(site, op)
        return stage._replace(stride=op.strides.data[1], converts_bytes=converts_bytes)
    if isinstance(op, d.FullyConnectedOp) or (isinstance(op, d.Conv2DOp) and op.groups == 1):
        gemm = gemm_of(site)
        stage = stage._replace(kind="conv", steps=gemm.taps * source.slices(), window=gemm.window)
        fits = not byte_layer(site).has_nibbles if op.is_integer else _is_finite(op.weights)
        return stage._replace(suits_tensor_cores=fits and bool(site.target.instruction("mma")))
    is_total = isinstance(op, d.MeanOp | d.SumOp) and d.dtype_of(op.input) == np.float32
    if is_total and isinstance(op, d.ReductionOp) and source.batch == site.bhwc.batch:
        return stage._replace(kind="reduce", steps=math.prod(reduced_extents(op)))
    return None
