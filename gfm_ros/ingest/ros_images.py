"""Pictures from sensor_msgs images, whether rclpy or rosbags made the message."""

import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image import ImageError
from rosbags.image.image import image_to_cvimage, to_cvtype

from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.ingest.pictures import EncodedPicture

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"

_ENCODING_ALIASES = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "yuyv": "yuv422_yuy2", "uyvy": "yuv422"}
"""Encodings that rosbags-image converts only under another name. Unnamed channels are taken in OpenCV's order."""


@dataclass(frozen=True, eq=False)
class RawImage:
    """A `Picture` that holds the fields of a sensor_msgs/Image, unconverted."""

    data: Any
    """Any buffer of bytes."""
    encoding: str
    width: int
    height: int
    step: int
    """The bytes in a row, including any padding."""
    big_endian: bool

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return len(self.data)

    @property
    def extent(self) -> tuple[int, int]:
        """The (width, height)."""
        return self.width, self.height

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        """Return BGR pixels at full size, and the extent.

        Raises:
            FrameError: The data is too short, or its encoding cannot be converted.
        """
        try:
            pixels = image_to_cvimage(self._unpadded_message(), "bgr8")
        except (ImageError, cv2.error) as error:
            raise FrameError(f"the encoding '{self.encoding}' cannot be turned into colour") from error
        return np.asarray(pixels), self.extent

    def _unpadded_message(self) -> Any:
        """Return an image message whose rows have no padding, as rosbags-image expects."""
        encoding = _ENCODING_ALIASES.get(self.encoding, self.encoding)
        bit_depth, _, _, channels = to_cvtype(encoding)
        row_count = self.height
        if encoding.startswith("nv"):  # NV12 and NV21 store their chroma in extra rows, half as many as the image has.
            row_count = self.height * 3 // 2
        row_bytes = self.width * channels * bit_depth // 8
        step = max(self.step, row_bytes)
        if row_bytes == 0 or not 0 < row_count * step <= len(self.data):
            raise FrameError(f"{len(self.data)} bytes are too few for a {self.width}x{self.height} {encoding} image")
        rows = np.frombuffer(self.data, np.uint8, row_count * step).reshape(row_count, step)
        return SimpleNamespace(
            data=np.ascontiguousarray(rows[:, :row_bytes]),
            encoding=encoding,
            width=self.width,
            height=row_count,
            # Single bytes have no order. Naming this machine's own keeps them from being swapped.
            is_bigendian=self.big_endian if bit_depth > 8 else sys.byteorder == "big",
        )


def picture_of(message: Any) -> RawImage | EncodedPicture:
    """Wrap an Image or a CompressedImage without decoding it."""
    if hasattr(message, "format"):  # Only a CompressedImage has this field.
        return EncodedPicture(message.data.tobytes())
    return RawImage(
        message.data, message.encoding, message.width, message.height, message.step, bool(message.is_bigendian)
    )
