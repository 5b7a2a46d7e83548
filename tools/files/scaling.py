"""Which numbers a picture's levels become: by the options, the model's metadata or its type."""

from dataclasses import dataclass

import numpy as np

from ...dialects.tensors import Array
from ...errors import InputError, ModelError
from ...frontend.tflite.metadata import Metadata
from ...runtime.programs.program import Tensor
from .pictures import WHITE, Range

Channels = tuple[float, ...]
"""A value for each channel, or one for all."""


@dataclass(frozen=True)
class PictureOptions:
    span: Range | None = None
    mean: Channels | None = None
    std: Channels | None = None
    crop: float | None = None
    """The share of the largest centred box that is kept. None stretches the whole picture."""


@dataclass(frozen=True)
class Scaling:
    """Levels go from `span[0]` to `span[1]`, and then become `(x - mean) / std`."""

    reason: str
    span: Range = (0, 1)
    mean: Channels = (0,)
    std: Channels = (1,)
    is_stored: bool = False
    """Whether the results are a quantised input's integers, and not what they stand for."""

    def __call__(self, levels: Array) -> Array:
        """Channels come last."""
        channels = levels.shape[-1]
        for name, values in (("mean", self.mean), ("deviation", self.std)):
            if len(values) not in (1, channels):
                raise InputError(
                    f"the {name} has {len(values)} values ({self.reason}), "
                    f"but the input has {channels} channels"
                )
        black, white = self.span
        return (black + levels / WHITE * (white - black) - self.mean) / self.std

    def __str__(self) -> str:
        def listed(values: Channels) -> str:
            return ",".join(f"{value:g}" for value in values)

        text = f"black is {self.span[0]:g} and white is {self.span[1]:g}"
        if (self.mean, self.std) != ((0,), (1,)):
            text += f", less the mean {listed(self.mean)}, divided by {listed(self.std)}"
        return f"{text} ({self.reason})"


def is_quantized(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "iu" and tensor.port.scale != 0


def choose_scaling(
    tensor: Tensor, position: int, options: PictureOptions, metadata: Metadata | None
) -> Scaling:
    if options.span or options.mean or options.std:
        mean = options.mean or (0,)
        std = options.std or (1,)
        # PyTorch's recipes give these for levels up to 1, and TensorFlow's for levels up to 255.
        white = WHITE if max(map(abs, (*mean, *std))) > 1 else 1
        return Scaling("as asked", options.span or (0, white), mean, std)
    takes_reals = tensor.dtype.kind == "f" or is_quantized(tensor)
    if takes_reals and metadata and (found := _from_metadata(metadata, position)):
        return found
    if takes_reals and tensor.dtype.itemsize > 1:
        return Scaling("a guess, since the model does not say; see --input-range, --mean and --std")
    black = np.iinfo(np.int8).min if tensor.dtype == np.int8 else 0
    return Scaling(f"the levels as {tensor.element}", (black, black + WHITE), is_stored=True)


def _from_metadata(metadata: Metadata, position: int) -> Scaling | None:
    try:
        found = metadata.normalization(position)
    except ModelError as error:
        raise ModelError(
            f"can't scale the picture by the model's metadata: {error}. "
            "Give --input-range, or --mean and --std"
        ) from None
    return found and Scaling("from the model's metadata", (0, WHITE), found.mean, found.std)
