"""Our own size limit holds in every format, and Pillow's process-wide settings are left alone."""

import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from gfm_ros.core.errors import FrameError
from gfm_ros.io import images
from gfm_ros.io.images import decode_photo, open_photo
from support import close, gradient

FORMATS = ["JPEG", "PNG", "TIFF", "HEIF", "WEBP", "BMP"]
WIDTH = 64
HEIGHT = 48
PIXELS = WIDTH * HEIGHT

CHECK_GLOBALS = """
import sys, warnings
from pathlib import Path

import cv2, numpy, pillow_heif, pydantic  # Some of these add warning filters of their own.
from PIL import Image

Image.init()

def snapshot():
    return Image.MAX_IMAGE_PIXELS, list(warnings.filters), dict(Image.OPEN), dict(Image.SAVE), dict(Image.EXTENSION)

before = snapshot()
from gfm_ros.io.images import decode_photo

for name in sys.argv[1:]:
    decode_photo(Path(name).read_bytes())
assert snapshot() == before
"""


def encoded(kind, **options):
    """Return the content of a small image file."""
    image = Image.fromarray(gradient(WIDTH, HEIGHT)[..., ::-1])
    file = BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def test_importing_and_decoding_change_no_global_setting(tmp_path):
    for kind in FORMATS:
        (tmp_path / kind).write_bytes(encoded(kind))
    # A new process, because this one has imported gfm_ros already.
    subprocess.run([sys.executable, "-c", CHECK_GLOBALS, *tmp_path.iterdir()], check=True)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_is_known_by_its_content_from_bytes_or_a_path(tmp_path, kind):
    path = tmp_path / "photo.jpg"
    path.write_bytes(encoded(kind))
    for given in (path, path.read_bytes()):
        with open_photo(given) as photo:
            assert (photo.format, photo.size) == (kind, (WIDTH, HEIGHT))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_an_uncompressed_tiff_gives_its_pixels_from_a_path(tmp_path, mode):
    image = Image.fromarray(gradient(WIDTH, HEIGHT)).convert(mode)
    image.save(tmp_path / "photo.tif")
    with open_photo(tmp_path / "photo.tif") as photo:
        assert photo.tobytes() == image.tobytes()


@pytest.mark.parametrize("data", [b"", b"II", b"BM and more text", b"RIFF0000WAVEfmt ", encoded("GIF")])
def test_other_content_is_not_an_image(data):
    with pytest.raises(FrameError, match="not a readable image"):
        decode_photo(data)


@pytest.mark.parametrize("kind", FORMATS)
def test_our_limit_is_exact_in_every_format(monkeypatch, kind):
    data = encoded(kind)
    monkeypatch.setattr(images, "MAX_PIXELS", PIXELS)
    assert close(decode_photo(data)[0], gradient())
    monkeypatch.setattr(images, "MAX_PIXELS", PIXELS - 1)
    with pytest.raises(FrameError, match="larger than the limit"), open_photo(data):
        pass


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FORMATS)
def test_a_photo_that_pillow_would_warn_of_is_decoded_silently(monkeypatch, kind):
    data = encoded(kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", PIXELS - 1)
    assert close(decode_photo(data)[0], gradient())


@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"}), ("HEIF", {}), ("BMP", {})],
)
def test_a_photo_that_pillow_would_refuse_is_decoded_unless_it_is_webp(monkeypatch, kind, options):
    data = encoded(kind, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    assert close(decode_photo(data)[0], gradient())


@pytest.mark.filterwarnings("error")
def test_the_limit_is_210_megapixels():
    def bmp_header(width, height):
        data = bytearray(encoded("BMP"))
        data[18:26] = struct.pack("<ii", width, height)
        return bytes(data)

    with open_photo(bmp_header(15_000, 14_000)) as photo:
        assert photo.size == (15_000, 14_000)
    with pytest.raises(FrameError, match="larger than the limit of 210 megapixels"):
        decode_photo(bmp_header(15_000, 14_001))


def test_a_refused_webp_is_told_the_limit_that_it_met():
    data = bytearray(encoded("WEBP", lossless=True))
    largest_side = 2**14
    data[21:25] = struct.pack("<I", (largest_side - 1) | (largest_side - 1) << 14)
    # Older releases of Pillow leave the check to us, and newer ones make it first.
    with pytest.raises(FrameError, match=r"larger than the limit of (210|178) megapixels"):
        decode_photo(bytes(data))


def test_threads_decode_the_same_pixels():
    files = [encoded(kind) for kind in FORMATS] * 8
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(decode_photo, files))
    for data, (pixels, _) in zip(files, results, strict=True):
        assert np.array_equal(pixels, decode_photo(data)[0])
