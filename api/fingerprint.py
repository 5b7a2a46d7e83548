"""What a cached program depends on beyond tflgpu's own files: the plugins."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .. import plugins
from ..runtime.cache import key


def fingerprint() -> str | None:
    """Changes with any plugin. None if a script has registered a part: then cache nothing.

    A script's code may read any file or variable, so nothing could show that it is unchanged.
    """
    plugins.load_plugins()
    if plugins.has_unpackaged_parts():
        return None
    packages = tuple(sorted({plugins.package_of(entry) for entry in plugins.installed()}))
    entries = [(entry.group, entry.value) for entry in plugins.installed()]
    # A plugin's Python is read once, but its kernels' files may be read at every compilation.
    return key(entries, _files_at_first(packages), _files(packages))


def _files(packages: tuple[str, ...]) -> str:
    paths: list[Path] = []
    for spec in filter(None, map(find_spec, packages)):
        if (folders := spec.submodule_search_locations) is None:
            # A plugin of one module has its kernels beside it.
            paths += [file := Path(spec.origin or ""), *file.parent.glob("*.cl")]
        else:
            paths += [path for folder in folders for path in Path(folder).rglob("*")]
    sources = sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return key(*(part for path in sources for part in (path.name, path.read_bytes())))


_files_at_first = cache(_files)
