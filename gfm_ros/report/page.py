"""The report: one page that needs no other file and no network, and the exports beside it."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gfm_ros.core.observation import close_up_rows
from gfm_ros.core.times import to_microseconds
from gfm_ros.io.atomic import atomic_write
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview, TreeOverview
from gfm_ros.report import exports, legend
from gfm_ros.store.frames import from_row

SHOWN = 120
"""Trees whose cards are in the page from the start. The script adds others when they are asked for."""
PHOTO_BYTES = 8 * 2**20
"""Photos go to the most pressing trees until they come to this."""
_WIDTH, _HEIGHT, _MAX_BOXES = 300, 100, 150


def write_report(today: Overview, folder: Path) -> Path:
    """Return the page's path."""
    files = {"csv": exports.as_csv, "geojson": exports.as_geojson, "kml": exports.as_kml, "html": as_page}
    for suffix, make in files.items():
        with atomic_write(folder / f"report.{suffix}") as scratch:
            scratch.write_bytes(make(today))
    return folder / "report.html"


def as_page(today: Overview) -> bytes:
    folder, lists = Path(__file__).with_name("templates"), today.lists()
    templates = Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["when"] = lambda time: f"{time:%m-%d %H:%M}"
    items, script = [item for group in lists.values() for item in group], (folder / "page.js").read_text("utf-8")
    page = templates.get_template("page.html").render(
        today=today,
        words=today.words,
        lists=lists,
        cards=zip(items, (_curve(item, today) for item in items), _photos(items, today), strict=True),
        numbers={item.status.tree: number for number, item in enumerate(items)},
        map=_map(today),
        unassigned=today.store.unassigned(),
        states=list(State),
        legend=legend,
        shown=SHOWN,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def _map(today: Overview) -> dict[str, Any] | None:
    statuses = [item.status for item in today.items]
    if not (places := legend.lay_out(statuses)):
        return None
    points = np.array(list(places.values()))
    sample = points[:: len(points) // 100 + 1]
    gaps = np.abs(sample[:, None] - points)
    spacing = float(np.median(np.where(gaps > 0.1, gaps, np.inf).min(axis=1)))
    unit = spacing / 3.6 if np.isfinite(spacing) else 1.0
    x, y = (points.imag - points.imag.min()) / unit, (points.real.max() - points.real) / unit
    spots = dict(zip(places, zip(x.round(1).tolist(), y.round(1).tolist(), strict=True), strict=True))
    return {
        "width": round(float(x.max()) + 5, 1),
        "height": round(float(y.max()) + 5, 1),
        "trees": [(each, *spots[each.tree]) for each in statuses if each.tree in spots],
        "unplaced": len(statuses) - len(spots),
        "metres": round(unit * (float(x.max()) + 5)) if any(each.position for each in statuses) else None,
    }


def _curve(item: TreeOverview, today: Overview) -> dict[str, Any] | None:
    """The shares at each visit and the forecast ranges, in the chart's own units."""
    if not (visits := item.history.cycle):
        return None
    crop, windows = today.store.crop, (item.status.opens, item.status.closes)
    times = [visits[0].time, visits[-1].time, *(time for each in windows if each for time in vars(each).values())]
    first, last = min(times) - timedelta(hours=12), max(times) + timedelta(hours=12)
    last = max(last, min(today.now + timedelta(hours=12), last + timedelta(days=crop.stale_days)))

    def across(time: datetime) -> int:
        return round(_WIDTH * ((time - first) / (last - first)))

    target, places = crop.stages.index(crop.target), [across(visit.time) for visit in visits]
    series = []
    for stage, threshold, window in zip((target, target + 1), (crop.opens_at, crop.closes_at), windows, strict=True):
        if stage < len(crop.stages):
            heights = (round(_HEIGHT * (1 - visit.share_from(stage))) for visit in visits)
            points = " ".join(f"{x},{y}" for x, y in zip(places, heights, strict=True))
            band = window and [across(time) for time in vars(window).values()]
            series.append((points, round(_HEIGHT * (1 - threshold)), band))
    now = across(today.now) if first <= today.now <= last else None
    return {"series": series, "now": now, "first": f"{first:%m-%d}", "last": f"{last:%m-%d}"}


def _photos(items: list[TreeOverview], today: Overview) -> Iterator[dict[str, Any] | None]:
    """For each tree, a picture from the fullest scene of its latest visit."""
    query = """SELECT frames.*, thumbnail, close_ups FROM tallies
        JOIN frames USING (scene) JOIN pictures USING (seq) LEFT JOIN corrections ON frame = id
        WHERE tallies.tree = :tree AND tallies.day = :day AND frames.time <= min(tallies.time, :time)
        AND iif(frame IS NULL, coalesce(frames.tree, :tree), corrections.tree) = :tree
        ORDER BY iif(frames.tree IS NULL, frames.time, length(detections)) DESC LIMIT 1"""
    spent, stages = 0, today.store.crop.stages
    with today.store.database.transaction() as sql:
        for item in items:
            row = None
            if (seen := item.status.seen) and spent < PHOTO_BYTES:
                wanted = {"tree": item.status.tree, "day": seen.date().isoformat(), "time": to_microseconds(seen)}
                row = sql.execute(query, wanted).fetchone()
            if not row:
                yield None
                continue
            found = from_row(row, stages).detections
            spent += len(row["thumbnail"]) + len(row["close_ups"]) + 20 * min(len(found), _MAX_BOXES)
            outlines = [
                "".join(f"M{a:.0f} {b:.0f}H{c:.0f}V{d:.0f}H{a:.0f}z" for a, b, c, d in boxes.tolist())
                for boxes in (
                    found.xyxy[:_MAX_BOXES][found.class_id[:_MAX_BOXES] == each] for each in range(len(stages))
                )
            ]
            yield {
                **{name: row[name] for name in ("id", "source", "width", "height")},
                **{name: b64encode(row[name]).decode() for name in ("thumbnail", "close_ups")},
                "outlines": outlines,
                "examples": [stages[label] for label in found.class_id[close_up_rows(found)]],
            }
