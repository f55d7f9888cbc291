"""Decode, scale and encode still images."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.io.image_formats import open_image

MAX_PIXELS = 210_000_000
"""The largest photo or video frame. It admits a 200-megapixel phone, and bounds the memory that a file can claim."""
PADDING = (114, 114, 114)
"""The grey that fills the part of a network's input that the image does not cover, as is usual for YOLO."""
_STRIP_ROWS = 256
"""Rows of a large photo that are converted at a time. More rows take more memory and fewer calls."""
_MAX_ROWS_AT_ONCE = 1024
"""A photo up to this high is converted whole, because an extra copy of it is small."""
_JPEG_QUALITY = 90
"""On Pillow's scale of 0 to 100. It keeps the detail of small objects, at the cost of larger files."""
_SIDEWAYS_ORIENTATIONS = frozenset({5, 6, 7, 8})
"""The EXIF orientations that swap width and height."""


@contextmanager
def open_photo(data: bytes | Path) -> Iterator[Image.Image]:
    """Open an encoded image for a `with` block, without decoding its pixels.

    Raises:
        FrameError: It is no image or is too large, or it proves to be damaged, on opening or inside the block.
    """
    try:
        with open_image(data) as photo:
            if photo.width * photo.height > MAX_PIXELS:
                raise _too_large(MAX_PIXELS)
            yield photo
    except Image.DecompressionBombError as error:
        # Pillow's own limit is twice its setting. Its newer releases apply it to any WebP file, however it is opened.
        pillow_limit = 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS)
        raise _too_large(min(pillow_limit, MAX_PIXELS)) from error
    except UnidentifiedImageError as error:
        raise FrameError("not a readable image") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise FrameError(f"damaged image ({error})") from error


def _too_large(max_pixels: int) -> FrameError:
    return FrameError(f"larger than the limit of {max_pixels // 10**6} megapixels")


def upright_extent(photo: Image.Image) -> tuple[int, int]:
    """Return the (width, height) that a photo has once its EXIF orientation is applied."""
    if photo.format == "TIFF":  # Pillow reports a TIFF's size upright already.
        return photo.size
    if photo.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS:
        return photo.height, photo.width
    return photo.size


def decode_photo(data: bytes, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
    """Return a photo's upright pixels, and its full upright (width, height).

    Args:
        data: The content of an image file.
        size: The longer side that the caller needs. A JPEG is decoded at a half, a quarter or an eighth of its size,
            which is faster, if its longer side then still reaches this.

    Raises:
        FrameError: It is no image, or is damaged or too large.
    """
    with open_photo(data) as photo:
        extent = upright_extent(photo)
        min_side = size(extent) if callable(size) else size
        if min_side:
            photo.draft("RGB", fitted_size(photo.size, min_side))
        _turn_upright(photo)
        if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to 255 instead of scaling it.
            high_bytes = (np.asarray(photo) >> 8).astype(np.uint8)
            photo = Image.fromarray(high_bytes)
        if photo.mode != "RGB":
            photo = photo.convert("RGB")
        return _to_bgr(photo), extent


def _turn_upright(photo: Image.Image) -> None:
    """Apply the EXIF orientation in place."""
    # Pillow would also rewrite the raw EXIF block, which fails if any tag has the wrong type. It keeps the parsed
    # tags, so the raw block can be dropped first.
    photo.getexif()
    photo.info.pop("exif", None)
    photo.info.pop("Raw profile type exif", None)
    ImageOps.exif_transpose(photo, in_place=True)


def _to_bgr(photo: Image.Image) -> Pixels:
    """Convert an RGB image. A large one is converted strip by strip, to avoid holding a third copy of it."""
    if photo.height <= _MAX_ROWS_AT_ONCE:
        return np.frombuffer(photo.tobytes("raw", "BGR"), np.uint8).reshape(photo.height, photo.width, 3)
    pixels = np.empty((photo.height, photo.width, 3), np.uint8)
    for top in range(0, photo.height, _STRIP_ROWS):
        bottom = min(top + _STRIP_ROWS, photo.height)
        pixels[top:bottom] = _to_bgr(photo.crop((0, top, photo.width, bottom)))
    return pixels


def fitted_size(extent: tuple[int, int], size: int) -> tuple[int, int]:
    """Return a (width, height) scaled so that its longer side is `size`. Neither side falls below one pixel."""
    width, height = extent
    longer_side = max(extent)
    return max(1, round(width * size / longer_side)), max(1, round(height * size / longer_side))


def scale_to(image: Pixels, size: int) -> Pixels:
    """Scale an image so that its longer side is `size`. One that has that size already is not copied.

    A large image is first halved repeatedly. Like `cv2.INTER_AREA` this averages every pixel, but it is much faster.
    """
    height, width = image.shape[:2]
    target_width, target_height = fitted_size((width, height), size)
    while width > 2 * target_width and height > 2 * target_height:
        width //= 2
        height //= 2
        image = np.asarray(cv2.resize(image, (width, height)))
    if (width, height) == (target_width, target_height):
        return image
    return np.asarray(cv2.resize(image, (target_width, target_height)))


def encode_jpeg(image: Pixels, exif: Image.Exif | None = None) -> bytes:
    """Return a BGR image as the content of a JPEG file."""
    photo = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    encoded = BytesIO()
    photo.save(encoded, "JPEG", quality=_JPEG_QUALITY, exif=exif or b"")
    return encoded.getvalue()
