"""Word the messages that growers get, within what a chat service takes."""

from collections.abc import Sequence

from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Advice
from gfm_ros.maturity.overview import Overview

MAX_MESSAGE_BYTES = 1900
"""WeCom, the strictest service, takes 2048 with the title."""
_HEADING_BYTES = 100
"""Set aside in each line of a digest for its heading."""
_MORE_BYTES = 30
"""Set aside for "and N more"."""
_DIGEST_ADVICE: tuple[Advice, ...] = ("collect", "soon", "revisit", "unseen")
"""The lists that call for action."""


def urgent_body(title: str, alerts: Sequence[str], words: Translator) -> str:
    """Return as many of the alerts' texts as fit, one a line."""
    return _join_within(alerts, "\n", MAX_MESSAGE_BYTES - len(title.encode()), words)


def digest_body(overview: Overview) -> str:
    """Return the day's lists and weather, one a line. What to collect is always there, even if it is nothing."""
    words, by_advice = overview.words, overview.by_advice()
    lines = []
    for advice in _DIGEST_ADVICE:
        names = [tree.status.tree for tree in by_advice[advice]]
        if names or advice == "collect":
            lines.append((words(f"advice.{advice}"), names or [words("report.nothing")]))
    lines += overview.weather_lines()
    room = MAX_MESSAGE_BYTES // len(lines) - _HEADING_BYTES
    return "\n".join(
        words("line", heading=heading, items=_join_within(entries, words("comma"), room, words))
        for heading, entries in lines
    )


def _join_within(entries: Sequence[str], separator: str, room: int, words: Translator) -> str:
    """Join as many entries as fit in `room` bytes, and say how many more there are."""
    for count, entry in enumerate(entries):
        room -= len((entry + separator).encode())
        if room < _MORE_BYTES:
            return separator.join([*entries[:count], words("more", count=len(entries) - count)])
    return separator.join(entries)
