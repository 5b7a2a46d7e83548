"""Which part of each earlier stage a block needs, to compute one tile of its result."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from .... import dialects as d
from ....dialects.layout import Bhwc, bhwc_of
from ....dialects.traits import EVERYWHERE, IN_PLACE, Access, Reach
from ...selection.site import Site


class Span(NamedTuple):
    """Along one axis, tile `t` covers `extent` pixels from `t * step + start`."""

    step: int
    start: int
    extent: int

    def within(self, size: int) -> "Span":
        return Span(0, 0, size) if self.extent >= size else self

    def overhangs(self, tiles: int, size: int) -> bool:
        return self.start < 0 or (tiles - 1) * self.step + self.start + self.extent > size

    def union(self, other: "Span", size: int) -> "Span":
        if self.step != other.step:
            return Span(0, 0, size)
        start = min(self.start, other.start)
        end = max(self.start + self.extent, other.start + other.extent)
        return Span(self.step, start, end - start).within(size)


class Footprint(NamedTuple):
    y: Span
    x: Span
    split: bool
    """Whether it holds only the tile's share of the channels."""

    @property
    def pixels(self) -> int:
        return self.y.extent * self.x.extent

    def union(self, other: "Footprint", bhwc: Bhwc) -> "Footprint":
        y = self.y.union(other.y, bhwc.height)
        x = self.x.union(other.x, bhwc.width)
        return Footprint(y, x, self.split and other.split)


def _back(reach: Reach, span: Span, size: int) -> Span:
    """The pixels that those of `span` read."""
    # A window that lies wholly in the padding would leave a tile with no pixel at all.
    if reach == EVERYWHERE or span.step % reach.scale or reach.pad >= reach.window:
        return Span(0, 0, size)
    first = span.start * reach.stride // reach.scale
    last = (span.start + span.extent - 1) * reach.stride // reach.scale
    step = span.step * reach.stride // reach.scale
    return Span(step, first - reach.pad, last - first + reach.window).within(size)


class Link(NamedTuple):
    """How an op reads one operand, and that operand's shape."""

    access: Access
    bhwc: Bhwc

    def back(self, footprint: Footprint) -> Footprint:
        y = _back(self.access.y, footprint.y, self.bhwc.height)
        x = _back(self.access.x, footprint.x, self.bhwc.width)
        return Footprint(y, x, footprint.split and self.access.same_channel)


_SAME_PLACE = Access(IN_PLACE, IN_PLACE, same_channel=True, same_batch=True)
Path = tuple[Link, ...]


def vector_bytes(value: SSAValue) -> int:
    return 4 if d.dtype_of(value).itemsize == 1 else 16


def read_paths(stage: Site) -> list[tuple[SSAValue, Path, Bhwc, int]]:
    """Each way from a stage's result back to a runtime tensor outside it, with that one's sizes."""
    paths: dict[SSAValue, dict[Path, None]] = {stage.root: {(): None}}
    for op in reversed(stage.members):
        onward = paths.pop(op.result, {})
        for index, operand in enumerate(op.operands):
            if not d.is_constant(operand):
                link = Link(op.access(index), bhwc_of(operand))
                is_identity = link == (_SAME_PLACE, bhwc_of(op.result))
                extended = (path if is_identity else (*path, link) for path in onward)
                paths.setdefault(operand, {}).update(dict.fromkeys(extended))
    return [(x, path, bhwc_of(x), vector_bytes(x)) for x, found in paths.items() for path in found]
