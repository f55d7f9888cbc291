"""Spread detection over a Ray cluster. Frames and the model travel with the work, so workers need no shared disk."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gfm_ros import __version__
from gfm_ros.core.errors import FrameError, ServiceError, SetupError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.detect.detector import Detector
from gfm_ros.ingest.pictures import DecodedPicture, EncodedPicture
from gfm_ros.observe.pipeline import observe

BATCH_FRAMES, BATCH_BYTES, MAX_BATCHES = 16, 16 * 2**20, 64
_RETRIES = 5
_loaded: dict[str, Detector] = {}


class RayCluster:
    """Stands in for `observe_all`. Ray runs a batch again if its worker dies."""

    def __init__(self, address: str, model: Path, options: dict[str, Any]) -> None:
        """`options` are those of `Detector.load`."""
        if not find_spec("ray"):
            raise SetupError("--ray needs the 'ray' extra. In the repository, run: pip install '.[ray]'")
        if address in {"", "local"}:
            raise ServiceError("Start the cluster with 'ray start', and give its address. One machine needs no Ray.")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        try:
            ray.init(address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError, RuntimeError, OSError) as error:
            raise ServiceError(f"The Ray cluster at {address} cannot be reached: {error}") from error
        self._ray, self._model, self._options = ray, ray.put(model.read_bytes()), options
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_observe_batch)

    def __call__(
        self, frames: Iterable[Frame | SkippedFrame], detector: Detector
    ) -> Iterator[Observation | SkippedFrame]:
        pending: deque[Any] = deque()
        failure, most = None, min(MAX_BATCHES, 2 * int(self._ray.cluster_resources().get("CPU", 1)))
        try:
            for batch in _batches(frames, detector):
                pending.append(self._task.remote(batch, self._model, detector.signature, self._options, __version__))
                if len(pending) > most:
                    yield from self._results(pending.popleft())
        except SourceError as error:
            failure = error
        for each in pending:
            yield from self._results(each)
        if failure:
            raise failure

    def _results(self, reference: Any) -> list[Observation | SkippedFrame]:
        try:
            return list(self._ray.get(reference))
        except self._ray.exceptions.RayError as error:
            cause = str(getattr(error, "cause", error)).strip()
            raise ServiceError(f"The Ray cluster failed: {cause} What was done is stored; run this again.") from error


def _batches(frames: Iterable[Frame | SkippedFrame], detector: Detector) -> Iterator[list[Frame | SkippedFrame]]:
    batch: list[Frame | SkippedFrame] = []
    held = 0
    try:
        for frame in frames:
            if isinstance(frame, Frame) and not isinstance(frame.picture, EncodedPicture):
                # A decoder's frame cannot travel, and pixels travel best at the size that is needed.
                with suppress(FrameError):
                    frame = replace(frame, picture=DecodedPicture(*frame.picture.decode(detector.side_for)))
            batch.append(frame)
            held += frame.picture.nbytes if isinstance(frame, Frame) else 0
            if len(batch) >= BATCH_FRAMES or held >= BATCH_BYTES:
                yield batch
                batch, held = [], 0
    except SourceError:
        yield batch
        raise
    yield batch


def _observe_batch(
    frames: list[Frame | SkippedFrame], model: bytes, signature: str, options: dict[str, Any], version: str
) -> list[Observation | SkippedFrame]:
    if version != __version__:
        raise SetupError(f"a worker has gfm_ros {__version__}, and this is {version}.")
    if signature not in _loaded:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "model.onnx")).write_bytes(model)
            _loaded[signature] = Detector.load(path, throughput=True, **options)
    return [observe(frame, _loaded[signature]) for frame in frames]
