"""Change other libraries' process-wide settings only for as long as training needs them.

Training may run inside a user's own program, which should find those libraries as it left them.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import torch
from PIL import Image
from torch import _tensor_str  # The only way to read torch's print options.


@contextmanager
def undo_ultralytics_settings() -> Iterator[None]:
    """Put back what importing ultralytics changes in NumPy, torch, OpenCV and Pillow.

    Its replacement for `Image.open` would answer a damaged photo by trying to install a HEIF reader.
    """
    open_image = Image.open
    save_tensors = torch.save
    opencv_threads = cv2.getNumThreads()
    try:
        with np.printoptions(), _tensor_str.printoptions():
            yield
    finally:
        Image.open = open_image
        torch.save = save_tensors
        cv2.setNumThreads(opencv_threads)


@contextmanager
def single_threaded_opencv() -> Iterator[None]:
    """Stop OpenCV's threads, which would compete with torch's and do not survive a fork."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Treat denormal floats as zero in this thread, because many CPUs are very slow to compute with them."""
    # torch cannot say whether this is on, but half of the smallest normal float is a denormal.
    was_on = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_on)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random generators. The CPU's gets its state back afterwards; a GPU's does not."""
    state = torch.get_rng_state()
    torch.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(state)
