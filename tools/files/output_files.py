"""Writes a model's outputs as a .npz, a .npy or a PNG."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...dialects.tensors import Array
from ...runtime.programs.program import Tensor
from ..common import UsageError
from ..reports.wording import counted, tensor_text
from .pictures import Range, picture_shape, to_picture

SUFFIXES = (".npz", ".npy", ".png")

_UNSAFE_IN_ARCHIVE = re.compile(r"^$|^/|^.:|(^|/)\.\.(/|$)|[\\\x00-\x1f]|^.{1000}")


def real_values(array: Array, tensor: Tensor) -> Array:
    """The numbers that a quantised tensor stands for; any other as it is."""
    if array.dtype.kind == "f" or not tensor.port.scale:
        return array
    return (array.astype(np.float64) - tensor.port.zero_point) * tensor.port.scale


def by_signature(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The same tensors, under the names that the signature gives them."""
    return [replace(t, port=replace(t.port, name=t.port.names[-1])) for t in tensors]


def write_outputs(
    path: Path, arrays: Sequence[Array], tensors: Sequence[Tensor], span: Range | None
) -> str:
    """Write the format that the suffix names, and say what the file holds."""
    if path.suffix.lower() == ".png":
        return _write_png(path, arrays, tensors, span)
    if path.suffix.lower() == ".npz":
        return _write_npz(path, arrays, tensors)
    if len(arrays) != 1:
        raise UsageError(f"a .npy holds one array, but the model gives {len(arrays)}; use a .npz")
    with path.open("wb") as file:
        np.save(file, arrays[0])
    return tensor_text(tensors[0])


def _keys(tensors: Sequence[Tensor]) -> list[str]:
    """The outputs' names, unless one repeats or would leave the folder that it is unzipped in."""
    names = [tensor.name for tensor in tensors]
    if len(set(names)) == len(names) and not any(map(_UNSAFE_IN_ARCHIVE.search, names)):
        return names
    return [f"output_{index}" for index in range(len(names))]


def _write_npz(path: Path, arrays: Sequence[Array], tensors: Sequence[Tensor]) -> str:
    keys = _keys(tensors)
    # np.savez takes names as keywords, so an output called `file` would break it.
    with zipfile.ZipFile(path, "w") as archive:
        for key, array in zip(keys, arrays, strict=True):
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return f"{counted(len(keys), 'array')}: {', '.join(map(repr, keys))}"


def _write_png(
    path: Path, arrays: Sequence[Array], tensors: Sequence[Tensor], span: Range | None
) -> str:
    layouts = {i: layout for i, t in enumerate(tensors) if (layout := picture_shape(t.shape))}
    if not layouts:
        listed = ", ".join(map(tensor_text, tensors))
        raise UsageError(f"no output has the shape of a picture ({listed}); use a .npz")
    index = max(layouts, key=lambda i: min(layouts[i].height, layouts[i].width))
    array = arrays[index]
    tensor = tensors[index]
    picture, legend = to_picture(
        real_values(array, tensor) if span else array, layouts[index], span
    )
    picture.save(path, "PNG")
    return f"{tensor.name!r}, in which {legend}"
