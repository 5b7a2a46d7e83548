"""Remarks: why a pattern that nearly matched declined, or why a kernel was chosen."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Operation

from ..dialects import diagnostic

_collected: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


def remark(op: Operation, message: str) -> None:
    """Note `message`, which reads on from the op's name, if anyone is collecting."""
    if (remarks := _collected.get()) is not None:
        remarks.append(diagnostic(op, message, "remark"))


def pass_on(collected: Iterable[str]) -> None:
    """Hand remarks from an inner collector to the present one."""
    if (remarks := _collected.get()) is not None:
        remarks.extend(collected)


def remarks_wanted() -> bool:
    return _collected.get() is not None


@contextmanager
def collect_remarks(is_wanted: bool = True) -> Generator[list[str]]:
    """Gather the remarks made inside the block, and keep them from any outer collector."""
    remarks: list[str] = []
    token = _collected.set(remarks if is_wanted else None)
    try:
        yield remarks
    finally:
        _collected.reset(token)
