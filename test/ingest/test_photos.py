import csv
import struct
import zlib
from datetime import datetime, timedelta, timezone
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, TiffTags
from PIL.ExifTags import GPS, IFD, Base

from gfm_ros.core.capture import Capture, Position
from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import SkippedFrame
from gfm_ros.ingest.photos import read_photo
from gfm_ros.io.images import decode_photo, encode_jpeg, scale_to
from support import close, gradient, shared

ORIGIN = Capture(id="", source="a.jpg")


def saved(image, kind, **options):
    file = BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def capture_with(tmp_path, details=(), gps=()):
    exif = Image.Exif()
    exif[Base.DateTime] = "2030:01:01 00:00:00"
    exif[IFD.Exif], exif[IFD.GPSInfo] = dict(details), dict(gps)
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(gradient(), exif))
    return read_photo(tmp_path / "a.jpg", ORIGIN).capture


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF", "WEBP"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_every_format_comes_out_upright(kind, orientation, turns):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    stored = Image.fromarray(np.rot90(gradient()[..., ::-1], turns))
    pixels, size = decode_photo(saved(stored, kind, exif=exif.tobytes()))
    assert size == (64, 48)
    assert close(pixels, gradient())


@pytest.mark.parametrize("kind", ["JPEG", "WEBP"])
def test_a_tag_of_the_wrong_type_does_not_stop_a_photo_from_being_turned(kind):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    exif[Base.Software] = "camera"
    # The text stays, under the number of a tag that should hold a fraction.
    damaged = exif.tobytes().replace(struct.pack(">H", Base.Software), struct.pack(">H", Base.XResolution))
    stored = Image.fromarray(np.rot90(gradient()[..., ::-1]))
    pixels, _ = decode_photo(saved(stored, kind, exif=damaged))
    assert close(pixels, gradient())


def test_a_tiff_whose_offsets_are_text_is_damaged():
    data = saved(Image.fromarray(gradient()), "TIFF")
    as_integer = struct.pack("<HH", Base.StripOffsets, TiffTags.LONG)
    as_text = struct.pack("<HH", Base.StripOffsets, TiffTags.ASCII)
    with pytest.raises(FrameError, match="damaged image"):
        decode_photo(data.replace(as_integer, as_text))


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("P", "PNG"), ("CMYK", "JPEG")])
def test_other_colour_modes_give_the_same_pixels(mode, kind):
    image = Image.fromarray(gradient()[..., ::-1])
    assert close(decode_photo(saved(image.quantize() if mode == "P" else image.convert(mode), kind))[0], gradient())


def test_sixteen_bit_grey_is_scaled_not_clipped():
    pixels, _ = decode_photo(saved(Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)), "PNG"))
    assert (pixels == 100).all()


def test_a_large_jpeg_is_decoded_reduced_but_keeps_its_size():
    pixels, size = decode_photo(encode_jpeg(gradient(2000, 1500)), 416)
    assert (size, pixels.shape) == ((2000, 1500), (375, 500, 3))


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(saved(Image.new("RGB", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match="210 megapixels"):
        decode_photo(bytes(data))


@given(st.floats(0, 0.95))
def test_a_truncated_photo_is_an_error_not_half_a_picture(share):
    data = encode_jpeg(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    with pytest.raises(FrameError):
        decode_photo(data[: int(share * len(data))])


@given(st.integers(1, 1500), st.integers(1, 1500), st.integers(32, 700))
def test_scaling_keeps_the_shape(width, height, size):
    rows, columns, _ = scale_to(np.zeros((height, width, 3), np.uint8), size).shape
    assert max(rows, columns) == size
    assert abs(min(rows, columns) - size * min(width, height) / max(width, height)) <= 1


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({}, None),
        ({Base.DateTimeOriginal: "2027:04:08 09:12:00"}, datetime(2027, 4, 8, 9, 12)),
        (
            {Base.DateTimeOriginal: "2027:04:08 09:12:00", Base.OffsetTimeOriginal: "   :  "},
            datetime(2027, 4, 8, 9, 12),
        ),
        (
            {Base.DateTimeOriginal: "2027:04:08 09:12:00", Base.OffsetTimeOriginal: "+08:00"},
            datetime(2027, 4, 8, 9, 12, tzinfo=timezone(timedelta(hours=8))),
        ),
        ({Base.DateTimeOriginal: "0000:00:00 00:00:00"}, None),
        ({Base.DateTimeOriginal: "1980:01:01 00:03:00"}, None),
    ],
)
def test_the_time_is_the_capture_time_or_none(tmp_path, details, expected):
    assert capture_with(tmp_path, details).time == expected


@pytest.mark.parametrize(
    ("degrees", "expected"), [((30.0, 15.0, 0.0), Position(-30.25, -30.25)), ((0.0, 0.0, 0.0), None)]
)
def test_positions_have_signs_and_zero_is_no_fix(tmp_path, degrees, expected):
    gps = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: degrees, GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: degrees}
    position = capture_with(tmp_path, gps=gps).position
    assert position == expected


def test_what_is_no_photo_is_skipped_with_a_reason(tmp_path):
    (tmp_path / "a.jpg").write_text("hello")
    assert read_photo(tmp_path / "a.jpg", ORIGIN) == SkippedFrame("a.jpg", "not a readable image")


def test_real_drone_photos():
    with shared("samples/drone_photos/expected.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            frame = read_photo(shared(f"samples/drone_photos/{row['file']}"), ORIGIN)
            position = frame.capture.position
            assert (position.lat, position.lon) == pytest.approx((float(row["exif_lat"]), float(row["exif_lon"])))
            assert f"{frame.capture.time:%Y:%m:%d %H:%M:%S}" == row["time"]
            assert frame.picture.decode(400)[1] == (4000, 2250)


@pytest.mark.parametrize("name", ["landscape_6.jpg", "landscape_8.jpg"])
def test_real_rotated_photos(name):
    pixels, size = decode_photo(shared(f"samples/rotated_photos/{name}").read_bytes())
    assert size == pixels.shape[1::-1] == (600, 450)
