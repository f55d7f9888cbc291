"""`gfm survey`, `gfm status` and `gfm report`."""

import gc
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress


def survey(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Photos, folders, videos, bags, detections files or tables of hand counts."),
    ],
    store_path: options.StorePath,
    model: options.Model = None,
    crop: options.CropName = None,
    trees: options.Trees = None,
    trees_crs: options.TreesCrs = "",
    date: options.Day = None,
    redate: Annotated[
        bool, Option("--redate", help="Move to --date such frames if stored already, and any dated far from the rest.")
    ] = False,
    timezone: options.Zone = None,
    bag_topic: options.BagTopic = "",
    rig: options.RigFile = None,
    size: options.Size = None,
    backend: options.Backend = "",
    device: options.Device = "cpu",
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Detect on this Ray cluster.")] = None,
) -> None:
    """Add a visit to the season. A subfolder, a QR tag or the camera's pose tells the tree."""
    from gfm_ros import Detector, RayCluster, Season
    from gfm_ros.api.survey import SurveySources
    from gfm_ros.core.times import end_of_day, parse_day
    from gfm_ros.report.terminal import as_table

    # Everything is opened and checked before the store is touched.
    opened = SurveySources(sources, rig=rig, bag_topic=bag_topic)
    detector = None
    if opened.pictures and ray:
        detector = Detector.load(model, size=size)  # The back end and the device are the workers'.
    elif opened.pictures:
        detector = Detector.load(model, size=size, backend=backend, device=device, throughput=True)
    profile = opened.choose_crop(crop, store_path, detector)
    simulated = detector is not None and detector.info.simulated
    if simulated:
        print_note("This model knows rendered cones only, so every result is marked as simulated.")
    day = parse_day(date) if date else None
    cluster = RayCluster(ray, backend=backend, device=device) if ray and detector else None

    with Season(
        store_path, crop=profile, timezone=timezone, trees=trees, trees_crs=trees_crs, simulated=simulated
    ) as season:
        result = season.survey(opened, detector, date=day, redate=redate, cluster=cluster, progress=progress)
        echo(as_table(season.overview(result.latest, until=end_of_day(result.latest, season.timezone))))


def status(store_path: options.StorePath, at: options.At = None, as_json: options.AsJson = False) -> None:
    """Show each tree's state and window."""
    from gfm_ros import Season
    from gfm_ros.report.terminal import as_table

    _stop_collecting_garbage()
    with Season(store_path) as season:
        echo(json.dumps(season.summary(at)) if as_json else as_table(season.overview(at)))


def report(
    store_path: options.StorePath,
    out: Annotated[
        Path, Option(metavar="DIR", help="Gets report.html, .csv, .geojson and .kml, visits.csv and objects.csv.")
    ],
    at: options.At = None,
    language: Annotated[str, Option("--language", "--lang", help="en or zh.")] = "en",
) -> None:
    """Write a page with today's list, a map and each tree's curve and photo, and the same as data."""
    from gfm_ros import Season

    _stop_collecting_garbage()
    with Season(store_path) as season:
        print(season.report(out, at=at, language=language))


def _stop_collecting_garbage() -> None:
    """A large orchard makes a million objects and no cycles, and the process is about to end."""
    gc.disable()
