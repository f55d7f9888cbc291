"""`gfm demo` and `gfm simulate`."""

from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from gfm_ros.cli import options
from gfm_ros.cli.console import new_folder, print_note, progress

app = Typer(help="Write the simulated orchard as a data set, a photo folder or a bag.", no_args_is_help=True)

_Folder = Annotated[Path, Argument(help="A folder that does not exist yet.")]
_Trees = Annotated[int | None, Option(min=1, max=10_000, help="How many trees.")]
_Visits = Annotated[int | None, Option(min=1, max=100, help="How many visits, two days apart.")]
_Views = Annotated[int | None, Option(min=1, max=100, help="Frames of each tree at each visit.")]


def demo(
    out: Annotated[
        Path | None, Option(help="A new folder for the report and the store. Default: a temporary one.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Play a simulated season from start to finish, without ROS."""
    from tempfile import mkdtemp

    from gfm_ros.alerts.alerts import Announcer
    from gfm_ros.core.observation import Observation
    from gfm_ros.counting.recorder import Recorder
    from gfm_ros.detect.detector import Detector
    from gfm_ros.io.config import load_crop
    from gfm_ros.io.images import encode_jpeg
    from gfm_ros.maturity.monitor import Monitor
    from gfm_ros.maturity.overview import Overview
    from gfm_ros.observe.pipeline import observe
    from gfm_ros.report.annotate import annotate
    from gfm_ros.report.page import write_report
    from gfm_ros.report.status import as_table
    from gfm_ros.simulate.season import CROP, MODEL, TIMEZONE, SimulatedSeason
    from gfm_ros.store.store import Store

    season, detector, variety = SimulatedSeason(seed=seed), Detector.load(MODEL), -1
    with ExitStack() as stack:
        folder = new_folder(out) if out else Path(mkdtemp(prefix="gfm-demo-"))
        store = Store(folder / "season.db", crop=load_crop(CROP), timezone=TIMEZONE, trees=season.tree_list())
        stack.enter_context(closing(store))
        recorder = Recorder(store)
        monitor, announcer = Monitor(recorder), Announcer(store)
        for number, view in enumerate(progress(season, "Simulated season", len(season)), 1):
            observation = observe(view.frame, detector)
            assert isinstance(observation, Observation)
            for update in monitor.observe(observation) + (monitor.settle() if number == len(season) else []):
                for alert in announcer.announce(update.status, monitor.now):
                    print(alert.text)
            if (rarest := min(observation.detections.counts().values())) > variety:
                variety = rarest
                (folder / "annotated.jpg").write_bytes(encode_jpeg(annotate(view.frame.picture, observation)))
        echo(as_table(today := Overview(store, monitor.now)))
        print(f"\nThe report is {write_report(today, folder)}")
    print_note("These trees are rendered, and so is all that the model has seen. It knows nothing of real Torreya.")


@app.command()
def dataset(
    folder: _Folder,
    photos: Annotated[int, Option(min=2, max=100_000, help="One in five goes to val.")] = 500,
    seed: options.Seed = 0,
) -> None:
    """Labelled views in the YOLO layout."""
    from gfm_ros.simulate.labelled import write_dataset

    deque(progress(write_dataset(new_folder(folder), photos=photos, seed=seed), "Rendering", photos), maxlen=0)
    print(folder / "data.yaml")


@app.command()
def photos(
    folder: _Folder, trees: _Trees = None, visits: _Visits = None, views: _Views = None, seed: options.Seed = 0
) -> None:
    """A season as DAY/TREE/NNN.jpg, with trees.csv and truth.json."""
    _record(folder, as_bag=False, size=trees, visits=visits, views=views, seed=seed)


@app.command()
def bag(
    folder: _Folder, trees: _Trees = None, visits: _Visits = None, views: _Views = None, seed: options.Seed = 0
) -> None:
    """A season as a ROS 2 bag, with trees.csv and truth.json."""
    _record(folder, as_bag=True, size=trees, visits=visits, views=views, seed=seed)


def _record(folder: Path, *, as_bag: bool, **shape: int | None) -> None:
    from gfm_ros.simulate.recordings import write_bag, write_photos
    from gfm_ros.simulate.season import SimulatedSeason

    season = SimulatedSeason(**{name: value for name, value in shape.items() if value is not None})
    deque(
        progress((write_bag if as_bag else write_photos)(season, new_folder(folder)), "Rendering", len(season)),
        maxlen=0,
    )
    print(folder)
