"""How the tools put tensors, kernels and amounts into words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ...runtime.programs.program import Dispatch, Program, Tensor


def printable(text: str) -> str:
    """A name from a file can't steer the terminal: control characters become escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def size_text(size: float) -> str:
    return f"{size / 2**20:,.1f} MB" if size >= 2**20 else f"{size / 2**10:,.1f} kB"


def tensor_text(tensor: Tensor) -> str:
    return f"{tensor.name!r} {tensor.element} {list(tensor.shape)}"


def ops_text(names: Iterable[str]) -> str:
    return ", ".join(name if n == 1 else f"{n}x {name}" for name, n in Counter(names).items())


def result_name(dispatch: Dispatch) -> str:
    """The last of the model's tensors that a dispatch computes."""
    return printable(dispatch.tensors[-1]) if dispatch.tensors else ""


def program_text(program: Program) -> str:
    return (
        f"{counted(program.source_ops, 'op')} in, "
        f"{counted(len(program.dispatches), 'kernel')} out; "
        f"target {printable(program.target)}, precision {printable(program.precision)}, "
        f"{size_text(program.arena_bytes)} for intermediate tensors"
    )


def table_text(rows: Sequence[Sequence[str]], numeric: Collection[int]) -> str:
    """Aligned columns, never wrapped or cut, so that they can be searched."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[i]) if i in numeric else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in cells
    )
