"""The ripening model: every tree's posterior, from its own visits, its block's, the orchard's and earlier seasons'.

`docs/ripening.md` has the equations.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import tzinfo
from itertools import repeat

import numpy as np

from gfm_ros.core.crop import Crop
from gfm_ros.maturity import grid, timing, window
from gfm_ros.maturity.belief import Belief, Event
from gfm_ros.maturity.crossing import Crossing, Evidence
from gfm_ros.maturity.cycles import Cycle
from gfm_ros.maturity.durations import Durations
from gfm_ros.maturity.earlier_seasons import expect_from_seasons
from gfm_ros.maturity.grid import Array, Mask, Rows, normalised
from gfm_ros.maturity.learning import learn_crossing
from gfm_ros.maturity.misfits import misfit_odds
from gfm_ros.maturity.posterior import Posterior, summarise
from gfm_ros.maturity.readings import Readings, take_readings
from gfm_ros.maturity.timing import Expectation
from gfm_ros.weather.thermal_time import ThermalTime

_MAX_REMEMBERED_RANGE_DAYS = 6
"""An earlier opening counts if its own visits fixed it within an 80% range this wide, in thermal days."""
_TELLING_ODDS = 3
"""A tree is fitted again if either share multiplies a visit's odds of being a misfit by this much."""
_THIN_EVIDENCE = 2
"""A tree whose visits found fewer than this many times the crop's `min_objects` never moves on by forecast alone."""
_MEMORY_VISITS = 8
"""How far back a step that is in the balance is followed, to see whether it had been taken. It bounds the work."""
_FIRST_SIGN = 0.05
"""A tree with this fraction of the level gets a range, even if no tree has clearly begun to ripen."""


@dataclass(frozen=True, eq=False)
class _Priors:
    """When each tree opens, by all but its own visits of this cycle."""

    expected_days: Array
    delays: Array
    """(trees, delays), as from `pool_timing`."""
    informed: Mask
    """(trees,): whether any tree or earlier season has shown when the orchard ripens."""

    def __getitem__(self, trees: Rows) -> "_Priors":
        return _Priors(self.expected_days[trees], self.delays[trees], self.informed[trees])

    def posteriors(self, evidence: Evidence) -> Array:
        """Return the (trees, cells) posteriors of the openings."""
        return normalised(timing.prior_on_grid(self.delays, self.expected_days, evidence.pivots) * evidence.likelihoods)


