"""Reads a model's inputs from .npy files, .npz files and pictures."""

import warnings
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ...dialects.interface import find_port
from ...dialects.tensors import Array
from ...errors import InputError
from ...frontend.tflite.metadata import Metadata
from ...runtime.programs.program import Tensor
from ..reports.wording import counted, tensor_text
from .pictures import in_shape, input_layout, read_pixels
from .scaling import PictureOptions, Scaling, choose_scaling, is_quantized


@dataclass(frozen=True)
class InputReader:
    tensors: Sequence[Tensor]
    options: PictureOptions = field(default_factory=PictureOptions)
    metadata: Metadata | None = None

    def read(self, paths: Sequence[Path]) -> list[Array]:
        """One file for each input, or one .npz for them all."""
        tensors = self.tensors
        if _is_one_archive(paths):
            arrays = _in_order(_load(paths[0]), tensors, paths[0])
            return [_fitted(a, tensor, paths[0]) for a, tensor in zip(arrays, tensors, strict=True)]
        if len(paths) != len(tensors):
            raise InputError(f"{_wanted(tensors)}, but got {counted(len(paths), '--input file')}")
        return [
            self._picture(path, index) if is_picture(path) else _array(path, index, tensors)
            for index, path in enumerate(paths)
        ]

    def scaling(self, position: int) -> Scaling:
        """Of a picture for this input."""
        return choose_scaling(self.tensors[position], position, self.options, self.metadata)

    def _picture(self, path: Path, position: int) -> Array:
        tensor = self.tensors[position]
        layout = input_layout(tensor.shape)
        if layout is None or tensor.dtype.kind == "b":
            raise InputError(
                f"the input {tensor_text(tensor)} can't take a picture; give it a .npy"
            )
        scaling = self.scaling(position)
        reals = scaling(read_pixels(path, layout, self.options.crop))
        reals = in_shape(reals, layout, tensor.shape)
        if scaling.is_stored or not (tensor.dtype.kind == "f" or is_quantized(tensor)):
            return _fitted(np.rint(reals).astype(np.int64), tensor, path)
        return _fitted(reals, tensor, path)


def uses_signature_names(paths: Sequence[Path], tensors: Sequence[Tensor]) -> bool:
    """Whether the inputs, which have been read, are one .npz with a key from the signature."""
    if not (_is_one_archive(paths) and zipfile.is_zipfile(paths[0])):
        return False
    with zipfile.ZipFile(paths[0]) as archive:
        keys = {name.removesuffix(".npy") for name in archive.namelist()}
    return any(name in keys for tensor in tensors for name in tensor.port.names[1:])


def is_picture(path: Path) -> bool:
    return path.suffix.lower() not in (".npy", ".npz")


def _is_one_archive(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and paths[0].suffix.lower() == ".npz"


def _wanted(tensors: Sequence[Tensor]) -> str:
    listed = ", ".join(
        tensor_text(t) + "".join(f" or {name!r} in the signature" for name in t.port.names[1:])
        for t in tensors
    )
    return f"the model takes {counted(len(tensors), 'input')} ({listed})"


def _array(path: Path, position: int, tensors: Sequence[Tensor]) -> Array:
    tensor = tensors[position]
    arrays = _load(path)
    if len(arrays) != 1:
        raise InputError(f"{path} is for the input {tensor.name!r}, but holds {list(arrays)}")
    ((key, array),) = arrays.items()
    if key not in tensor.port.names and any(key in other.port.names for other in tensors):
        raise InputError(f"{path} holds {key!r}, but stands in the place of {tensor.name!r}")
    return _fitted(array, tensor, path)


def _load(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            arrays = dict(loaded) if hasattr(loaded, "files") else {"arr_0": loaded}
        except (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error):
            raise InputError(f"{path} is damaged, or no NumPy file of plain numbers") from None
    return {name: np.asarray(array) for name, array in arrays.items()}


def _in_order(arrays: dict[str, Array], tensors: Sequence[Tensor], path: Path) -> list[Array]:
    """By the inputs' names, in the file or in its signature; or by NumPy's keys for positions."""
    positional = [f"arr_{index}" for index in range(len(tensors))]
    if len(arrays) == len(tensors) == 1:
        return list(arrays.values())
    found = {find_port(key, [tensor.port for tensor in tensors]): arrays[key] for key in arrays}
    if len(arrays) == len(tensors) and found.keys() == set(range(len(tensors))):
        return [found[position] for position in range(len(tensors))]
    if arrays.keys() == set(positional):
        return [arrays[key] for key in positional]
    raise InputError(
        f"{_wanted(tensors)}, but {path} holds {list(arrays)}. "
        "Use those names, or np.savez(file, *arrays) for the inputs in order"
    )


def _quantized(reals: Array, tensor: Tensor, path: Path) -> Array:
    limits = np.iinfo(tensor.dtype)
    port = tensor.port
    with np.errstate(over="ignore"):
        steps = np.rint(reals.astype(np.float64) / port.scale) + port.zero_point
    # A range such as -1 to 1 commonly ends one step past the grid, which is no mistake.
    if outside := np.count_nonzero(~((steps >= limits.min - 1) & (steps <= limits.max + 1))):
        lowest, highest = ((q - port.zero_point) * port.scale for q in (limits.min, limits.max))
        warnings.warn(
            f"{outside:,} of the {reals.size:,} values of {path} saturate the quantised input "
            f"{tensor.name!r}, which holds {lowest:.4g} to {highest:.4g}",
            stacklevel=2,
        )
    return np.nan_to_num(steps).clip(limits.min, limits.max).astype(tensor.dtype)


def _fitted(array: Array, tensor: Tensor, path: Path) -> Array:
    """Floats are rounded or quantised to the input's type. Other values must fit it exactly."""
    misfit = (
        f"{path} holds {array.dtype} {list(array.shape)}, but the input is {tensor_text(tensor)}"
    )
    if tensor.shape not in (array.shape, (1, *array.shape)):
        raise InputError(f"{misfit}. --input-shape resizes a .tflite model")
    if array.dtype.kind not in "fiub":
        raise InputError(misfit)
    array = array.reshape(tensor.shape)
    has_floats = array.dtype.kind == "f"
    if has_floats and is_quantized(tensor):
        return _quantized(array, tensor, path)
    with np.errstate(all="ignore"):
        converted = array.astype(tensor.dtype)
    if has_floats and tensor.dtype.kind == "f":
        is_kept = np.array_equal(np.isinf(converted), np.isinf(array))
    else:
        is_kept = np.array_equal(converted, array)
    if not is_kept:
        raise InputError(f"{misfit}, which can't hold its values")
    return converted
