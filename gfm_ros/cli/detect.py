"""`gfm detect`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import progress


def detect(
    sources: options.Sources,
    model: options.Model = None,
    size: options.Size = None,
    out: Annotated[Path | None, Option(metavar="FILE.jsonl", help="Write here instead of to stdout.")] = None,
    bag_topic: options.BagTopic = "",
    rig: options.RigFile = None,
    backend: options.Backend = "",
    device: options.Device = "cpu",
) -> None:
    """Detect objects and their stages: one JSON line a frame."""
    from gfm_ros import Detector
    from gfm_ros.api.detect import detect_in, save_detections, write_detections
    from gfm_ros.core.times import utc_now
    from gfm_ros.ingest.sources import open_source
    from gfm_ros.io.config import load_rig

    camera = load_rig(rig, bag_topic)
    opened = [open_source(name, utc_now, rig=camera) for name in sources]
    detector = Detector.load(model, size=size, backend=backend, device=device, throughput=True)
    observations = detect_in(opened, detector, progress)
    if out:
        save_detections(observations, out)
    else:
        write_detections(observations, sys.stdout)
