"""`gfm survey` and `gfm status`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import progress, show, tell
from gfm_ros.errors import SourceError


def survey(
    sources: options.Sources,
    store_path: options.StorePath,
    model: options.Model = None,
    crop: options.CropName = None,
    trees: options.Trees = None,
    date: options.Day = None,
    redate: Annotated[bool, Option("--redate", help="Move such frames to --date if they are stored already.")] = False,
    timezone: options.Zone = None,
    bag_topic: options.BagTopic = "",
) -> None:
    """Add a visit to the season. A photo's subfolder names its tree; a detections file needs no model."""
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.jsonl import read_observations
    from gfm_ros.ingest.sources import Kind, kind_of, open_source
    from gfm_ros.orchard.recorder import Recorder
    from gfm_ros.orchard.store import Store, choose_crop
    from gfm_ros.orchard.survey import survey_frames, survey_observations
    from gfm_ros.orchard.trees import read_trees
    from gfm_ros.report.status import as_table
    from gfm_ros.times import end_of_day, parse_day, utc_now
    from gfm_ros.window.assess import assess_orchard

    # Everything is opened and checked before the store is touched.
    files = [name for name in sources if kind_of(name) is Kind.DETECTIONS]
    pictures = [open_source(name, utc_now, bag_topic=bag_topic) for name in sources if name not in files]
    observations = [each for name in files for each in read_observations(Path(name).expanduser())]
    detector = Detector.load(model) if pictures else None
    stages = {stage for each in observations for stage in each.detections.stages}
    profile = choose_crop(crop, store_path, detector.info.stages if detector else sorted(stages))
    if detector:
        profile.require_model(detector.info.stages)
    if simulated := bool(detector and detector.info.simulated):
        tell("This model knows rendered cones only, so every result is marked as simulated.")
    day, listed = parse_day(date) if date else None, read_trees(trees) if trees else None

    with closing(Store(store_path, crop=profile, timezone=timezone or "", trees=listed, simulated=simulated)) as store:
        recorder, skipped = Recorder(store, day=day, redate=redate), 0
        if observations:
            survey_observations(progress(observations, "Importing", len(observations)), recorder)
        for source in pictures:
            assert detector
            for item in survey_frames(progress(source.frames, "Surveying", source.total), detector, recorder):
                tell(item)
                skipped += 1

        tell(f"Frames: {recorder.added} added, {recorder.repeated} already in the season, {skipped} unreadable.")
        for note, count in recorder.notes.items():
            tell(f"{count} frames {note}.")
        if recorder.undated:
            raise SourceError(
                f"{recorder.undated} frames carry no capture time and were left out. Say which day they are from, "
                "with --date YYYY-MM-DD."
            )
        if not (now := recorder.latest):
            raise SourceError("There was no frame to add.")
        show(as_table(assess_orchard(store, now, until=end_of_day(now, store.zone)), store, now))


def status(
    store_path: options.StorePath,
    at: Annotated[
        str | None, Option(metavar="TIME", help="Judge as of this ISO time, or the end of this day. Default: now.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show each tree's state and window."""
    from gfm_ros.orchard.store import Store
    from gfm_ros.report import status as report
    from gfm_ros.times import parse_time, utc_now
    from gfm_ros.window.assess import assess_orchard

    with closing(Store(store_path)) as store:
        until = parse_time(at, store.zone) if at else None
        now = until or utc_now()
        trees = assess_orchard(store, now, until=until)
        if as_json:
            print(json.dumps(report.as_json(trees, store, now)))
        else:
            show(report.as_table(trees, store, now))
