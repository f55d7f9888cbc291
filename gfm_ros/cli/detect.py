"""`gfm detect`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress
from gfm_ros.core.errors import ConfigError, SourceError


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
    from dataclasses import replace

    from gfm_ros.core.frame import SkippedFrame
    from gfm_ros.core.times import utc_now
    from gfm_ros.detect.detector import Detector
    from gfm_ros.ingest.sources import DETECTIONS_SUFFIXES, open_source
    from gfm_ros.io.atomic import atomic_write
    from gfm_ros.io.config import load_rig
    from gfm_ros.io.detections_file import to_line
    from gfm_ros.observe.pipeline import observe_all
    from gfm_ros.trees.naming import TreeNamer

    if out and out.is_file() and out.stat().st_size and out.suffix.lower() not in DETECTIONS_SUFFIXES:
        raise ConfigError(f"{out} exists and is not a detections file, so it is not overwritten.")
    opened = [open_source(name, utc_now, rig=load_rig(rig, bag_topic)) for name in sources]
    detector = Detector.load(model, size=size, backend=backend, device=device, throughput=True)
    name_tree, written = TreeNamer(), 0
    stopped: BaseException | None = None
    with ExitStack() as stack:
        file = (
            stack.enter_context(stack.enter_context(atomic_write(out)).open("w", encoding="utf-8"))
            if out
            else sys.stdout
        )
        try:
            for source in opened:
                for item in observe_all(progress(source.frames, "Detecting", source.total), detector, pictures=False):
                    if isinstance(item, SkippedFrame):
                        print_note(item)
                        continue
                    tree = name_tree(item.capture)
                    capture = replace(item.capture, tree=tree if isinstance(tree, str) else None)
                    print(to_line(replace(item, capture=capture)), file=file)
                    written += 1
        except (KeyboardInterrupt, SourceError) as error:
            # A camera ends no other way, so what it gave is kept; but part of a run never replaces an earlier whole.
            if not written or (out and out.exists()):
                raise
            stopped = error
        if not written:
            raise SourceError("None of the frames could be read.")
    if stopped:
        raise stopped
