"""What a tuner's trials compare, as data that both runtimes follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...dialects.tensors import Shape
from ..programs.needs import is_half_image
from ..programs.program import Memory, Program

CALL_TOLERANCE = {"f32": 1e-3, "f16": 0.03, "f16-fast": 0.1}
"""Of a whole model's outputs, as in `gpu-run --check`."""


@dataclass(frozen=True)
class Layer:
    """A site at which a round has another kernel."""

    subject: str
    choice: str
    is_float: bool
    tolerance: float


class Round(NamedTuple):
    programs: list[Program]
    """One for each signature."""
    layers: Mapping[int, Layer]
    """By the site's number, in the order of launch and through all signatures."""


def site_launches(program: Program) -> list[range]:
    """The dispatches of each site. The last of them writes its result."""
    ends = [index + 1 for index, dispatch in enumerate(program.dispatches) if dispatch.window]
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def element_bytes(memory: Memory, window: Shape) -> int:
    """Of a result in this memory."""
    if memory.kind == "image":
        return 2 if is_half_image(memory) else 4
    return window[-1]
