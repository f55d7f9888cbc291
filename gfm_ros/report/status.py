"""The orchard's state as JSON, a table, or a line for a log."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from gfm_ros.orchard.store import Store
from gfm_ros.window.assess import State, TreeStatus
from gfm_ros.window.forecast import TimeRange

_STYLES = {State.UNKNOWN: "dim", State.APPROACHING: "cyan", State.OPEN: "bold green", State.CLOSING: "bold yellow"}


def as_json(trees: Sequence[TreeStatus], store: Store, now: datetime) -> dict[str, Any]:
    def by_stage(values: Sequence[Any] | None) -> dict[str, Any] | None:
        return None if values is None else dict(zip(store.crop.stages, values, strict=True))

    def times(window: TimeRange | None) -> dict[str, str] | None:
        return {name: time.isoformat() for name, time in vars(window).items()} if window else None

    return {
        "crop": store.crop.name,
        "at": now.astimezone(store.zone).isoformat(timespec="seconds"),
        "simulated": store.simulated,
        "unassigned_frames": store.unassigned(),
        "trees": [
            {
                "tree": each.tree,
                "state": each.state.label,
                "reason": each.reason or None,
                "position": each.position and {"lat": each.position.lat, "lon": each.position.lon},
                "seen": each.seen and each.seen.isoformat(),
                "frames": each.frames,
                "counts": by_stage(each.counts),
                "shares": by_stage(each.shares),
                "intervals": by_stage(each.intervals),
                "opens": times(each.opens),
                "closes": times(each.closes),
            }
            for each in trees
        ],
    }


def as_table(trees: Sequence[TreeStatus], store: Store, now: datetime) -> Table:
    def about(window: TimeRange | None) -> str:
        if not window:
            return "-"
        return f"{window.likely:%m-%d %Hh} ±{(window.latest - window.earliest).total_seconds() / 7200:.0f}h"

    title = f"{'Simulated ' if store.simulated else ''}{store.crop.name} at {now.astimezone(store.zone):%Y-%m-%d %H:%M}"
    table = Table(title=Text(title), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("Tree", "State", "Seen", "Found", *store.crop.stages, "Opens", "Closes"):
        table.add_column(Text(heading), justify="left" if heading in {"Tree", "State"} else "right", overflow="fold")
    for each in trees:
        shares = [f"{share:.0%}" for share in each.shares] if each.shares else ["-"] * len(each.stages)
        table.add_row(
            Text(each.tree),
            Text(_state(each), _STYLES.get(each.state, "")),
            f"{each.seen:%m-%d}" if each.seen else "-",
            *(str(sum(each.counts)), *shares, about(each.opens), about(each.closes)),
        )
    if unassigned := store.unassigned():
        table.caption = f"{unassigned} frames name no tree and count for none."
    return table


def as_line(status: TreeStatus) -> str:
    counts = ", ".join(f"{count} {stage}" for stage, count in zip(status.stages, status.counts, strict=True))
    return f"{status.tree} {_state(status)}" + (f": {counts} on {status.seen:%Y-%m-%d}" if status.seen else "")


def _state(status: TreeStatus) -> str:
    return status.state.label + (f" ({status.reason})" if status.reason else "")
