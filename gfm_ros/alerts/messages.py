"""Word the messages that growers get, within what a chat service takes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gfm_ros.io.translations import Translator
from gfm_ros.maturity.overview import Overview

MAX_BODY_BYTES = 1800
"""WeCom, the strictest service, takes 2048 with the title."""
MAX_PARTS = 6
"""Messages that one urgent round may take: about 1,500 trees by name. Nobody reads more, so more are counted."""
_HEADING_BYTES = 100
"""Set aside in each line of a digest for its heading."""
_MORE_BYTES = 30
"""Set aside for "and N more"."""


class UrgentItem(NamedTuple):
    """One piece of urgent news."""

    number: int
    """Of its alert."""
    headline: str
    """What it has in common with others of its kind."""
    name: str
    """Of its tree or block."""
    text: str
    """In full."""
    calls_for_action: bool
    """It sends pickers out, where other news calls them off."""


class Part(NamedTuple):
    """One message's body, with the numbers of the alerts that it accounts for."""

    body: str
    alerts: list[int]


def urgent_parts(items: Sequence[UrgentItem], blocks: Mapping[str, str], words: Translator) -> list[Part]:
    """Account for every item: in full if all fit in one message, or else by name, or else by number in each block."""
    if not items:
        return []
    in_full = "\n".join(item.text for item in items)
    if len(in_full.encode()) <= MAX_BODY_BYTES:
        return [Part(in_full, [item.number for item in items])]
    groups: dict[str, list[UrgentItem]] = defaultdict(list)
    for item in items:
        groups[item.headline].append(item)
    headings = {
        words("urgent.group", headline=headline[0].upper() + headline[1:], count=len(group)): group
        for headline, group in groups.items()
    }
    by_name = list(_split(headings, words))
    if len(by_name) <= MAX_PARTS:
        return by_name

    lines = []
    for heading, group in headings.items():
        counts = Counter(blocks[item.name] for item in group if item.name in blocks)
        entries = [words("urgent.in_block", block=block, count=count) for block, count in counts.most_common()]
        lines.append((heading, [words("urgent.see_report"), *entries]))
    return [Part(_lines_within_limit(lines, words), [item.number for item in items])]


def digest_body(overview: Overview) -> str:
    """Return the day's lists and weather, one a line. What to collect is always there, even if it is nothing."""
    words, by_advice = overview.words, overview.by_advice()
    lists = {
        "advice.collect": [tree for tree in by_advice["collect"] if not tree.before_rain],
        "advice.before_rain": [tree for tree in by_advice["collect"] if tree.before_rain],
        "advice.soon": by_advice["soon"],
        "advice.revisit": overview.revisits(),
        "advice.unseen": by_advice["unseen"],
    }
    lines = [(words(key), [tree.status.tree for tree in trees]) for key, trees in lists.items() if trees]
    if not by_advice["collect"]:
        lines.insert(0, (words("advice.collect"), [words("report.nothing")]))
    return _lines_within_limit(lines + overview.weather_lines(), words)


def _split(groups: Mapping[str, Sequence[UrgentItem]], words: Translator) -> Iterator[Part]:
    """Yield messages that list every name under its heading. A list that is cut has its heading again."""
    body = ""
    numbers: list[int] = []
    for heading, group in groups.items():
        for index, item in enumerate(group):
            new_line = words("line", heading=heading, items=item.name)
            longer = f"{body}{words('comma')}{item.name}" if index else f"{body}\n{new_line}".lstrip()
            if numbers and len(longer.encode()) > MAX_BODY_BYTES:
                yield Part(body, numbers)
                longer, numbers = new_line, []
            body = longer
            numbers.append(item.number)
    yield Part(body, numbers)


def _lines_within_limit(lines: Sequence[tuple[str, Sequence[str]]], words: Translator) -> str:
    """Return one message, with an equal share of it for each heading's entries."""
    room = MAX_BODY_BYTES // len(lines) - _HEADING_BYTES
    return "\n".join(
        words("line", heading=heading, items=_join_within(entries, room, words)) for heading, entries in lines
    )


def _join_within(entries: Sequence[str], room: int, words: Translator) -> str:
    """Join as many entries as fit in `room` bytes, and say how many more there are."""
    comma = words("comma")
    for count, entry in enumerate(entries):
        room -= len((entry + comma).encode())
        if room < _MORE_BYTES:
            return comma.join([*entries[:count], words("more", count=len(entries) - count)])
    return comma.join(entries)
