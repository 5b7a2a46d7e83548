"""Lets the text of a module refer to data in another file, as `external "FILE" "KEY"`.

xDSL's printers and parsers don't reach every attribute, so the store is that of the context.
"""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from numpy.typing import NDArray

LONGEST_INLINE = 256
"""Bytes. Shorter data stays in the text."""


class Reference(NamedTuple):
    file: str
    key: str


class Store:
    """This one holds nothing, and leaves all data in the text."""

    def put(self, array: NDArray[Any]) -> Reference | None:
        return None

    def get(self, reference: Reference) -> bytes | memoryview:
        """Raises `LookupError`, whose argument says why."""
        raise LookupError(f"the data is in {reference.file}, which only tflgpu's own tools read")

    @contextmanager
    def active(self) -> Generator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[Store | None] = ContextVar("store", default=None)


def current_store() -> Store:
    return _active.get() or Store()
