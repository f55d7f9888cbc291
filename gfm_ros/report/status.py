"""The orchard's state as JSON, a table, or a line for a log."""

import re
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from typer import style

from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.forecast import TimeRange
from gfm_ros.maturity.overview import Overview

_COLOURS = {State.APPROACHING: "cyan", State.OPEN: "green", State.CLOSING: "yellow"}


def as_json(today: Overview) -> dict[str, Any]:
    store = today.store

    def by_stage(values: Sequence[Any] | None) -> dict[str, Any] | None:
        return None if values is None else dict(zip(store.crop.stages, values, strict=True))

    def times(window: TimeRange | None) -> dict[str, str] | None:
        return {name: time.isoformat() for name, time in vars(window).items()} if window else None

    frames, objects = store.unassigned()
    return {
        "crop": store.crop.name,
        "at": today.now.isoformat(timespec="seconds"),
        "simulated": store.simulated,
        "calibrated": bool(store.calibration()),
        "unassigned_frames": frames,
        "unassigned_objects": objects,
        "spraying": [
            {"from": a.isoformat(), "until": b.isoformat()} for a, b in today.weather.spraying_hours(today.now)
        ],
        "trees": [
            {
                "tree": (each := item.status).tree,
                "block": each.block or None,
                "state": each.state.label,
                "reason": each.reason or None,
                "advice": item.advice,
                "corrected": each.corrected,
                "position": each.position and {"lat": each.position.lat, "lon": each.position.lon},
                "seen": each.seen and each.seen.isoformat(),
                "frames": each.frames,
                "counts": by_stage(each.counts),
                "shares": by_stage(each.shares),
                "intervals": by_stage(each.intervals),
                "opens": times(each.opens),
                "closes": times(each.closes),
                "rain": item.rain and item.rain.isoformat(),
            }
            for item in today.items
        ],
    }


def as_table(today: Overview) -> str:
    """Laid out here, since Rich takes a millisecond a row."""

    def about(window: TimeRange | None) -> str:
        if not window:
            return "-"
        return f"{window.likely:%m-%d %Hh} ±{(window.latest - window.earliest).total_seconds() / 7200:.0f}h"

    store, trees = today.store, [item.status for item in today.items]
    rows = [["Tree", "State", "Seen", "Found", *store.crop.stages, "Opens", "Closes"]]
    for each in trees:
        shares = [f"{share:.0%}" for share in each.shares] if each.shares else ["-"] * len(each.stages)
        seen, name = f"{each.seen:%m-%d}" if each.seen else "-", re.sub(r"[\0-\x1f\x7f-\x9f]", "?", each.tree)
        rows.append([name, _state(each), seen, str(sum(each.counts)), *shares, about(each.opens), about(each.closes)])
    widths = [max(map(cell_len, set(column))) for column in zip(*rows, strict=True)]
    lines = [f"{'Simulated ' if store.simulated else ''}{store.crop.name} at {today.now:%Y-%m-%d %H:%M}", ""]
    for row, state in zip(rows, [State.UNKNOWN, *(each.state for each in trees)], strict=True):
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        row[1] = style(row[1], _COLOURS[state]) if state in _COLOURS else row[1]
        lines.append("  ".join([row[0] + pads[0], row[1] + pads[1], *map(str.__add__, pads[2:], row[2:])]))
    notes = [f"{heading}: {', '.join(entries)}" for heading, entries in today.weather_lines()]
    frames, objects = store.unassigned()
    notes += [today.words("report.unassigned", frames=frames, objects=objects)] if frames or objects else []
    return "\n".join(lines + [""] * bool(notes) + notes)


def as_line(status: Assessment) -> str:
    counts = ", ".join(f"{count} {stage}" for stage, count in zip(status.stages, status.counts, strict=True))
    return f"{status.tree} {_state(status)}" + (f": {counts} on {status.seen:%Y-%m-%d}" if status.seen else "")


def _state(status: Assessment) -> str:
    note = "set by hand" if status.corrected else status.reason
    return status.state.label + (f" ({note})" if note else "")
