"""Finds the packages that extend tflgpu, by their entry points. docs/extending.md shows one.

`xdsl.universe` names a package's dialects and passes, as for any xDSL tool. `tflgpu.plugins` names
a module that registers the rest when it is imported: meanings, translators, kernels and targets.
"""

from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from importlib import metadata
from typing import Any, Literal

from xdsl.universe import XDSL_UNIVERSE, Universe

from .errors import TflgpuError

_REGISTRATIONS = "tflgpu.plugins"
_UNIVERSES = "xdsl.universe"
_BUILT_IN = ("tflgpu", "xdsl")


class PluginError(TflgpuError, ImportError):
    """An installed plugin can't be loaded."""


@cache
def installed() -> list[metadata.EntryPoint]:
    """The entry points of all plugins. Nothing is imported."""
    entries = metadata.entry_points()
    found = [
        entry for group in (_REGISTRATIONS, _UNIVERSES) for entry in entries.select(group=group)
    ]
    return sorted((e for e in found if package_of(e) not in _BUILT_IN), key=lambda e: e.value)


def package_of(entry: metadata.EntryPoint) -> str:
    return entry.module.partition(".")[0]


@contextmanager
def _blaming(entry: metadata.EntryPoint) -> Generator[None]:
    try:
        yield
    except PluginError:
        raise
    except Exception as error:  # A plugin's code may raise anything.
        distribution = entry.dist.name if entry.dist else entry.name
        raise PluginError(
            f"the plugin {entry.name!r} ({entry.value}) is broken: "
            f"{type(error).__name__}: {error}; repair it, or uninstall {distribution}"
        ) from error


_tables: list[tuple[Mapping[Any, object], dict[Any, object]]] = []
"""Each table that can be extended, and what tflgpu and the installed plugins have put into it."""


def watch_tables(*tables: Mapping[Any, object]) -> None:
    """A package calls this once it has filled its own tables."""
    _tables.extend((table, dict(table)) for table in tables)


def has_unpackaged_parts() -> bool:
    """Whether something other than tflgpu or a plugin's entry point has changed a table."""
    return any(
        list(table) != list(packaged) or any(table[name] is not packaged[name] for name in table)
        for table, packaged in _tables
    )


@cache
def load_plugins() -> None:
    """Let every plugin register its parts. Call this before looking in a table that they fill."""
    was_packaged = not has_unpackaged_parts()
    for entry in installed():
        if entry.group == _REGISTRATIONS:
            with _blaming(entry):
                entry.load()
    if was_packaged:
        _tables[:] = [(table, dict(table)) for table, _ in _tables]


def _build(entry: metadata.EntryPoint, factory: Callable[[], Any]) -> Any:
    with _blaming(entry):
        return factory()


def factories(
    table: Literal["all_dialects", "all_passes"], taken: Collection[str]
) -> dict[str, Callable[[], Any]]:
    """The plugins' dialects or passes by name, each loaded when it is called."""
    found: dict[str, Callable[[], Any]] = {}
    for entry in (entry for entry in installed() if entry.group == _UNIVERSES):
        with _blaming(entry):
            if not isinstance(universe := entry.load(), Universe):
                raise TypeError("it is no xdsl.universe.Universe")
            for name, factory in getattr(universe, table).items():
                if name in taken or name in found or name in getattr(XDSL_UNIVERSE, table):
                    raise ValueError(f"the name {name!r} is taken")
                found[name] = partial(_build, entry, factory)
    return found
