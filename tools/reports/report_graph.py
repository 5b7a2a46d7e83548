"""The report's graph: a box for each kernel in launch order, with longer edges to the left.

A column stays readable at any length, and needs no layout program.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate
from typing import NamedTuple

from ...runtime.programs.program import Program
from .profile_table import KernelRow
from .wording import tensor_text

_WIDTH = 880
_PADDING = 8
_LINE = 22
_GAP = 14
_LANE = 9
_CHARACTER = 7.3
"""The width of one, in the page's monospaced font."""
_LONGEST_TITLE = 100


class _Node(NamedTuple):
    title: str
    time: str = ""
    ops: Sequence[str] = ()
    colour: str = "#e3ecf7"
    tooltip: str = ""
    link: str = ""


def heat(share: float, largest: float) -> str:
    """From white for no time to orange for the slowest kernel."""
    return f"hsl(20, 95%, {100 - 36 * share / (largest or 1):.0f}%)"


def _nodes(program: Program, rows: Sequence[KernelRow]) -> Iterator[_Node]:
    yield from (_Node(f"input {tensor_text(tensor)}") for tensor in program.inputs)
    largest = max((row.share for row in rows), default=0)
    for row, dispatch in zip(rows, program.dispatches, strict=True):
        yield _Node(
            f"{row.number}  {row.variant.partition(' ')[0]}  {row.shape}  {row.tensor}",
            f"{row.microseconds:.1f} us {row.share:6.1%}",
            dispatch.covers,
            heat(row.share, largest),
            "\n".join([row.variant, *map(repr, dispatch.tensors)]),
            f'id="launch{row.number}" href="#source{dispatch.kernel}"',
        )
    yield from (_Node(f"output {tensor_text(tensor)}") for tensor in program.outputs)


def edges(program: Program) -> set[tuple[int, int]]:
    """Between nodes that are numbered through the inputs, the dispatches and the outputs."""
    writers = defaultdict[int, list[int]](list)
    for node, tensor in enumerate(program.inputs):
        writers[tensor.source].append(node)
    found: set[tuple[int, int]] = set()
    for node, dispatch in enumerate(program.dispatches, len(program.inputs)):
        *read, written = dispatch.arguments
        found.update((writer, node) for memory in read for writer in writers[memory])
        # An image serves one tensor after another. A view's writers are a concatenation's parts.
        if program.memories[written].kind == "image":
            writers[written].clear()
        writers[written].append(node)
    on_host = [writers[tensor.source] for tensor in program.reads]
    for step in program.host_steps:
        on_host += [on_host[step.boxes] + on_host[step.scores]] * len(step.options.result_shapes())
    for node, tensor in enumerate(program.outputs, len(program.inputs) + len(program.dispatches)):
        if tensor.nbytes:
            found.update((writer, node) for writer in on_host[tensor.source])
    return found


def _lanes(long_edges: Sequence[tuple[int, int]]) -> dict[int, int]:
    """A lane for each source, which its edges share. The shortest get the inner ones."""
    ends = dict(sorted(long_edges))
    taken = defaultdict[int, set[int]](set)
    lanes = dict[int, int]()
    for source in sorted(ends, key=lambda source: ends[source] - source):
        passed = range(source, ends[source])
        busy = set[int]().union(*(taken[node] for node in passed))
        lanes[source] = min(set(range(len(busy) + 1)) - busy)
        for node in passed:
            taken[node].add(lanes[source])
    return lanes


def _box(node: _Node) -> tuple[str, int]:
    """Drawn at the origin, and its height."""
    title = node.title[:_LONGEST_TITLE]
    if title != node.title:
        title += "…"
    parts = [
        f"<title>{escape(node.tooltip or node.title)}</title>",
        f'<text x="{_PADDING}" y="16">{escape(title)}</text>',
        f'<text x="{_WIDTH - _PADDING}" y="16" text-anchor="end">{node.time}</text>',
    ]
    x = _WIDTH
    y = 0
    for op in node.ops:
        width = round(len(op) * _CHARACTER) + _PADDING
        if x + width > _WIDTH - _PADDING:
            x = _PADDING
            y += _LINE
        parts.append(f'<rect class="op" x="{x}" y="{y + 1}" width="{width}" height="18" rx="9"/>')
        parts.append(f'<text x="{x + _PADDING // 2}" y="{y + 14}">{escape(op)}</text>')
        x += width + 4
    kind = "fused" if len(node.ops) > 1 else "lone"
    height = y + _LINE + 2
    frame = f'<rect class="{kind}" width="{_WIDTH}" height="{height}" rx="4" fill="{node.colour}"/>'
    return f"<a {node.link}>{frame}{''.join(parts)}</a>", height


def graph_svg(program: Program, rows: Sequence[KernelRow]) -> str:
    boxes = [_box(node) for node in _nodes(program, rows)]
    links = sorted(edges(program))
    tops = list(accumulate((height + _GAP for _, height in boxes), initial=2))
    lanes = _lanes([(source, user) for source, user in links if user > source + 1])
    left = _LANE * (max(lanes.values(), default=0) + 3)
    parts = [
        f'<g transform="translate({left} {top})">{box}</g>'
        for (box, _), top in zip(boxes, tops, strict=False)
    ]
    for source, user in links:
        bottom = tops[source + 1] - _GAP
        if user == source + 1:
            path = f"M{left + 40} {bottom}V{tops[user] - 1}"
        else:
            lane = left - _LANE * (lanes[source] + 2)
            path = f"M{left} {bottom - 6}H{lane}V{tops[user] + 7}H{left - 1}"
        parts.append(f'<path class="edge" d="{path}"/>')
    return f'<svg width="{left + _WIDTH + 2}" height="{tops[-1]}">{"".join(parts)}</svg>'
