"""`gfm demo` and `gfm simulate`."""

from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from gfm_ros.cli import options
from gfm_ros.cli.console import progress, show, tell
from gfm_ros.errors import ConfigError

app = Typer(help="Write the simulated orchard as a data set, a photo folder or a bag.", no_args_is_help=True)

_Folder = Annotated[Path, Argument(help="A folder that does not exist yet.")]
_Trees = Annotated[int | None, Option(min=1, max=10_000, help="How many trees.")]
_Visits = Annotated[int | None, Option(min=1, max=100, help="How many visits, two days apart.")]
_Views = Annotated[int | None, Option(min=1, max=100, help="Frames of each tree at each visit.")]


def demo(
    out: Annotated[Path | None, Option(help="Keep the season store and an annotated frame in this new folder.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Play a simulated season from start to finish, without ROS."""
    from tempfile import TemporaryDirectory

    from gfm_ros.detect.annotate import annotate
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.observation import Observation, observe
    from gfm_ros.ingest.images import encode_jpeg
    from gfm_ros.orchard.crop import load_crop
    from gfm_ros.orchard.recorder import Recorder
    from gfm_ros.orchard.store import Store
    from gfm_ros.report.status import as_table
    from gfm_ros.simulate.season import CROP, MODEL, TIMEZONE, Season
    from gfm_ros.window.alerts import announce
    from gfm_ros.window.monitor import Monitor

    season, detector, variety = Season(seed=seed), Detector.load(MODEL), -1
    with ExitStack() as stack:
        folder = _new(out) if out else Path(stack.enter_context(TemporaryDirectory()))
        store = Store(folder / "season.db", crop=load_crop(CROP), timezone=TIMEZONE, trees=season.tree_list())
        stack.enter_context(closing(store))
        recorder = Recorder(store)
        monitor = Monitor(recorder)
        for number, view in enumerate(progress(season, "Simulated season", len(season)), 1):
            observation = observe(view.frame, detector)
            assert isinstance(observation, Observation)
            for update in monitor.observe(observation) + (monitor.settle() if number == len(season) else []):
                if alert := announce(update.status, store):
                    print(alert.text)
            if out and (rarest := min(observation.detections.counts().values())) > variety:
                variety = rarest
                (out / "annotated.jpg").write_bytes(encode_jpeg(annotate(view.frame.picture, observation)))
        assert recorder.latest
        show(as_table([update.status for update in monitor.orchard()], store, recorder.latest))
    tell("These trees are rendered, and so is all that the model has seen. It knows nothing of real Torreya.")


@app.command()
def dataset(
    folder: _Folder,
    photos: Annotated[int, Option(min=2, max=100_000, help="One in five goes to val.")] = 500,
    seed: options.Seed = 0,
) -> None:
    """Labelled views in the YOLO layout."""
    from gfm_ros.simulate.labelled import write_dataset

    deque(progress(write_dataset(_new(folder), photos=photos, seed=seed), "Rendering", photos), maxlen=0)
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
    from gfm_ros.simulate.season import Season

    season = Season(**{name: value for name, value in shape.items() if value is not None})
    deque(progress((write_bag if as_bag else write_photos)(season, _new(folder)), "Rendering", len(season)), maxlen=0)
    print(folder)


def _new(folder: Path) -> Path:
    """Accept only a folder that holds nothing, and leave it for the writer to make."""
    if folder.exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise ConfigError(f"{folder} exists already: name a new folder.")
        folder.rmdir()
    return folder
