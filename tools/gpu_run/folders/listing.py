"""Finds the pictures and arrays of a folder, and of the folders in it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from .journal import NAME as JOURNAL

_SUFFIXES = {
    *(".npy", ".npz"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".gif"),
    *(".bmp", ".tif", ".tiff", ".tga", ".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".qoi"),
    # Pillow can't read these. They are listed so that each is reported, and none is passed over.
    *(".heic", ".heif", ".jxl", ".dng"),
}


@dataclass
class Listing:
    names: list[str] = field(default_factory=list[str])
    """Paths within the folder, sorted."""
    others: int = 0
    """Files of other kinds. Hidden ones don't count."""
    problems: list[str] = field(default_factory=list[str])


def list_inputs(folder: Path, results: Path) -> Listing:
    """Links to folders are followed, each once. The folder of `results` is left out."""
    listing = Listing()
    seen = {os.path.realpath(results)}

    def note(error: OSError) -> None:
        listing.problems.append(f"{error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=note, followlinks=True):
        real = os.path.realpath(parent)
        # Results of any run hold arrays that are no inputs.
        if real in seen or (JOURNAL in files and Path(parent) != folder):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() not in _SUFFIXES:
                listing.others += 1
            elif path.is_file():
                listing.names.append(path.relative_to(folder).as_posix())
            else:
                listing.problems.append(f"{path} is a broken link, or no plain file")
    listing.names.sort()
    return listing
