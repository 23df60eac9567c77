"""Turns a picture into a network's input."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from farm.errors import InputError
from farm.graph import Tensor
from farm.models.model import Preprocessing
from farm.text import check_file

MAX_IMAGE_BYTES = 256 << 20
# Pillow would hand some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
# Floats, 32-bit integers and CIELAB: nothing says which values are black and white.
_UNSCALED_MODES = ("F", "I", "LAB")


def read_image(path: Path) -> Image.Image:
    check_file(path, MAX_IMAGE_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(path, formats=_FORMATS) as opened:
                image, file_format = ImageOps.exif_transpose(opened), opened.format
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(
            f"{path}: it has over {Image.MAX_IMAGE_PIXELS:,} pixels; scale it down"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(
            f"{path}: it is truncated, or not an image ({error}); save it as PNG or JPEG"
        ) from None
    # Pillow holds a 16-bit PGM file in 32 bits.
    if image.mode.startswith("I;16") or (image.mode, file_format) == ("I", "PPM"):
        # Pillow's own conversion clips 16-bit values instead of scaling them.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in _UNSCALED_MODES:
        raise InputError(
            f"{path}: its pixels are not grey or colour of up to 16 bits; "
            "save it as PNG, or give an array"
        )
    return image


def preprocess(
    image: Image.Image, name: str, tensor: Tensor, recipe: Preprocessing
) -> tuple[NDArray[Any], str]:
    """The input's values, and a description of what was done."""
    shape = tensor.shape
    if len(shape) != 4 or not {shape[1], shape[3]} & {1, 3}:
        raise InputError(
            f"input {name!r} has shape {list(shape)}, which is no image of 1 or 3 channels; "
            "give an array instead"
        )
    channels_first = shape[1] in (1, 3)
    channels, height, width = shape[1:] if channels_first else (shape[3], *shape[1:3])
    image = image.convert("RGB" if channels == 3 else "L")
    method = Image.Resampling[recipe.interpolation.upper()]
    if channels == 3:
        image = _central_crop(image, width, height, recipe.crop_fraction, method)
        done = f"cropped to its central {recipe.crop_fraction:.1%} at {width}x{height}"
    else:
        image = image.resize((width, height), method)
        done = f"resized to {width}x{height} in grey"
    pixels: NDArray[Any] = np.asarray(image).reshape(height, width, channels)
    if tensor.number.kind == "float" and channels == 3:
        pixels = ((pixels / 255 - recipe.mean) / recipe.std).astype(np.float32)
        done += f", with mean {list(recipe.mean)} and deviation {list(recipe.std)}"
    elif tensor.number.kind == "float":
        pixels = (pixels / 255).astype(np.float32)
        done += ", from 0 to 1"
    elif tensor.dtype == "int8":
        pixels = pixels.astype(np.int16) - 128
        done += ", from -128 to 127"
    if shape[0] > 1:
        done += f", and repeated {shape[0]} times"
    pixels = pixels.transpose(2, 0, 1) if channels_first else pixels
    return np.broadcast_to(pixels, shape).copy(), f"the image was {done}"


def _central_crop(
    image: Image.Image, width: int, height: int, fraction: float, method: Image.Resampling
) -> Image.Image:
    """The same pixels as resizing and then cropping, without making the part that is cut off."""
    zoom = max(int(width / fraction) / image.width, int(height / fraction) / image.height)
    across, down = int(image.width * zoom + 1e-6), int(image.height * zoom + 1e-6)
    left, top = round((across - width) / 2), round((down - height) / 2)
    box = (
        left * image.width / across,
        top * image.height / down,
        (left + width) * image.width / across,
        (top + height) * image.height / down,
    )
    return image.resize((width, height), method, box)