class RipeningModel:
    """Learns from a whole orchard once. After that, one tree can be judged again at a cost of its own.

    Args:
        crop: Gives the stages, their levels, and what is assumed before any visit.
        clock: Thermal time.
        zone: Of the ranges.
        cycles: The present season's, for every tree, seen or not.
        blocks: Of the trees that have one.
        earlier: The first cycle of each tree in earlier seasons, by how many years ago.

    Attributes:
        beliefs: By tree.
    """

    # What the orchard has taught.
    _crossings: list[Crossing]
    """The opening and, if the crop has one, the closing."""
    _lengths: Durations
    """Of the window, if it closes."""
    _priors: _Priors

    def __init__(
        self,
        crop: Crop,
        clock: ThermalTime,
        zone: tzinfo,
        cycles: Mapping[str, Cycle],
        *,
        blocks: Mapping[str, str] | None = None,
        earlier: Mapping[int, Mapping[str, Cycle]] | None = None,
    ) -> None:
        self._crop = crop
        self._clock = clock
        self._zone = zone
        self._rows = {(name, cycle.restarted): row for row, (name, cycle) in enumerate(cycles.items())}
        self.beliefs = dict(zip(cycles, self._fit(cycles, blocks or {}, earlier or {}), strict=True))

    def update_tree(self, name: str, cycle: Cycle) -> Belief:
        """Judge one tree on new visits. What the orchard has taught stays as it was."""
        readings = self._read([cycle])
        row = self._rows.get((name, cycle.restarted))
        if row is None:
            pivots = np.nan_to_num(readings[0].rough_crossings(self._crossings[0].level))
            priors = _Priors(pivots, timing.lone_priors(1), np.zeros(1, bool))
        else:
            priors = self._priors[np.array([row])]
        (self.beliefs[name],) = self._believe(readings, self._weigh(readings, priors.expected_days), priors)
        return self.beliefs[name]

    def _fit(
        self, cycles: Mapping[str, Cycle], blocks: Mapping[str, str], earlier: Mapping[int, Mapping[str, Cycle]]
    ) -> list[Belief]:
        seasons = [cycles, *earlier.values()]
        everything = self._read([season.get(name, Cycle()) for season in seasons for name in cycles])
        self._crossings = self._learn_crossings(everything, len(cycles))
        in_season = np.arange(len(seasons) * len(cycles)).reshape(len(seasons), len(cycles))
        readings = [each.of(in_season[0]) for each in everything]

        _, block_numbers = np.unique([blocks.get(name, "") for name in cycles], return_inverse=True)
        expected = self._expect([everything[0].of(trees) for trees in in_season[1:]], list(earlier), block_numbers)
        evidence = self._weigh(readings, expected.days if expected else max(readings[0].days, default=0.0))
        restarted = np.array([cycle.restarted for cycle in cycles.values()], bool)
        self._priors = self._pool(readings[0], evidence[0], expected, block_numbers, restarted)
        if len(evidence) > 1:
            openings = self._priors.posteriors(evidence[0])
            any_closing = bool(self._crossings[1].have_begun(readings[1]).any())
            self._lengths = window.learn_lengths(
                openings, evidence[0], evidence[1], self._crop.window_days, any_closing=any_closing
            )
        return self._believe(readings, evidence, self._priors)

    def _read(self, cycles: Sequence[Cycle]) -> list[Readings]:
        """Return the readings for the opening and, if the crop has one, for the closing."""
        crop = self._crop
        target = crop.stages.index(crop.target)
        stages = range(target, min(target + 2, len(crop.stages)))
        return take_readings([cycle.visits for cycle in cycles], stages, crop.likeness, self._clock)

    def _learn_crossings(self, readings: list[Readings], present: int) -> list[Crossing]:
        opening = learn_crossing(readings[0], present, self._crop.opens_at, self._crop.ripening_days)
        closings = [
            learn_crossing(each, present, self._crop.closes_at, opening.durations.median) for each in readings[1:]
        ]
        return [opening, *closings]

    def _expect(self, seasons: list[Readings], years_ago: list[int], blocks: Rows) -> Expectation | None:
        """Return what earlier seasons lead one to expect, if they fixed any opening."""
        crossing = self._crossings[0]
        openings = np.empty((len(seasons), len(blocks)))
        for row, readings in enumerate(seasons):
            evidence = crossing.evidence(readings)
            priors = timing.lone_priors(len(blocks))
            posteriors = _Priors(evidence.pivots, priors, np.zeros(len(blocks), bool)).posteriors(evidence)
            earliest, likely, latest = grid.quantiles(posteriors, np.array([0.1, 0.5, 0.9])).T
            openings[row] = np.where(latest - earliest <= _MAX_REMEMBERED_RANGE_DAYS, evidence.pivots + likely, np.nan)
        useful = np.isfinite(openings).any(axis=1)
        if not useful.any():
            return None
        return expect_from_seasons(openings[useful], np.array(years_ago)[useful], blocks, self._clock)

    def _weigh(self, readings: list[Readings], default_pivots: Array | float = 0.0) -> list[Evidence]:
        # This is most of a large orchard's fit, and NumPy lets the opening's and the closing's run side by side.
        with ThreadPoolExecutor() as pool:
            return list(pool.map(Crossing.evidence, self._crossings, readings, repeat(default_pivots)))

    def _pool(
        self, readings: Readings, evidence: Evidence, expected: Expectation | None, blocks: Rows, restarted: Mask
    ) -> _Priors:
        """Pool the trees that are in their first flush, and apart from them those that are in a later one."""
        count = len(blocks)
        delays = timing.lone_priors(count)
        priors = _Priors(np.zeros(count), delays, np.zeros(count, bool))
        have_begun = self._crossings[0].have_begun(readings)
        for is_later_flush in np.unique(restarted):
            trees = np.flatnonzero(restarted == is_later_flush)
            if expected and not is_later_flush:
                cohort = Expectation(expected.days[trees], expected.errors[trees], expected.spreads)
                priors.informed[trees] = True
            else:
                cohort = timing.expect_near(evidence.pivots[trees])
                priors.informed[trees] = have_begun[trees].any()
            priors.expected_days[trees] = cohort.days
            priors.delays[trees] = timing.pool_timing(
                evidence.likelihoods[trees], evidence.pivots[trees], cohort, blocks[trees]
            )
        return priors

    def _believe(
        self, readings: list[Readings], evidence: list[Evidence], priors: _Priors, memory: int = _MEMORY_VISITS
    ) -> list[Belief]:
        """Return the trees' beliefs. Those in the balance remember the beliefs before up to `memory` visits."""
        posteriors = self._posteriors(readings, evidence, priors)
        if len(posteriors) > 1:
            self._share_misfits(readings, posteriors, priors)
            posteriors[1].days[:] = np.maximum(posteriors[0].days, posteriors[1].days)
        misfits = np.max([posterior.misfits for posterior in posteriors], axis=0).tolist()
        spans = zip(readings[0].starts.tolist(), readings[0].lengths.tolist(), strict=True)
        events = self._events(posteriors, readings, priors)
        beliefs = [
            Belief(opening, closing, misfits[start : start + length])
            for (opening, closing), (start, length) in zip(events, spans, strict=True)
        ]

        trees = np.flatnonzero([len(belief.misfits) > 1 and belief.is_in_the_balance() for belief in beliefs])
        if memory and len(trees):
            shorter = [each.of(trees).without_last() for each in readings]
            before = self._believe(shorter, self._weigh(shorter), priors[trees], memory - 1)
            for tree, earlier in zip(trees, before, strict=True):
                beliefs[tree] = beliefs[tree].remembering(earlier)
        return beliefs

    def _events(
        self, posteriors: list[Posterior], readings: list[Readings], priors: _Priors
    ) -> Iterable[tuple[Event, Event | None]]:
        """Return each tree's opening and closing."""
        paced = self._crossings[0].durations.measured
        objects = np.bincount(readings[0].trees, readings[0].objects, len(readings[0].lengths))
        thin = objects < _THIN_EVIDENCE * self._crop.min_objects
        informed = priors.informed | self._crossings[0].have_begun(readings[0], _FIRST_SIGN)
        openings = posteriors[0].events(self._clock, self._zone, informed, thin, paced)
        if len(posteriors) == 1:
            return [(opening, None) for opening in openings]
        informed = self._crossings[1].have_begun(readings[1]) | (informed & self._lengths.measured)
        return zip(openings, posteriors[1].events(self._clock, self._zone, informed, thin, paced), strict=True)

    def _posteriors(self, readings: list[Readings], evidence: list[Evidence], priors: _Priors) -> list[Posterior]:
        masses = [priors.posteriors(evidence[0])]
        if len(evidence) > 1:
            masses = list(window.join(masses[0], evidence[0], evidence[1], self._lengths))
        return [summarise(*parts) for parts in zip(masses, evidence, readings, self._crossings, strict=True)]

    def _share_misfits(self, readings: list[Readings], posteriors: list[Posterior], priors: _Priors) -> None:
        """A visit that is a misfit in one share is a misfit in the other, so fit its tree again with that in mind."""
        before = misfit_odds(readings[0])
        after = [each.misfits / np.maximum(1 - each.misfits, 1e-6) for each in posteriors]
        telling = np.maximum(*after) > _TELLING_ODDS * before
        trees = np.unique(readings[0].trees[telling])
        rows = readings[0].rows_of(trees)
        again = [each.of(trees) for each in readings]
        odds = [np.maximum(before, other)[rows] for other in reversed(after)]
        evidence = list(map(Crossing.evidence, self._crossings, again, repeat(0.0), odds))
        for old, new in zip(posteriors, self._posteriors(again, evidence, priors[trees]), strict=True):
            old.update(trees, rows, new)
