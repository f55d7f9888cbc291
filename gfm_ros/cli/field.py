"""What a grower knows and the camera does not: `gfm calibrate`, `gfm correct` and `gfm receptive`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note
from gfm_ros.core.errors import ConfigError

_MAX_EXAMPLES = 5
"""Unmatched counts that a note names."""
_CORRECTIONS = (
    {"photo", "tree"},
    {"photo", "exclude"},
    {"photo", "undo"},
    {"tree", "state"},
    {"tree", "undo"},
    {"tree", "collected"},
    {"tree", "collected", "amount"},
    {"tree", "collected", "undo"},
    {"tree", "counted", "undo"},
    {"timezone"},
)
"""The sets of options that `gfm correct` takes together, besides `--at`."""
_Undo = Annotated[bool, Option("--undo", help="Take it back.")]


def calibrate(
    store_path: options.StorePath,
    counts: Annotated[Path | None, Argument(metavar="COUNTS.csv", help="tree,date,<stage>... as CSV or Excel.")] = None,
    undo: _Undo = False,
    as_json: options.AsJson = False,
) -> None:
    """Learn from trees counted in the field, and correct the counts of every tree."""
    from gfm_ros import Season
    from gfm_ros.counting.calibration import MIN_TREES

    if bool(counts) == undo:
        raise ConfigError("Give a file of counts, or --undo.")
    with Season(store_path) as season:
        if not counts:
            season.clear_calibration()
            return
        result = season.calibrate(counts)
    if result.unmatched:
        examples = ", ".join(result.unmatched[:_MAX_EXAMPLES])
        print_note(f"{len(result.unmatched)} counts have no visit within a day: {examples}.")
    before, after = result.before, result.after
    if as_json:
        print(json.dumps(asdict(result)))
    elif result.applied:
        print(
            f"Calibrated on {result.used} counts. Cross-validated, a stage's count is off by {after.error:.2f} on "
            f"average, down from {before.error:.2f}, and within one for {after.within_one:.1%}, up from "
            f"{before.within_one:.1%}."
        )
    else:
        print(
            f"No correction is applied: {result.used} counts show no clear cross-validated gain on an error of "
            f"{before.error:.2f}. It takes at least {MIN_TREES} trees, and often 20."
        )


def correct(
    store_path: options.StorePath,
    photo: Annotated[str | None, Option(help="A photo or video: its file, its name, or its id in the report.")] = None,
    tree: Annotated[str | None, Option(help="The tree that the photo shows, or that the correction is about.")] = None,
    exclude: Annotated[bool, Option("--exclude", help="Leave the photo out.")] = False,
    state: Annotated[str | None, Option(help="early, approaching, open, closing or closed, as you found it.")] = None,
    collected: Annotated[bool, Option("--collected", help="The tree was collected, now or --at a time.")] = False,
    amount: Annotated[float | None, Option(help="How much was collected, in your own unit.")] = None,
    counted: Annotated[str | None, Option(metavar="DAY", help="With --undo: the day of a hand count.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Change the orchard's zone, as to Asia/Shanghai or +08:00.")
    ] = None,
    at: options.At = None,
    undo: _Undo = False,
) -> None:
    """Exclude or reassign a photo, set a tree's state, record a collection, or change the time zone."""
    from gfm_ros.api.season import SETTABLE_STATES, Season

    values = {
        "photo": photo,
        "tree": tree,
        "exclude": exclude,
        "state": state,
        "counted": counted,
        "undo": undo,
        "collected": collected,
        "amount": amount is not None,
        "timezone": timezone,
    }
    given = {name for name, value in values.items() if value}
    if given not in _CORRECTIONS or (state and state not in SETTABLE_STATES):
        raise ConfigError(
            "Give --photo with one of --exclude, --tree and --undo; or --timezone alone; or --tree with --undo, "
            "with --collected [--amount X | --undo], with --counted DAY --undo, "
            f"or with a --state of {', '.join(SETTABLE_STATES)}."
        )
    if collected and undo and at:
        raise ConfigError("--collected --undo takes back the tree's latest collection: leave out --at.")
    with Season(store_path, timezone=timezone) as season:
        if timezone:
            print(f"The season's time zone is {season.timezone}.")
        elif photo and tree:
            print(f"{season.assign_photo(photo, tree)} frames: now count for {tree}.")
        elif photo and exclude:
            print(f"{season.exclude_photo(photo)} frames: excluded.")
        elif photo:
            print(f"{season.restore_photo(photo)} frames: as imported.")
        elif tree and state:
            season.set_state(tree, state, at=at)
            print(f"{tree}: {state}.")
        elif tree and collected and undo:
            print(f"{tree}: the collection of {season.clear_collection(tree):%Y-%m-%d} is taken back.")
        elif tree and collected:
            season.record_collection(tree, amount, at)
            print(f"{tree}: collected.")
        elif tree and counted:
            season.clear_hand_count(tree, counted)
            print(f"{tree}: the hand count of {counted} is taken back.")
        elif tree:
            season.clear_state(tree)
            print(f"{tree}: as the camera found it.")


def receptive(
    first: Annotated[str, Argument(metavar="FIRST_DAY")],
    store_path: options.StorePath,
    last: Annotated[str | None, Argument(metavar="[LAST_DAY]", help="Default: as the crop's profile says.")] = None,
    undo: _Undo = False,
) -> None:
    """Record when the female trees are receptive. Hours for spraying are then listed for those days only."""
    from gfm_ros import Season

    with Season(store_path) as season:
        if undo:
            season.clear_receptive(first, last)
            print(f"Not receptive on {first}.")
        else:
            first_day, last_day = season.set_receptive(first, last)
            print(f"Receptive from {first_day} to {last_day}.")
