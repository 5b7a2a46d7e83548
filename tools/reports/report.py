"""One self-contained page on a program: its graph, profile, memory plan and kernel sources."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from ...runtime.profiling.inspection import Profile
from ...runtime.programs.program import Program
from .profile_table import HEADINGS, NUMERIC_COLUMNS, KernelRow, kernel_rows, totals_text
from .report_graph import graph_svg, heat
from .report_memory import memory_svg
from .wording import printable, program_text

_LABELLED_SHARE = 0.025


def _table(rows: Sequence[KernelRow]) -> Iterator[str]:
    classes = ["number" if i in NUMERIC_COLUMNS else text for i, text in enumerate(HEADINGS)]
    yield "<tr>"
    yield from (f'<th class="{c}">{text}</th>' for c, text in zip(classes, HEADINGS, strict=True))
    yield "</tr>"
    slowest_first = sorted(rows, key=lambda row: -row.share)
    for row in slowest_first:
        cells = [escape(cell) for cell in row.cells()]
        cells[0] = f'<a href="#launch{row.number}">{row.number}</a>'
        colour = heat(row.share, slowest_first[0].share)
        yield f'<tr style="background: {colour}" title="{escape(row.tensor)}">'
        yield from (f'<td class="{c}">{text}</td>' for c, text in zip(classes, cells, strict=True))
        yield "</tr>\n"


def _strip(rows: Sequence[KernelRow]) -> Iterator[str]:
    """The whole run on one line, since a long graph shows only a few kernels at a time."""
    largest = max((row.share for row in rows), default=0)
    for row in rows:
        style = f"width: {row.share:.3%}; background: {heat(row.share, largest)}"
        title = escape(f"{row.number}: {row.ops} {row.shape}, {row.share:.1%}")
        label = row.number if row.share >= _LABELLED_SHARE else ""
        yield f'<a href="#launch{row.number}" style="{style}" title="{title}">{label}</a>'


def _sources(program: Program, rows: Sequence[KernelRow]) -> Iterator[str]:
    users = defaultdict[int, list[KernelRow]](list)
    for row, dispatch in zip(rows, program.dispatches, strict=True):
        users[dispatch.kernel].append(row)
    for index, own in users.items():
        kernel = program.kernels[index]
        links = ", ".join(f'<a href="#launch{row.number}">{row.number}</a>' for row in own)
        yield (
            f"<details><summary>{links} {escape(kernel.entry)} "
            f"<span>{escape(own[0].ops)} {own[0].shape}</span></summary>"
            f'<pre id="source{index}">{escape(kernel.source)}</pre></details>\n'
        )


def report_html(name: str, device: str, program: Program, profile: Profile) -> str:
    rows = kernel_rows(program, profile)
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=escape(printable(name)),
        device=escape(device),
        summary=escape(program_text(program)),
        totals=totals_text(profile),
        strip="".join(_strip(rows)),
        graph=graph_svg(program, rows),
        profile="".join(_table(rows)),
        memory=memory_svg(program),
        sources="".join(_sources(program, rows)),
    )
