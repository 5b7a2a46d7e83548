"""What pipelines and rewrites share while they run, and where a debugger steps in."""

from __future__ import annotations

import traceback
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.base import name_of, tensor_name
from ..errors import CompileError, PassError, TflgpuError

_LONGEST_MESSAGE = 400


class Session:
    """This one runs every pass and allows every rewrite. `debugging` has one that watches."""

    def __init__(self) -> None:
        self.rewrites = 0
        """How many there have been."""

    def is_enabled(self, each: ModulePass) -> bool:
        return True

    def may_rewrite(self) -> bool:
        """Ask before each optional rewrite, and call `count_rewrite` after it."""
        return True

    def count_rewrite(self, pattern: str, op: Operation) -> None:
        self.rewrites += 1

    def apply(self, each: ModulePass, ctx: Context, module: ModuleOp) -> None:
        """Run one pass. An error that is not the input's fault names it."""
        try:
            each.apply(ctx, module)
        except PatternError as error:
            raise PassError(each.name, str(error)) from error.__cause__
        except (TflgpuError, MemoryError):
            raise
        except Exception as error:  # A pass's code may raise anything.
            raise PassError(each.name, f"failed: {describe(error)}") from error

    @contextmanager
    def active(self) -> Generator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


class PatternError(CompileError):
    """A pattern failed or never settles. The message reads on from the name of its pass."""


_active: ContextVar[Session | None] = ContextVar("session", default=None)


def current_session() -> Session:
    return _active.get() or Session()


def op_text(op: Operation) -> str:
    name = tensor_name(op)
    return f"'{name_of(op)}'" + (f" (tensor {name!r})" if name else "")


def describe(error: Exception) -> str:
    """An exception in one line, with the place that raised it."""
    message = " ".join(str(error)[:_LONGEST_MESSAGE].split())
    if isinstance(error, DiagnosticException):
        return message
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {message} ({Path(place.filename).name}:{place.lineno})"
