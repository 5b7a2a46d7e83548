"""The report's memory plan: where each intermediate tensor lies, and during which kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from ...lowering.memory.arena import Lifetime, peak_live
from ...runtime.programs.program import Program
from .wording import result_name, size_text

_WIDTH = 900
_HEIGHT = 320
_LEFT = 80
_TOP = 10
_BOTTOM = 26
_TICKS = 4


@dataclass
class Block:
    name: str
    offset: int
    size: int
    first: int
    last: int


def _offsets(program: Program) -> dict[int, int]:
    """Of the arena's views, and of the images as if they lay above it."""
    memories = program.memories
    offsets = dict[int, int]()
    top = sum(memory.size for memory in memories if memory.kind == "arena")
    for index, memory in enumerate(memories):
        if memory.kind == "view" and memories[memory.parent].kind == "arena":
            offsets[index] = memory.offset
        elif memory.kind == "image":
            offsets[index] = top
            top += memory.size
    return offsets


def blocks(program: Program) -> list[Block]:
    offsets = _offsets(program)
    found = list[Block]()
    current = dict[int, Block]()
    for step, dispatch in enumerate(program.dispatches):
        written = dispatch.arguments[-1]
        memory = program.memories[written]
        if written in offsets and (written not in current or memory.kind == "image"):
            current[written] = Block(
                result_name(dispatch), offsets[written], memory.size, step, step
            )
            found.append(current[written])
        for index in current.keys() & dispatch.arguments:
            current[index].last = step
    return found


def _axes(total: int, steps: int) -> Iterator[str]:
    for tick in range(_TICKS + 1):
        y = _TOP + _HEIGHT - _HEIGHT * tick // _TICKS
        size = size_text(total * tick / _TICKS)
        yield f'<path class="rule" d="M{_LEFT} {y}h{_WIDTH}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{size}</text>'
    for step in range(0, steps, steps // 20 + 1):
        x = _LEFT + (step + 0.5) * _WIDTH / steps
        yield f'<text x="{x:.1f}" y="{_TOP + _HEIGHT + 18}" text-anchor="middle">{step}</text>'


def memory_svg(program: Program) -> str:
    planned = blocks(program)
    total = program.arena_bytes
    steps = len(program.dispatches)
    if not planned:
        return "<p>No tensor is stored between kernels.</p>"
    parts = list(_axes(total, steps))
    across = _WIDTH / steps
    up = _HEIGHT / total
    for block in planned:
        x = _LEFT + block.first * across
        width = (block.last - block.first + 1) * across
        y = _TOP + _HEIGHT - (block.offset + block.size) * up
        parts.append(
            f'<a href="#launch{block.first}"><rect class="block" x="{x:.1f}" y="{y:.1f}" '
            f'width="{width:.1f}" height="{max(block.size * up, 0.5):.1f}"><title>'
            f"{escape(block.name)}\n{size_text(block.size)}, kernels {block.first} to {block.last}"
            "</title></rect></a>"
        )
    peak = peak_live([Lifetime(block.size, block.first, block.last) for block in planned])
    return (
        f"<p>{size_text(total)} are reserved, and at most {size_text(peak)} are live at once. "
        "Kernels run from left to right; a rectangle is one tensor.</p>"
        f'<svg width="{_LEFT + _WIDTH + 10}" height="{_TOP + _HEIGHT + _BOTTOM}">'
        f"{''.join(parts)}</svg>"
    )
