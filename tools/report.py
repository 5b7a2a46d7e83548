"""One self-contained page on a program: its graph, profile, memory plan and kernel sources."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from ..runtime.inspection import Profile
from ..runtime.program import Program
from .profile_table import HEADINGS, NUMERIC_COLUMNS, KernelRow, kernel_rows, totals_text
from .report_graph import graph_svg, heat
from .report_memory import memory_svg
from .wording import printable, program_text


def _table(rows: Sequence[KernelRow]) -> Iterator[str]:
    classes = ["number" if i in NUMERIC_COLUMNS else "" for i in range(len(HEADINGS))]
    yield "<tr>"
    yield from (f'<th class="{c}">{text}</th>' for c, text in zip(classes, HEADINGS, strict=True))
    yield "</tr>"
    slowest_first = sorted(rows, key=lambda row: -row.share)
    for row in slowest_first:
        cells = [escape(cell) for cell in row.cells()]
        cells[0] = f'<a href="#launch{row.number}">{row.number}</a>'
        yield f'<tr style="background: {heat(row.share, slowest_first[0].share)}">'
        yield from (f'<td class="{c}">{text}</td>' for c, text in zip(classes, cells, strict=True))
        yield "</tr>\n"


def _sources(program: Program) -> Iterator[str]:
    users: list[list[str]] = [[] for _ in program.kernels]
    for number, dispatch in enumerate(program.dispatches):
        users[dispatch.kernel].append(f'<a href="#launch{number}">{number}</a>')
    for index, kernel in enumerate(program.kernels):
        yield (
            f"<details><summary>{escape(kernel.entry)}, for kernel {', '.join(users[index])}"
            f'</summary><pre id="source{index}">{escape(kernel.source)}</pre></details>\n'
        )


def report_html(name: str, device: str, program: Program, profile: Profile) -> str:
    rows = kernel_rows(program, profile)
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=escape(printable(name)),
        device=escape(device),
        summary=escape(program_text(program)),
        totals=totals_text(profile),
        graph=graph_svg(program, rows),
        profile="".join(_table(rows)),
        memory=memory_svg(program),
        sources="".join(_sources(program)),
    )
