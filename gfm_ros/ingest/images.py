"""Decode and scale still images."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from gfm_ros.errors import FrameError

Pixels = NDArray[np.uint8]
"""(height, width, 3), blue first."""

MAX_PIXELS = 210_000_000
PADDING = (114, 114, 114)
_FORMATS = ("JPEG", "PNG", "TIFF", "HEIF", "WEBP", "BMP")

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this, and only warns below that.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


@contextmanager
def open_photo(data: bytes | Path) -> Iterator[Image.Image]:
    """Open an encoded image lazily; whatever goes wrong with it in the block is a `FrameError`."""
    try:
        with Image.open(BytesIO(data) if isinstance(data, bytes) else data, formats=_FORMATS) as photo:
            yield photo
    except Image.DecompressionBombError as error:
        raise FrameError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise FrameError("not a readable image") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise FrameError(f"damaged image ({error})") from error


def decode_photo(data: bytes, size: int | None = None) -> tuple[Pixels, tuple[int, int]]:
    """Return upright pixels and the full upright (width, height).

    A JPEG is decoded at a half, quarter or eighth where its longer side still reaches `size`.
    """
    with open_photo(data) as photo:
        width, height = photo.size
        if size:
            longer = max(width, height)
            photo.draft("RGB", (max(1, width * size // longer), max(1, height * size // longer)))
        # Pillow reports a TIFF's size upright already.
        if photo.format != "TIFF" and photo.getexif().get(ExifTags.Base.Orientation) in {5, 6, 7, 8}:
            width, height = height, width
        ImageOps.exif_transpose(photo, in_place=True)
        if photo.mode.startswith("I;16"):
            photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
        data = (photo if photo.mode == "RGB" else photo.convert("RGB")).tobytes("raw", "BGR")
        return np.frombuffer(data, np.uint8).reshape(photo.height, photo.width, 3), (width, height)


def scale_to(image: Pixels, size: int) -> Pixels:
    """Scale until the longer side is `size`. Halving first averages every pixel, at a fraction of INTER_AREA's cost."""
    height, width = image.shape[:2]
    longer = max(height, width)
    target = (max(1, round(width * size / longer)), max(1, round(height * size / longer)))
    while image.shape[1] > 2 * target[0] and image.shape[0] > 2 * target[1]:
        image = np.asarray(cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2)))
    return image if image.shape[1::-1] == target else np.asarray(cv2.resize(image, target))


def encode_jpeg(image: Pixels, exif: Image.Exif | None = None) -> bytes:
    """Encode as a camera would."""
    encoded = BytesIO()
    Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).save(encoded, "JPEG", quality=90, exif=exif or b"")
    return encoded.getvalue()
