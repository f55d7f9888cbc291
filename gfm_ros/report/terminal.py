"""The orchard's state as a table for a terminal, or a line for a log."""

import re

from rich.cells import cell_len
from typer import style

from gfm_ros.core.weather import HOUR
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.belief import TimeRange
from gfm_ros.maturity.overview import Overview, TreeOverview

_STATE_COLOURS = {State.APPROACHING: "cyan", State.OPEN: "green", State.CLOSING: "yellow"}
_CONTROL_CHARACTERS = re.compile(r"[\0-\x1f\x7f-\x9f]")
"""A terminal would obey these if they were in a tree's name."""
_MAX_REVISITS = 10
"""The most telling ones are named below the table, which has them all."""


def as_table(overview: Overview) -> str:
    """Return a title, a row for each tree, and any notes. It is laid out here, as Rich takes a millisecond a row."""
    header = ["Tree", "State", "Open", "Seen", "Found", *overview.crop.stages, "Opens", "Closes"]
    rows = [_cells(tree) for tree in overview.trees]
    widths = [max(map(cell_len, set(column))) for column in zip(header, *rows, strict=True)]

    title = f"{overview.crop.name} at {overview.now:%Y-%m-%d %H:%M}"
    lines = [f"Simulated {title}" if overview.simulated else title, "", _align(header, widths, None)]
    for row, tree in zip(rows, overview.trees, strict=True):
        lines.append(_align(row, widths, _STATE_COLOURS.get(tree.status.state)))
    if notes := _notes(overview):
        lines += ["", *notes]
    return "\n".join(lines)


def as_line(status: Assessment) -> str:
    """Return one tree's state, with the counts of its latest visit."""
    line = f"{status.tree} {_state(status)}"
    if not status.seen:
        return line
    counts = ", ".join(f"{count} {stage}" for stage, count in zip(status.stages, status.counts, strict=True))
    return f"{line}: {counts} on {status.seen:%Y-%m-%d}"


def _cells(tree: TreeOverview) -> list[str]:
    status = tree.status
    name = _CONTROL_CHARACTERS.sub("?", status.tree)
    seen = f"{status.seen:%m-%d}" if status.seen else "-"
    shares = [f"{share:.0%}" for share in status.shares] if status.shares else ["-"] * len(status.stages)
    state = _state(status, "collect before the rain" if tree.before_rain else "")
    chance = "-" if status.chance is None else f"{status.chance:.0%}"
    return [name, state, chance, seen, str(sum(status.counts)), *shares, _range(status.opens), _range(status.closes)]


def _align(cells: list[str], widths: list[int], state_colour: str | None) -> str:
    """Put the tree and its state on the left of their columns, and the figures on the right of theirs."""
    tree, state, *figures = cells
    tree_gap, state_gap, *gaps = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
    if state_colour:
        state = style(state, state_colour)
    right_aligned = [gap + figure for gap, figure in zip(gaps, figures, strict=True)]
    return "  ".join([tree + tree_gap, state + state_gap, *right_aligned])


def _state(status: Assessment, note: str = "") -> str:
    if status.collected:
        note = f"collected {status.collected:%m-%d}"
    elif status.corrected:
        note = "set by hand"
    elif status.revisit and not status.reason:
        note = "revisit"
    elif status.missed:
        note = "missed"
    note = note or status.reason
    return f"{status.state.label} ({note})" if note else status.state.label


def _range(times: TimeRange | None) -> str:
    if not times:
        return "-"
    half_width_hours = (times.latest - times.earliest) / HOUR / 2
    return f"{times.likely:%m-%d %Hh} ±{half_width_hours:.0f}h"


def _notes(overview: Overview) -> list[str]:
    notes = [f"{heading}: {', '.join(entries)}" for heading, entries in overview.weather_lines()]
    revisits = [tree.status for tree in overview.revisits()]
    notes += [f"Revisit {status.tree}: {status.reason or status.revisit}." for status in revisits[:_MAX_REVISITS]]
    if len(revisits) > _MAX_REVISITS:
        notes.append(f"{len(revisits) - _MAX_REVISITS} more trees need a revisit, and would change less.")
    if overview.dated_ahead:
        notes.append(overview.words("report.dated_ahead", trees=", ".join(overview.dated_ahead)))
    frames, objects = overview.unassigned
    if frames or objects:
        notes.append(overview.words("report.unassigned", frames=frames, objects=objects))
    return [_CONTROL_CHARACTERS.sub("?", note) for note in notes]
