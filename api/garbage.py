"""Keeps Python's garbage collector out of the passes' way."""

import gc
from collections.abc import Generator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Dialects and IR live long. At Python's usual 700, up to a fifth of a run looks for garbage."""


@contextmanager
def few_collections() -> Generator[None]:
    usual = gc.get_threshold()
    if not 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS:
        yield  # The program has seen to that, or another thread has and will undo it.
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
