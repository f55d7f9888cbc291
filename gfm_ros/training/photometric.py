"""Photometric augmentation: random changes of colour, sharpness and noise, which leave every object where it is."""

import cv2
import numpy as np
from numpy.random import Generator

from gfm_ros.core.frame import Pixels
from gfm_ros.training.recipe import Augmentation

_BLUR_SIGMA_PX = (0.5, 1.5)
"""The range of the Gaussian blur. More prepares the model for worse photos, but may hide the smallest objects."""
_MAX_NOISE_SHARE = 0.02
"""The largest share of pixels that salt-and-pepper noise replaces. It is low, so that small objects stay visible."""
_DEGREES_PER_HUE_LEVEL = 2
"""OpenCV halves the hue, to fit it in a byte."""
_HUE_LEVELS = 360 // _DEGREES_PER_HUE_LEVEL


def distort(image: Pixels, settings: Augmentation, rng: Generator) -> Pixels:
    """Return a copy of the image with its colours changed, and perhaps with blur and noise."""
    distorted = _jitter_colour(image, settings, rng)
    if rng.random() < settings.blur:
        distorted = np.asarray(cv2.GaussianBlur(distorted, (0, 0), rng.uniform(*_BLUR_SIGMA_PX)))
    if settings.salt_and_pepper and rng.random() < settings.salt_and_pepper:
        noisy = rng.random(distorted.shape[:2]) < rng.uniform(0, _MAX_NOISE_SHARE)
        distorted[noisy] = rng.choice([0, 255], (noisy.sum(), 1))
    return distorted


def _jitter_colour(image: Pixels, settings: Augmentation, rng: Generator) -> Pixels:
    """Shift the hue, and scale the saturation and the brightness, through one look-up table."""
    limits = [settings.hue, settings.saturation, settings.brightness]
    hue_shift, saturation_change, brightness_change = rng.uniform(-1, 1, 3) * limits
    levels = np.arange(256)
    hue = np.round(levels + hue_shift / _DEGREES_PER_HUE_LEVEL) % _HUE_LEVELS
    saturation = levels * (1 + saturation_change)
    brightness = levels * (1 + brightness_change)
    table = np.dstack([hue, saturation, brightness]).clip(0, 255).astype(np.uint8)
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    return np.asarray(cv2.cvtColor(cv2.LUT(hsv, table), cv2.COLOR_HSV2BGR))
