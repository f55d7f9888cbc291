"""Measure how well gfm_ros says when each tree opens: on real budbreak records, and on simulated seasons."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gfm_ros
from gfm_ros.io.config import load_crop
from gfm_ros.maturity.belief import Event, TimeRange
from harness.budbreak import FIRST_YEAR, NOTICE, Budbreak
from simulation.ripening import CURVES, ripen
from simulation.ripening_trials import ForecastScore, score_forecasts, score_openings

_PARTS = ("budbreak", "forecasts", "openings")
_DEFAULT_FIRST_SEED = 200
"""The model was tuned on other seeds than the default ones."""
_ORCHARDS = 10
"""Of 60 trees, for each case. A coverage is then good to about two points."""
_SMALL_ORCHARD_TREES = 6


def budbreak(data: Path) -> Iterator[str]:
    """Forecast at each visit from what had been seen by then, with the stored weather in place of a forecast."""
    records = Budbreak(data / "budbreak")
    scores: dict[str, ForecastScore] = defaultdict(ForecastScore)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        records.write(folder)
        crop, trees = folder / "crop.yaml", folder / "trees.csv"
        with gfm_ros.Season(folder / "season.db", crop=crop, timezone="UTC", trees=trees) as season:
            season.survey(folder / "detections.jsonl")
            season.add_weather(records.weather)
            for visit, openings in records.rounds():
                for tree in season.overview(visit).trees:
                    if opens := openings.get(tree.status.tree):
                        _score_visit(scores, tree.history.belief.opening, visit, opens)
    yield from (f"{name}: {score}" for name, score in sorted(scores.items()))


def _score_visit(scores: dict[str, ForecastScore], opening: Event, visit: datetime, opens: datetime) -> None:
    """Score a tree that had not passed a half at a visit, under each heading that it falls in."""
    forecast = opening.range
    if opens <= visit + NOTICE:
        scores[str(visit.year)].add(forecast, opens)
    if visit.year == FIRST_YEAR:
        return
    median = datetime.fromtimestamp(opening.median, timezone.utc)
    by_median = TimeRange(forecast.earliest, median, forecast.latest) if forecast else None
    if opens <= visit + NOTICE:
        scores["later years, trees that opened within a week"].add(forecast, opens)
        scores["later years, trees that opened within a week, by the plain median"].add(by_median, opens)
    if forecast and forecast.likely <= visit + NOTICE:
        scores["later years, trees forecast to open within a week"].add(forecast, opens)
        scores["later years, trees forecast to open within a week, by the plain median"].add(by_median, opens)


def forecasts(first_seed: int) -> Iterator[str]:
    """Score the ranges of trees that are within three days of opening, in a first season."""
    cases: list[tuple[str | None, int, dict[str, Any]]] = [(curve, _ORCHARDS, {}) for curve in [*CURVES, None]]
    cases += [(None, _ORCHARDS, {"objects": objects}) for objects in (40, 400)]
    cases.append((None, 10 * _ORCHARDS, {"trees": _SMALL_ORCHARD_TREES}))
    for curve, count, options in cases:
        orchards = (ripen(curve, seed=first_seed + number, **options) for number in range(count))
        coming, past = score_forecasts(orchards, load_crop("torreya"))
        yield f"{curve or 'mixed'} {options or ''}: coming {coming}; past {past}"


def openings(first_seed: int) -> Iterator[str]:
    """Score when trees first read as open, with 60 objects every two days and one visit in twenty misfiled."""
    cases: dict[str, dict[str, Any]] = {
        "normal curves, independent objects": {"shape": "normal", "frames": 1, "likeness": 0},
        "mixed curves, objects alike in each of three frames": {"shape": None, "frames": 3},
    }
    for name, options in cases.items():
        seeds = range(first_seed, first_seed + 2 * _ORCHARDS)
        orchards = (ripen(seed=seed, objects=60, days_apart=(2, 2), misfiled=0.05, **options) for seed in seeds)
        yield f"{name}: {score_openings(orchards, load_crop('torreya'))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=_PARTS, help=f"Any of {', '.join(_PARTS)}. Default: all.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="Holds budbreak.")
    parser.add_argument("--first-seed", type=int, default=_DEFAULT_FIRST_SEED, help="Of the simulations.")
    options = parser.parse_args()
    # These are generators, so a part does no work unless it is asked for.
    lines_by_part = {
        "budbreak": budbreak(options.data),
        "forecasts": forecasts(options.first_seed),
        "openings": openings(options.first_seed),
    }
    for part in options.parts:
        if part not in _PARTS:
            parser.error(f"'{part}' is not a part: choose from {', '.join(_PARTS)}")
    for part in options.parts:
        for line in lines_by_part[part]:
            print(f"{part}: {line}", flush=True)


if __name__ == "__main__":
    main()
