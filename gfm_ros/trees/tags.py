"""Read the QR tags in a frame."""

import cv2
import numpy as np
import zxingcpp

from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import scale_to

_MAX_SIDE_PX = 2048
"""A larger frame is reduced to this before it is searched. More would find smaller tags, and take longer."""
_MAX_TAG_CHARS = 200
"""Longer text is cut off. No tree id is so long, and a stray QR code can hold thousands of characters."""


def read_tags(image: Pixels) -> tuple[str, ...]:
    """Return the distinct texts of the QR codes in a BGR image, sorted."""
    green = np.asarray(cv2.extractChannel(image, 1), np.uint8)  # It stands in for grey, and needs no arithmetic.
    green = scale_to(green, min(_MAX_SIDE_PX, max(image.shape[:2])))
    codes = zxingcpp.read_barcodes(green, formats=zxingcpp.BarcodeFormat.QRCode, try_rotate=False, try_invert=False)
    return tuple(sorted({code.text.strip()[:_MAX_TAG_CHARS] for code in codes}))
