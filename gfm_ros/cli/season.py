"""`gfm survey`, `gfm status` and `gfm report`."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, echo

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress
from gfm_ros.core.errors import SourceError

if TYPE_CHECKING:
    from gfm_ros.maturity.overview import Overview


def survey(
    sources: options.Sources,
    store_path: options.StorePath,
    model: options.Model = None,
    crop: options.CropName = None,
    trees: options.Trees = None,
    trees_crs: options.TreesCrs = "",
    date: options.Day = None,
    redate: Annotated[bool, Option("--redate", help="Move such frames to --date if they are stored already.")] = False,
    timezone: options.Zone = None,
    bag_topic: options.BagTopic = "",
    rig: options.RigFile = None,
    size: options.Size = None,
    backend: options.Backend = "",
    device: options.Device = "cpu",
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Detect on this Ray cluster.")] = None,
) -> None:
    """Add a visit to the season. A subfolder, a QR tag or the camera's pose tells the tree."""
    from gfm_ros.api.survey import survey_frames, survey_observations
    from gfm_ros.core.times import end_of_day, parse_day, utc_now
    from gfm_ros.counting.recorder import Recorder
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.info import locate_model
    from gfm_ros.ingest.sources import Kind, kind_of, open_source
    from gfm_ros.io.config import load_rig
    from gfm_ros.io.detections_file import read_observations
    from gfm_ros.maturity.overview import Overview
    from gfm_ros.observe.cluster import RayCluster
    from gfm_ros.observe.pipeline import observe_all
    from gfm_ros.report.status import as_table
    from gfm_ros.store.store import Store, choose_crop
    from gfm_ros.trees.tree_lists import read_trees

    # Everything is opened and checked before the store is touched.
    files = [name for name in sources if kind_of(name) is Kind.DETECTIONS]
    pictures = [open_source(name, utc_now, rig=load_rig(rig, bag_topic)) for name in sources if name not in files]
    observations = [each for name in files for each in read_observations(Path(name).expanduser())]
    settings: dict[str, Any] = {"size": size, "backend": backend, "device": device}
    detector = Detector.load(model, throughput=True, **({"size": size} if ray else settings)) if pictures else None
    stages = {stage for each in observations for stage in each.detections.stages}
    profile = choose_crop(crop, store_path, detector.info.stages if detector else sorted(stages))
    if detector:
        profile.require_model(detector.info.stages)
    if simulated := bool(detector and detector.info.simulated):
        print_note("This model knows rendered cones only, so every result is marked as simulated.")
    day, listed = parse_day(date) if date else None, read_trees(trees, trees_crs) if trees else None
    observer = RayCluster(ray, locate_model(model), settings) if ray and detector else observe_all

    with closing(Store(store_path, crop=profile, timezone=timezone or "", trees=listed, simulated=simulated)) as store:
        recorder, skipped = Recorder(store, day=day, redate=redate), 0
        if observations:
            survey_observations(progress(observations, "Importing", len(observations)), recorder)
        for source in pictures:
            assert detector
            for item in survey_frames(progress(source.frames, "Surveying", source.total), detector, recorder, observer):
                print_note(item)
                skipped += 1

        print_note(f"Frames: {recorder.added} added, {recorder.repeated} already in the season, {skipped} unreadable.")
        for note, count in recorder.notes.items():
            print_note(f"{count} frames {note}.")
        if recorder.undated:
            raise SourceError(
                f"{recorder.undated} frames carry no capture time and were left out. Say which day they are from, "
                "with --date YYYY-MM-DD."
            )
        if not (now := recorder.latest):
            raise SourceError("There was no frame to add.")
        echo(as_table(Overview(store, now, until=end_of_day(now, store.zone))))


def status(store_path: options.StorePath, at: options.At = None, as_json: options.AsJson = False) -> None:
    """Show each tree's state and window."""
    from gfm_ros.report import status as shown

    with _today(store_path, at, "en") as today:
        echo(json.dumps(shown.as_json(today)) if as_json else shown.as_table(today))


def report(
    store_path: options.StorePath,
    out: Annotated[Path, Option(metavar="DIR", help="Gets report.html, .csv, .geojson and .kml.")],
    at: options.At = None,
    language: Annotated[str, Option("--language", "--lang", help="en or zh.")] = "en",
) -> None:
    """Write a page with today's list, a map and each tree's curve and photo, and the same as data."""
    from gfm_ros.report.page import write_report

    with _today(store_path, at, language) as today:
        print(write_report(today, out))


@contextmanager
def _today(path: Path, at: str | None, language: str) -> Iterator["Overview"]:
    import gc

    from gfm_ros.core.times import parse_time, utc_now
    from gfm_ros.io.translations import Translator
    from gfm_ros.maturity.overview import Overview
    from gfm_ros.store.store import Store

    gc.disable()  # A large orchard makes a million objects and no garbage.
    with closing(Store(path)) as store:
        until = parse_time(at, store.zone) if at else None
        yield Overview(store, until or utc_now(), Translator(language), until=until)
