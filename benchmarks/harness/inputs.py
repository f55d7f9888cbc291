"""Make the images and videos that the benchmarks work on."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from gfm_ros import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.simulate.scene import HEIGHT, WIDTH, render
from simulation.pans import pan

VIEW_WIDTH_PX = WIDTH
"""The width of a rendered view. Photos are scaled to the same size, so that either can be used."""
VIEW_HEIGHT_PX = HEIGHT
_RIPENESS = (0.6, 0.2)
"""The shares of cones that are at least mature, and that are overripe. With these, all three stages appear."""
_VIDEO_RATE_HZ = 30
_VIDEO_START = "2027-04-08T01:00:00Z"
"""A survey needs to know when a video was taken. Any time would do."""


def render_view(seed: int | Sequence[int]) -> tuple[Pixels, Detections]:
    """Return a (480, 640, 3) view of a simulated bough, and the cones that are truly in it."""
    return render(np.random.default_rng(seed), _RIPENESS)


def render_views(count: int) -> list[Pixels]:
    """Return different (480, 640, 3) views, which are the same in every run."""
    return [render_view(seed)[0] for seed in range(count)]


def render_pan(views: int, step_px: float) -> Iterable[Pixels]:
    """Return the (480, 640, 3) frames of a pan across rendered views that lie side by side."""
    strip = np.hstack(render_views(views))
    frames = pan(strip, VIEW_WIDTH_PX, tree="T1", step=step_px)
    return (frame.picture.decode()[0] for frame in frames)


def mosaic(views: Sequence[Pixels], width: int, height: int) -> Pixels:
    """Fill a (height, width, 3) image with (480, 640, 3) views, repeating them as needed."""
    columns = math.ceil(width / VIEW_WIDTH_PX)
    rows = math.ceil(height / VIEW_HEIGHT_PX)
    repeated_views = cycle(views)
    strips = [np.hstack(list(islice(repeated_views, columns))) for _ in range(rows)]
    return np.vstack(strips)[:height, :width].copy()


def write_video(path: Path, images: Iterable[Pixels], width: int, height: int) -> None:
    """Write (height, width, 3) images as an H.264 video."""
    with av.open(str(path), "w") as video:
        video.metadata["creation_time"] = _VIDEO_START
        stream = video.add_stream(
            "h264", rate=_VIDEO_RATE_HZ, width=width, height=height, options={"preset": "ultrafast"}
        )
        for image in images:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())  # Flushes the encoder.
