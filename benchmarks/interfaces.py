"""Time the main commands and the Python API, start-up included, on a small input and on a large one."""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from gfm_ros.simulate.labelled import write_dataset
from gfm_ros.simulate.recordings import write_bag, write_photos
from gfm_ros.simulate.season import SimulatedSeason
from harness.inputs import VIEW_HEIGHT_PX, VIEW_WIDTH_PX, render_pan, write_video
from harness.processes import GFM, Command, isolate_ros, measure
from harness.season_files import LAST_DAY, write_season
from harness.tables import print_row


class InputSize(NamedTuple):
    """A column of the table. Commands that read pictures get `frames`, and the others a season of `trees`."""

    frames: int
    trees: int


_SIZES = (InputSize(frames=10, trees=20), InputSize(frames=500, trees=10_000))
"""The first shows the cost of starting, and the second that of the work."""
_MODEL = ("--model", "torreya-sim")

_VISITS = 2
"""With `_VIEWS_PER_VISIT`, it makes ten frames a tree, so that the smallest input is one tree."""
_VIEWS_PER_VISIT = 5
_SEASON_SEED = 5
_FRAMES_PER_LABELLED_PHOTO = 5
"""A grower is assumed to label far fewer photos than are surveyed."""
_MIN_LABELLED_PHOTOS = 10
"""Enough that some are left for val."""
_LABELLED_SEED = 1
_SUGGESTED_PHOTOS = 20
_VIDEO_VIEWS = 4
"""The width of the scene that the video pans across. More frames make the pan slower, not longer."""
_QUICK_COMMAND_RUNS = 5
"""A short time varies much from run to run, so the median of several is given."""


def _write_pictures(folder: Path, frames: int) -> None:
    """Write about that many frames as each of `photos`, `bag` and `video.mp4`, and a fifth as many as `labelled`."""
    trees = frames // (_VISITS * _VIEWS_PER_VISIT)
    season = SimulatedSeason(seed=_SEASON_SEED, size=trees, visits=_VISITS, views=_VIEWS_PER_VISIT)
    labelled_photos = max(_MIN_LABELLED_PHOTOS, frames // _FRAMES_PER_LABELLED_PHOTO)
    # These are generators, which write as they are read.
    list(write_photos(season, folder / "photos"))
    list(write_bag(season, folder / "bag"))
    list(write_dataset(folder / "labelled", photos=labelled_photos, seed=_LABELLED_SEED))

    pan_length_px = (_VIDEO_VIEWS - 1) * VIEW_WIDTH_PX
    images = render_pan(_VIDEO_VIEWS, step_px=pan_length_px / frames)
    write_video(folder / "video.mp4", images, VIEW_WIDTH_PX, VIEW_HEIGHT_PX)


def _picture_commands(folder: Path) -> dict[str, Command]:
    """Return the arguments of `gfm` for each row that reads pictures. Later rows use what earlier ones write."""
    photos = folder / "photos"
    bag = folder / "bag"
    survey_photos = ["survey", photos, *_MODEL, "--store", folder / "photos.db"]
    return {
        "detect, photos": ["detect", photos, *_MODEL],
        "survey, photos": survey_photos,
        "survey, the same again": survey_photos,
        "survey, a video": ["survey", folder / "video.mp4", *_MODEL, "--store", folder / "video.db"],
        "survey, a bag": ["survey", bag, *_MODEL, "--store", folder / "bag.db"],
        "live --once, that bag": ["live", "--once", "--source", bag, *_MODEL],
        "doctor, photos": ["doctor", photos, *_MODEL],
        "dataset --suggest": ["dataset", photos, *_MODEL, "--suggest", _SUGGESTED_PHOTOS, "--out", folder / "next"],
        "dataset, a fifth as many": ["dataset", folder / "labelled", "--out", folder / "dataset"],
        "evaluate, its val": ["evaluate", "--data", folder / "dataset", *_MODEL],
    }


def _season_commands(folder: Path) -> dict[str, Command]:
    """Return the arguments of `gfm` for each row that works on a season. The first makes the store."""
    store = ["--store", folder / "season.db"]
    at = ["--at", LAST_DAY]
    return {
        "survey, detections": ["survey", folder / "detections.jsonl", "--trees", folder / "trees.csv", *store],
        "status": ["status", *store, *at],
        "status --json": ["status", "--json", *store, *at],
        "calibrate": ["calibrate", folder / "counts.csv", *store],
        "weather": ["weather", folder / "weather.csv", *store, *at],
        "report": ["report", "--out", folder / "report", *store, *at],
        "notify": ["notify", *store, *at],
        "correct": ["correct", "--tree", "T1", "--state", "open", *store],
    }


def _python_scripts(folder: Path) -> dict[str, str]:
    """Return a script for each row of the Python API. They read the season that the commands have made."""
    detector = f"gfm_ros.Detector.load({_MODEL[1]!r})"
    new_season = f"gfm_ros.Season({str(folder / 'python.db')!r}, crop='torreya')"
    season = f"gfm_ros.Season({str(folder / 'season.db')!r})"
    return {
        "Python: survey, photos": f"{new_season}.survey({str(folder / 'photos')!r}, {detector})",
        "Python: status": f"{season}.status('{LAST_DAY}')",
        "Python: visits": f"{season}.visits()",
        "Python: objects": f"{season}.objects()",
    }


def _time_gfm(name: str, arguments: Command) -> float:
    """Return the seconds that one run of `gfm` takes."""
    is_doctor = arguments[0] == "doctor"  # It fails when it finds a fault, and has then still done its work.
    return measure(f"gfm {name}", [*GFM, *arguments], may_fail=is_doctor).seconds


def _time_commands_without_a_size(folder: Path) -> dict[str, float]:
    """Return the seconds for each row that has only one figure."""
    photo = next((folder / "photos").rglob("*.jpg"))
    quick_commands: dict[str, Command] = {"--help": ["--help"], "detect, one photo": ["detect", photo, *_MODEL]}
    seconds = {}
    for name, arguments in quick_commands.items():
        seconds[name] = float(np.median([_time_gfm(name, arguments) for _ in range(_QUICK_COMMAND_RUNS)]))
    seconds["demo"] = _time_gfm("demo", ["demo", "--out", folder / "demo"])
    return seconds


def main() -> None:
    isolate_ros()
    rows: dict[str, list[float]] = defaultdict(list)
    with TemporaryDirectory() as scratch:
        for size in _SIZES:
            folder = Path(scratch, str(size.frames))
            folder.mkdir()
            _write_pictures(folder, size.frames)
            write_season(folder, size.trees)
            commands = _picture_commands(folder) | _season_commands(folder)
            for name, arguments in commands.items():
                rows[name].append(_time_gfm(name, arguments))
                print(name, rows[name], file=sys.stderr)
            for name, script in _python_scripts(folder).items():
                rows[name].append(measure(name, [sys.executable, "-c", f"import gfm_ros; {script}"]).seconds)
        for name, seconds in _time_commands_without_a_size(folder).items():
            rows[name].append(seconds)

    print_row("gfm", *(f"{size.frames} frames or {size.trees:,} trees" for size in _SIZES))
    for name, times in rows.items():
        print_row(name, *(f"{seconds:.2f}" for seconds in times))


if __name__ == "__main__":
    main()
