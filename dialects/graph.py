"""The `tflgpu` dialect: every op that this folder's graph modules define."""

from xdsl.ir import Dialect, Operation

from . import (
    constant,
    conversion,
    detection,
    elementwise,
    fused,
    linear,
    movement,
    reductions,
    sampling,
    windows,
)
from .attributes import Bytes, Int, Ints, KernelAttr, PortAttr, Real, Text, Texts, Word

OP_MODULES = (
    constant,
    elementwise,
    conversion,
    windows,
    linear,
    reductions,
    movement,
    sampling,
    detection,
    fused,
)

TFLGPU = Dialect(
    "tflgpu",
    [
        member
        for module in OP_MODULES
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Operation) and "name" in vars(member)
        if member.__module__ == module.__name__
    ],
    [Bytes, Int, Ints, KernelAttr, PortAttr, Real, Text, Texts, Word],
)
