"""Pictures to image-shaped tensors, and back."""

import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ...dialects.tensors import Array, Shape
from ...errors import InputError

Range = tuple[float, float]
"""The values of black and of white."""

WHITE = 255
MOST_PIXELS = 2**28
"""As decoded, which takes up to 4 bytes each. A phone's largest photo has 200 million."""

# Pillow takes half as many for an attack. It refuses twice its limit, and only warns in between.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_WITH_ALPHA = 4
_MODES = {1: "L", 3: "RGB", _WITH_ALPHA: "RGBA"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What undoes each of EXIF's orientations."""
_SHORTEST_REDUCED_SIDE = 2048
"""Pictures of an ordinary size are resized in one step, as a plain script would."""
_ROWS_AT_ONCE = 64
_MOST_CLASSES = 256
_NEARLY_WHITE = 224
"""A drawing whose grey is lighter than this, on average, would be lost on white."""


class PictureShape(NamedTuple):
    height: int
    width: int
    channels: int
    is_planar: bool = False
    """Whether channels come before rows, as in models converted from PyTorch."""


def picture_shape(shape: Shape) -> PictureShape | None:
    """How a tensor holds a picture, if it can. Any axis before those is a batch."""
    if len(shape) == 2 or (len(shape) == 3 and shape[0] == 1 and shape[2] not in _MODES):
        found = PictureShape(shape[-2], shape[-1], 1)
    elif len(shape) not in (3, 4):
        return None
    elif shape[-3] in _MODES and shape[-1] not in _MODES:
        found = PictureShape(shape[-2], shape[-1], shape[-3], is_planar=True)
    else:
        found = PictureShape(shape[-3], shape[-2], shape[-1])
    return found if min(found[:2]) > 1 and found.channels <= _MOST_CLASSES else None


def read_pixels(path: Path, layout: PictureShape, crop: float | None = None) -> Array:
    """uint8 of the layout's height, width and channels, in that order.

    The picture is stretched; or that share of the largest centred box of the layout's form is kept.
    """
    needed = math.ceil(max(layout.height, layout.width) / (crop or 1))
    picture = _open(path, max(_SHORTEST_REDUCED_SIDE, 2 * needed))
    if picture.has_transparency_data and layout.channels != _WITH_ALPHA:
        picture = _on_background(picture.convert("RGBA"))
    if picture.mode != _MODES[layout.channels]:
        picture = picture.convert(_MODES[layout.channels])
    box = _centred_box(picture, layout, crop) if crop else None
    resized = picture.resize((layout.width, layout.height), Image.Resampling.BILINEAR, box)
    return np.asarray(resized).reshape(layout.height, layout.width, layout.channels)


def input_layout(shape: Shape) -> PictureShape | None:
    """How an input holds a grey, RGB or RGBA picture, if it can."""
    layout = picture_shape(shape)
    return layout if layout and layout.channels in _MODES else None


def in_shape(pixels: Array, layout: PictureShape, shape: Shape) -> Array:
    """With the channels where the tensor has them, and the same for a whole batch."""
    return np.resize(pixels.transpose(2, 0, 1) if layout.is_planar else pixels, shape)


def _centred_box(
    picture: Image.Image, layout: PictureShape, share: float
) -> tuple[float, float, float, float]:
    zoom = share * min(picture.width / layout.width, picture.height / layout.height)
    left = max(0, picture.width - zoom * layout.width) / 2
    top = max(0, picture.height - zoom * layout.height) / 2
    return left, top, picture.width - left, picture.height - top


def _open(path: Path, side: int) -> Image.Image:
    """Upright, with 8 bits to a channel, and reduced as far as leaves each side this long."""
    with path.open("rb") as file:
        try:
            picture = Image.open(file)
            picture.draft(None, (side, side))  # JPEG can decode at a half, a quarter or an eighth.
            if picture.width * picture.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if picture.mode in ("I", "F"):
                raise ValueError("its pixels have no fixed range; save it as a PNG or a .npy")
            picture.load()
            orientation = picture.getexif().get(ExifTags.Base.Orientation)
            picture = _reduced(picture, max(1, min(picture.size) // side))
        except UnidentifiedImageError:
            raise InputError(f"{path} is not a .npy, a .npz or a picture") from None
        except Image.DecompressionBombError:
            raise InputError(f"{path} is above the limit of {MOST_PIXELS:,} pixels") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"can't read the picture {path}: {error}") from None
    return picture.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else picture


def _reduced(picture: Image.Image, factor: int) -> Image.Image:
    """Strip by strip, since a converted copy of a huge picture would double the memory."""
    if factor == 1:
        return _with_8_bits(picture)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    reduced = Image.new(
        mode, (math.ceil(picture.width / factor), math.ceil(picture.height / factor))
    )
    for row in range(0, reduced.height, _ROWS_AT_ONCE):
        bottom = min((row + _ROWS_AT_ONCE) * factor, picture.height)
        strip = _with_8_bits(picture.crop((0, row * factor, picture.width, bottom)))
        reduced.paste(strip.convert(mode).reduce(factor), (0, row))
    return reduced


def _with_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion of deeper pixels would clip them."""
    if not picture.mode.startswith("I;16"):
        return picture
    deep = np.asarray(picture)
    levels = np.rint(deep / (np.iinfo(np.uint16).max / WHITE))
    alpha = np.where(deep == picture.info.get("transparency", -1), 0, WHITE)
    return Image.fromarray(np.dstack([levels, alpha]).astype(np.uint8))


def _on_background(picture: Image.Image) -> Image.Image:
    """What a viewer shows of an RGBA picture. The colour under a clear pixel is arbitrary."""
    alpha = np.asarray(picture.getchannel("A"))
    if alpha.min() == WHITE:
        return picture
    is_light = (
        alpha.any() and np.average(np.asarray(picture.convert("L")), weights=alpha) > _NEARLY_WHITE
    )
    colour = "black" if is_light else "white"
    warnings.warn(f"the picture has transparent parts, which become {colour}", stacklevel=2)
    return Image.alpha_composite(Image.new("RGBA", picture.size, colour), picture)


def _class_map(scores: Array) -> Image.Image:
    picture = Image.fromarray(scores.argmax(axis=2).astype(np.uint8))
    # Odd multipliers give each class its own colour, and leave the first one black.
    picture.putpalette([i * step % 256 for i in range(_MOST_CLASSES) for step in (151, 73, 211)])
    return picture


def _range_of(values: Array) -> Range:
    if values.dtype.kind in "iu" and values.itemsize == 1:
        return np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
    finite = values[np.isfinite(values)].astype(np.float64)
    return finite.min(initial=0), finite.max(initial=1)


def to_picture(values: Array, layout: PictureShape, span: Range | None) -> tuple[Image.Image, str]:
    """The batch's first picture, and how to read it."""
    height, width, channels, is_planar = layout
    first = values.reshape(-1)[: height * width * channels]
    planes = first.reshape(channels, height, width).transpose(1, 2, 0)
    pixels = planes if is_planar else first.reshape(height, width, channels)
    if channels not in _MODES:
        return _class_map(pixels), f"a colour for the highest of {channels} channels"
    black, white = span or _range_of(pixels)
    levels = np.nan_to_num((pixels.astype(np.float64) - black) / (white - black)).clip(0, 1)
    stored = np.rint(255 * levels).astype(np.uint8)
    picture = Image.fromarray(stored[..., 0] if channels == 1 else stored)
    return picture, f"black is {black:.4g} and white is {white:.4g}"
