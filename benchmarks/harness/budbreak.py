"""Harvard Forest's budbreak records, as the files that `gfm` reads and as the truth to score it against."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from itertools import pairwise
from pathlib import Path

FIRST_YEAR = 2002
"""The first whose weather is recorded from the start of the year."""
_OBJECTS = 100
"""A visit records the percentage of buds open, so it is given as this many objects in one frame."""
_HALF = 50
NOTICE = timedelta(days=7)
"""A forecast is scored at every visit that is no longer than this before the tree passes a half."""
_VISIT_TIME = time(12, tzinfo=timezone.utc)
"""The records have only days."""
_PROFILE = "{name: budbreak, stages: [closed, open], target: open, stale_days: 8}"


class Budbreak:
    """The records in a folder, from `FIRST_YEAR` on."""

    def __init__(self, folder: Path) -> None:
        self.weather = folder / "weather.csv"
        self._species: dict[str, str] = {}
        self._visits: dict[tuple[str, int], list[tuple[datetime, int]]] = defaultdict(list)
        with (folder / "visits.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                visited = datetime.combine(date.fromisoformat(row["date"]), _VISIT_TIME)
                if visited.year >= FIRST_YEAR:
                    self._species[row["tree"]] = row["species"]
                    self._visits[row["tree"], visited.year].append((visited, int(row["percent_open"])))

    def write(self, folder: Path) -> None:
        """Write `crop.yaml`, `trees.csv` with the species as the block, and `detections.jsonl`."""
        (folder / "crop.yaml").write_text(_PROFILE)
        (folder / "trees.csv").write_text("\n".join(["tree,block", *map(",".join, self._species.items())]))
        with (folder / "detections.jsonl").open("w", encoding="utf-8") as file:
            for (tree, _), visits in self._visits.items():
                for visited, percent in visits:
                    stages = ["open"] * percent + ["closed"] * (_OBJECTS - percent)
                    detections = [{"box": [0, 0, 9, 9], "stage": stage} for stage in stages]
                    line = {"source": "buds", "time": visited.isoformat(), "tree": tree, "detections": detections}
                    print(json.dumps(line), file=file)

    def rounds(self) -> Iterator[tuple[datetime, dict[str, datetime]]]:
        """Yield the time of each round of visits, with when each of its trees that was under a half then passed it."""
        rounds: dict[datetime, dict[str, datetime]] = defaultdict(dict)
        for (tree, _), visits in self._visits.items():
            if opens := _passes_half(sorted(visits)):
                for visited, _ in visits:
                    if visited < opens:
                        rounds[visited][tree] = opens
        yield from sorted(rounds.items())


def _passes_half(visits: list[tuple[datetime, int]]) -> datetime | None:
    """Interpolate between the visits on either side."""
    for (first, below), (second, above) in pairwise(visits):
        if below < _HALF <= above:
            return first + (second - first) * (_HALF - below) / (above - below)
    return None
