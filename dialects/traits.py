"""What an op can say about itself, by inheriting from these. Passes ask for them, not for ops.

`GraphOp` has the questions that every op answers: its arithmetic, and where it reads.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from .tensors import Array


class Constant(Operation, ABC):
    """Its result is known at compile time, so it needs no kernel."""

    @property
    @abstractmethod
    def array(self) -> Array: ...


class Anchor(Operation, ABC):
    """Shapes the loops of a kernel. Other ops fuse into an anchor's reads or its store."""


class TakesQuantized(Operation, ABC):
    """Its operands may be quantised. It then means what LiteRT's reference kernel computes."""

    def check_quantized(self) -> None:
        """Raise `VerifyException` for what only its quantised form can't take."""


class KeepsScale(TakesQuantized, ABC):
    """It acts on stored integers. Its quantised operands and its first result have one type."""


class Rescales(TakesQuantized, ABC):
    """With quantised operands, its result has a scale and a zero point of its own."""


class MovesData(KeepsScale, ABC):
    """Only picks elements, so computing it again costs no more than reading its result."""


class Windowed(Operation, ABC):
    """Computes each pixel from a few nearby pixels of the same channel."""

    @property
    @abstractmethod
    def taps(self) -> int:
        """How many."""


class Accumulates(Operation, ABC):
    """Its result is a running total, which can be far larger than any operand."""


class Bounded(Operation, ABC):
    """Its result is of a modest size, however large its operands are."""


class Spreads(Operation, ABC):
    """Turns operands of a modest size into huge or tiny ones, as a square does."""


class Sensitive(Operation, ABC):
    """Magnifies the rounding of its operands where those are large, or near zero."""


class Periodic(Sensitive, ABC):
    """Depends on the remainders of its operands, so the larger they are, the more digits count."""


class Costly(Operation, ABC):
    """Takes tens of instructions for an element, where an addition takes one."""


class GivesWholeNumbers(Operation, ABC):
    """Its result carries no rounding error."""


class IdleIfTypeIsKept(Operation, ABC):
    """Changes nothing when its result has the type of its first operand."""


class UpdatesInPlace(Operation, ABC):
    """Some results are operands with a part overwritten, and its kernel writes only that part."""

    @abstractmethod
    def updated(self) -> dict[int, int]:
        """For the index of each such result, that of the operand whose place it takes."""

    @property
    @abstractmethod
    def places(self) -> list[SSAValue] | None:
        """The operands that say where the overwritten parts lie. None if it reads those first."""


class RunsOnHost(Operation, ABC):
    """The runtime computes it in NumPy, after the last launch."""


class Reads(NamedTuple):
    """How an op reads an operand, which is what computing the operand on the spot would cost."""

    elements: int
    """In all, for its whole result."""
    places: int = 1
    """In the kernel's code."""


class Reach(NamedTuple):
    """Along one axis, output pixel `i` reads `window` pixels from `i * stride // scale - pad`."""

    stride: int = 1
    pad: int = 0
    window: int = 1
    scale: int = 1


IN_PLACE = Reach()
EVERYWHERE = Reach(stride=0)


class Access(NamedTuple):
    """Which part of an operand one element of the result depends on."""

    y: Reach = EVERYWHERE
    x: Reach = EVERYWHERE
    same_channel: bool = False
    same_batch: bool = False
