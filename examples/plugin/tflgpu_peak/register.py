"""One registration a layer: the op's meaning, its import from TFLite, its kernel and its pass."""

import struct
from importlib.resources import files
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from tflgpu.dialects.tensors import Array, require
from tflgpu.frontend.builder import Builder
from tflgpu.frontend.node import Node
from tflgpu.frontend.ops.registry import translates
from tflgpu.lowering.codegen.ctext import float_literal
from tflgpu.lowering.codegen.prelude import Prelude
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.kernels.base import (
    GROUP_SIZES,
    Kernel,
    Launch,
    Sizes,
    group_size_for,
    groups_for,
)
from tflgpu.lowering.selection.site import Site
from tflgpu.passes import OptimizePass
from tflgpu.reference.registry import meaning

from .dialect import NormalizeOp
from .fold_gain import FoldGainPass


@meaning(NormalizeOp)
def normalize(op: NormalizeOp, x: Array) -> Array:
    peak = np.fmax.reduce(np.abs(x), axis=-1, keepdims=True)
    return x / np.where(peak == 0, 1, peak) * op.gain.value


@translates("PeakNormalize", inputs=1, custom=True)
def peak_normalize(node: Node, graph: Builder) -> SSAValue:
    """Its options are empty, or the gain as a little-endian float."""
    options = node.operator.custom_options.tobytes()
    require(len(options) in (0, 4), "its options must be empty, or one float")
    (gain,) = struct.unpack("<f", options) if options else (1.0,)
    return graph.add(NormalizeOp(node.input(0), gain))


class PeakNormalize(Kernel):
    name = "peak_normalize"
    SIZES: ClassVar = {"lanes": (1,), "threads": GROUP_SIZES}

    def takes(self, site: Site) -> bool:
        return isinstance(site.anchor, NormalizeOp)

    def defaults(self, site: Site) -> Sizes:
        return {"lanes": 1, "threads": group_size_for(site)}

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        op = site.anchor
        threads = sizes["threads"]
        assert isinstance(op, NormalizeOp)
        code.define(THREADS=threads, GAIN=float_literal(op.gain.value), **site.bhwc.defines("DST"))
        code.define(input=code.reader(op.input, 1), store=code.store(site, 1))
        source = files("tflgpu_peak").joinpath("normalize.cl").read_text(encoding="utf-8")
        return Launch(source, groups_for(site.bhwc.rows, threads), threads)


KERNELS[PeakNormalize.name] = PeakNormalize()
OptimizePass.insert(FoldGainPass())
