"""What a grower knows and the camera does not: `gfm calibrate`, `gfm correct` and `gfm receptive`."""

import json
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note
from gfm_ros.core.errors import ConfigError

_Undo = Annotated[bool, Option("--undo", help="Take it back.")]


def calibrate(
    store_path: options.StorePath,
    counts: Annotated[Path | None, Argument(metavar="COUNTS.csv", help="tree,date,<stage>... as CSV or Excel.")] = None,
    undo: _Undo = False,
    as_json: options.AsJson = False,
) -> None:
    """Learn from trees counted in the field, and correct the counts of every tree."""
    from gfm_ros.counting import field_counts
    from gfm_ros.counting.calibration import MIN_TREES
    from gfm_ros.store.store import Store

    if bool(counts) == undo:
        raise ConfigError("Give a file of counts, or --undo.")
    with closing(Store(store_path, write=True)) as store:
        if not counts:
            store.set_calibration(None)
            return
        outcome = field_counts.calibrate(store, counts)
    if outcome.unmatched:
        print_note(f"{len(outcome.unmatched)} counts have no visit within a day: {', '.join(outcome.unmatched[:5])}.")
    before, after = outcome.before, outcome.after
    if as_json:
        print(json.dumps(asdict(outcome)))
    elif outcome.applied:
        print(
            f"Calibrated on {outcome.used} counts. Cross-validated, a stage's count is off by {after.error:.2f} on "
            f"average, down from {before.error:.2f}, and within one for {after.within_one:.1%}, up from "
            f"{before.within_one:.1%}."
        )
    else:
        print(
            f"No correction is applied: {outcome.used} counts show no clear cross-validated gain on an error of "
            f"{before.error:.2f}. It takes at least {MIN_TREES} trees, and often 20."
        )


def correct(
    store_path: options.StorePath,
    photo: Annotated[str | None, Option(help="A photo or video: its file, its name, or its id in the report.")] = None,
    tree: Annotated[str | None, Option(help="The tree that the photo shows, or whose --state this is.")] = None,
    exclude: Annotated[bool, Option("--exclude", help="Leave the photo out.")] = False,
    state: Annotated[str | None, Option(help="early, approaching, open, closing or closed, as you found it.")] = None,
    at: options.At = None,
    undo: _Undo = False,
) -> None:
    """Exclude a photo, count it for another tree, or set a tree's state until it is seen again."""
    from gfm_ros.api import corrections
    from gfm_ros.core.times import parse_time, utc_now
    from gfm_ros.maturity.assess import State
    from gfm_ros.maturity.orchard import set_verdict
    from gfm_ros.store.store import Store

    states = {each.label: each for each in State if each}
    if (state or bool(tree) + exclude + undo != 1) if photo else (not tree or exclude or (state in states) == undo):
        raise ConfigError(
            f"Give --photo with one of --exclude, --tree and --undo; or --tree with --undo or a --state of "
            f"{', '.join(states)}."
        )
    with closing(Store(store_path, write=True)) as store:
        listed = store.tree_list()
        if tree and (listed or not photo) and tree not in {*listed, *store.surveyed(), *store.photographed()}:
            raise ConfigError(f"The store knows no tree '{tree}'.")
        if photo:
            corrections.correct(store, frames := corrections.find_frames(store, photo), tree, undo=undo)
            print(
                f"{len(frames)} frames: {'as imported' if undo else f'now count for {tree}' if tree else 'excluded'}."
            )
        elif tree:
            set_verdict(store, tree, states.get(state or ""), parse_time(at, store.zone) if at else utc_now())
            print(f"{tree}: {state or 'as the camera found it'}.")


def receptive(
    first: Annotated[str, Argument(metavar="FIRST_DAY")],
    store_path: options.StorePath,
    last: Annotated[str | None, Argument(metavar="[LAST_DAY]", help="Default: as the crop's profile says.")] = None,
    undo: _Undo = False,
) -> None:
    """Record when the female trees are receptive. Hours for spraying are then listed for those days only."""
    from gfm_ros.core.times import parse_day
    from gfm_ros.store.store import Store
    from gfm_ros.weather.record import set_receptive

    with closing(Store(store_path, write=True)) as store:
        if not (rules := store.crop.spraying):
            raise ConfigError(f"The store's profile of {store.crop.name} has no 'spraying': survey with one that has.")
        start = parse_day(first)
        if (end := parse_day(last) if last else start + timedelta(days=rules.receptive_days - 1)) < start:
            raise ConfigError(f"{last} is before {first}.")
        set_receptive(store, start, None if undo else end)
    print(f"Not receptive on {start}." if undo else f"Receptive from {start} to {end}.")
