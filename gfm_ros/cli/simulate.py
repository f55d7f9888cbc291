"""`gfm demo` and `gfm simulate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress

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

    from gfm_ros.api.arguments import new_folder
    from gfm_ros.api.demo import play_demo
    from gfm_ros.report.terminal import as_table

    folder = new_folder(out) if out else Path(mkdtemp(prefix="gfm-demo-"))
    overview, page = play_demo(folder, seed, lambda alert: print(alert.text), progress)
    echo(as_table(overview))
    print(f"\nThe report is {page}")
    print_note("These trees are rendered, and so is all that the model has seen. It knows nothing of real Torreya.")


@app.command()
def dataset(
    folder: _Folder,
    photos: Annotated[int, Option(min=2, max=100_000, help="One in five goes to val.")] = 500,
    seed: options.Seed = 0,
) -> None:
    """Labelled views in the YOLO layout."""
    from gfm_ros.api.arguments import new_folder
    from gfm_ros.simulate.labelled import write_dataset

    _render(write_dataset(new_folder(folder), photos=photos, seed=seed), photos)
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
    from gfm_ros.api.arguments import new_folder
    from gfm_ros.simulate.recordings import write_bag, write_photos
    from gfm_ros.simulate.season import SimulatedSeason

    season = SimulatedSeason(**{name: value for name, value in shape.items() if value is not None})
    write = write_bag if as_bag else write_photos
    _render(write(season, new_folder(folder)), len(season))
    print(folder)


def _render(frames: Iterable[object], total: int) -> None:
    """Run a writer that yields as it finishes each frame."""
    for _ in progress(frames, desc="Rendering", total=total):
        pass
