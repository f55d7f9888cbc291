"""Read the QR tags in a frame."""

import cv2
import numpy as np
import zxingcpp

from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import scale_to

_TAG_SIDE = 2048


def read_tags(image: Pixels) -> tuple[str, ...]:
    green = scale_to(np.asarray(cv2.extractChannel(image, 1)), min(_TAG_SIDE, max(image.shape[:2])))
    codes = zxingcpp.read_barcodes(green, formats=zxingcpp.BarcodeFormat.QRCode, try_rotate=False, try_invert=False)
    return tuple(sorted({code.text.strip()[:200] for code in codes}))
