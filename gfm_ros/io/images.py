"""Decode and scale still images."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import MinSide, Pixels

MAX_PIXELS = 210_000_000
PADDING = (114, 114, 114)
_STRIP = 256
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


def upright_extent(photo: Image.Image) -> tuple[int, int]:
    # Pillow reports a TIFF's size upright already.
    turned = photo.format != "TIFF" and photo.getexif().get(ExifTags.Base.Orientation) in {5, 6, 7, 8}
    return (photo.height, photo.width) if turned else photo.size


def decode_photo(data: bytes, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
    """Return upright pixels and the full upright (width, height).

    A JPEG is decoded at a half, quarter or eighth where its longer side still reaches `size`.
    """
    with open_photo(data) as photo:
        extent = upright_extent(photo)
        if side := size(extent) if callable(size) else size:
            photo.draft("RGB", fitted_size(photo.size, side))
        ImageOps.exif_transpose(photo, in_place=True)
        if photo.mode.startswith("I;16"):
            photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
        return _to_bgr(photo if photo.mode == "RGB" else photo.convert("RGB")), extent


def _to_bgr(photo: Image.Image) -> Pixels:
    """A large photo goes strip by strip, which saves holding a third copy of it."""
    if photo.height <= 4 * _STRIP:
        return np.frombuffer(photo.tobytes("raw", "BGR"), np.uint8).reshape(photo.height, photo.width, 3)
    pixels = np.empty((photo.height, photo.width, 3), np.uint8)
    for top in range(0, photo.height, _STRIP):
        pixels[top : top + _STRIP] = _to_bgr(photo.crop((0, top, photo.width, min(photo.height, top + _STRIP))))
    return pixels


def fitted_size(extent: tuple[int, int], size: int) -> tuple[int, int]:
    """A (width, height) scaled until its longer side is `size`."""
    return max(1, round(extent[0] * size / max(extent))), max(1, round(extent[1] * size / max(extent)))


def scale_to(image: Pixels, size: int) -> Pixels:
    """Scale until the longer side is `size`. Halving first averages every pixel, at a fraction of INTER_AREA's cost."""
    target = fitted_size((image.shape[1], image.shape[0]), size)
    while image.shape[1] > 2 * target[0] and image.shape[0] > 2 * target[1]:
        image = np.asarray(cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2)))
    return image if image.shape[1::-1] == target else np.asarray(cv2.resize(image, target))


def encode_jpeg(image: Pixels, exif: Image.Exif | None = None) -> bytes:
    """Encode as a camera would."""
    encoded = BytesIO()
    Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).save(encoded, "JPEG", quality=90, exif=exif or b"")
    return encoded.getvalue()
