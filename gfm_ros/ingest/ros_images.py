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

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_UNNAMED = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "yuyv": "yuv422_yuy2", "uyvy": "yuv422"}


@dataclass(frozen=True, eq=False)
class RawImage:
    """The pixels of a sensor_msgs/Image, as they came."""

    data: Any
    """Any buffer of bytes."""
    encoding: str
    width: int
    height: int
    step: int
    big_endian: bool

    @property
    def nbytes(self) -> int:
        return len(self.data)

    @property
    def extent(self) -> tuple[int, int]:
        return self.width, self.height

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        encoding = _UNNAMED.get(self.encoding, self.encoding)
        try:
            bits, _, _, channels = to_cvtype(encoding)
            # NV12 and NV21 keep their chroma in half as many rows again. rosbags-image expects unpadded rows.
            rows = self.height * 3 // 2 if encoding.startswith("nv") else self.height
            used = self.width * channels * bits // 8
            step = max(self.step, used)
            if not 0 < rows * step <= len(self.data) or not used:
                raise FrameError(
                    f"{len(self.data)} bytes are too few for a {self.width}x{self.height} {encoding} image"
                )
            message: Any = SimpleNamespace(
                data=np.ascontiguousarray(
                    np.frombuffer(self.data, np.uint8, rows * step).reshape(rows, step)[:, :used]
                ),
                encoding=encoding,
                width=self.width,
                height=rows,
                is_bigendian=self.big_endian if bits > 8 else sys.byteorder == "big",
            )
            return np.asarray(image_to_cvimage(message, "bgr8")), (self.width, self.height)
        except (ImageError, cv2.error) as error:
            raise FrameError(f"the encoding '{self.encoding}' cannot be turned into colour") from error


def picture_of(message: Any) -> RawImage | EncodedPicture:
    """Wrap an Image or a CompressedImage without decoding it."""
    if hasattr(message, "format"):
        return EncodedPicture(message.data.tobytes())
    layout = message.encoding, message.width, message.height, message.step, bool(message.is_bigendian)
    return RawImage(message.data, *layout)
