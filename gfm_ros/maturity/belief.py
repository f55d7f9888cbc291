"""What the ripening model believes about one tree, whatever the time."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from gfm_ros.core.times import DAY_S

LEVELS = (0.002, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.998)
"""The quantiles that describe a time. Between them, chances are right to about a point."""

_NEARLY_SURE = 0.9
"""A step is taken once it is likelier than not, and this sure by a day later, so that it is seldom a day early."""
_EXTRAPOLATION_S = 0.75 * DAY_S
"""A step that lies farther than this past the last visit has not been seen at all, and hangs on that visit."""
_FAR_TOO_SOON_S = 3 * DAY_S
_SURE = 0.98
"""Such a step must also be this sure by `_FAR_TOO_SOON_S` later, in case that visit showed another tree."""
_CLEAR = 0.85
"""Without a measured pace or enough objects, a forecast means little: the last visit must make a step this likely."""
_STANDS = 0.4
"""A step that has been taken stands while each visit leaves it this likely, so that states do not flap."""


@dataclass(frozen=True)
class TimeRange:
    """An 80% range, and the time within it to plan for."""

    earliest: datetime
    likely: datetime
    latest: datetime

    def as_json(self) -> dict[str, str]:
        """Return its three times as ISO text."""
        return {name: time.isoformat() for name, time in vars(self).items()}


@dataclass(frozen=True)
class Event:
    """The posterior of a window's opening or closing."""

    quantiles: Sequence[float]
    """The Unix time for each of `LEVELS`."""
    range: TimeRange | None
    """None where nothing has shown when it is, or the range is too wide to be of use."""
    seen: float
    """The Unix time of the last visit, or infinity if there was none."""
    last_share: float
    """The fitted share of objects that had taken this step then."""
    paced: bool
    """Visits have shown how fast the orchard's trees get there."""
    thin: bool
    """All the tree's visits together found about one shoot's objects."""
    before: "Event | None" = None
    """The posterior before the last visit. It is given only where that visit left it in the balance."""

    @property
    def median(self) -> float:
        """The Unix time by which it is as likely as not to have happened."""
        return self.quantiles[len(LEVELS) // 2]

    def chance_by(self, seconds: float) -> float:
        """Return the chance that it has happened by a Unix time."""
        index = bisect(self.quantiles, seconds)
        if index in (0, len(LEVELS)):
            return float(index > 0)
        before, after = self.quantiles[index - 1], self.quantiles[index]
        return LEVELS[index - 1] + (LEVELS[index] - LEVELS[index - 1]) * (seconds - before) / (after - before)

    def is_in_the_balance(self) -> bool:
        """Say whether the last visit neither showed that it had happened, nor that it had not."""
        return self.chance_by(self.seen) >= _STANDS and not self.has_happened(self.seen)

    def remembering(self, before: "Event") -> "Event":
        """Return it with the posterior before the last visit, if that matters."""
        return replace(self, before=before) if self.is_in_the_balance() else self

    def has_happened(self, seconds: float) -> bool:
        """Decide whether to act as if it had happened by a Unix time, which must not be before the last visit.

        The rules, and what each is for, are tabulated in `docs/ripening.md`.
        """
        if self.before and self.before.has_happened(self.seen):
            return True
        if self.thin or not (self.paced and self.range):
            return self.chance_by(self.seen) >= _CLEAR or (not self.thin and self.chance_by(seconds) >= _SURE)
        if seconds < self.median or self.chance_by(seconds + DAY_S) < _NEARLY_SURE:
            return False
        return self.median - self.seen <= _EXTRAPOLATION_S or self.chance_by(seconds + _FAR_TOO_SOON_S) >= _SURE


@dataclass(frozen=True)
class Belief:
    """One tree's posterior."""

    opening: Event
    closing: Event | None
    """None for a crop whose target is its last stage."""
    misfits: Sequence[float]
    """For each visit, the chance that it does not show the tree as it was."""

    def is_in_the_balance(self) -> bool:
        """Say whether its opening or its closing is."""
        return self.opening.is_in_the_balance() or bool(self.closing and self.closing.is_in_the_balance())

    def remembering(self, before: "Belief") -> "Belief":
        """Return it with the posteriors before the last visit."""
        closing = self.closing.remembering(before.closing) if self.closing and before.closing else None
        return Belief(self.opening.remembering(before.opening), closing, self.misfits)
