"""Decide which tree a frame shows, from its explicit id or its folders."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from gfm_ros.core.capture import Capture

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_NOT_A_TREE = re.compile(
    "|".join(
        [
            # Cameras: the DCF's 100MEDIA and 101_PANA, Apple's 202704__, DJI's DJI_001.
            r"[1-9]\d\d(?=\w*[a-z_])[a-z_]\w{4}|20\d{4}_\w|dji[_ -].*|(camera|cam|gopro)([ _-]?(roll|uploads|\d+))?",
            # Dates, with or without more after them.
            r"20\d\d[-_. 年]\d\d?[-_. 月]\d\d?(\D.*)?|20\d\d[01]\d[0-3]\d(\d{4,6}|\D.*)?|20\d\d[-_.年][01]\d月?",
            r"\d\d?[-_.]\d\d?[-_.]20\d\d(\D.*)?|(20\d\d年)?\d\d?月(\d\d?[日号].*)?",
            rf"\d\d?[-_ ]?{_MONTH}([-_, ]*20\d\d)?|{_MONTH}[-_ ]?\d\d?([-_, ]*20\d\d)?",
            # Names for a batch of files.
            r"dcim|media|misc|raw|jpe?g|panorama|hyperlapse|downloads?|desktop|new folder.*|untitled folder.*",
            r"(photo|picture|image|video|visit|flight|day|survey)s?[ _-]?\d*|照片|图片|相机|视频|新建文件夹.*",
        ]
    ),
    re.IGNORECASE,
)
_LIKE_AN_ID = re.compile(r"(tree|[^\W\d_]{0,2})[-_ #]?\d+([-_.]?[^\W\d_]?\d+)?[^\W\d_]?", re.IGNORECASE)


@dataclass(frozen=True)
class Unnamed:
    """Why a frame has no tree, in words for the user."""

    reason: str


class TreeNamer:
    """With a tree list, only the names in `listed` count."""

    def __init__(self, listed: Collection[str] = ()) -> None:
        self._listed = frozenset(listed)
        self._folded = {name.casefold(): name for name in listed}
        self._places: dict[str, str] = {}

    def clash(self, capture: Capture, tree: str) -> str | None:
        """Say so if `tree` has now been named from two places, such as east/T1 and west/T1, that may be two trees."""
        below = [name.strip() for name in capture.folders[1:]]
        if self._listed or capture.tree or tree not in below:
            return None
        place = "/".join([*(name for name in below[: below.index(tree)] if not _NOT_A_TREE.fullmatch(name)), tree])
        first = self._places.setdefault(tree, place)
        return None if first == place else f"in '{place}' count for the same tree as '{first}'; rename one if it is not"

    def tagged(self, texts: Collection[str]) -> list[str]:
        """The trees that QR codes name. Codes on sacks and signs name none."""
        if not self._listed:
            return [text for text in texts if len(text) < 12 and _LIKE_AN_ID.fullmatch(text)]
        return [name for text in texts if (name := self._look_up(text))]

    def _look_up(self, name: str) -> str | None:
        return name if name in self._listed else self._folded.get(name.strip().casefold())

    def __call__(self, capture: Capture) -> str | Unnamed:
        if not (capture.tree or capture.folders):
            return Unnamed("no tree id came with them")
        if self._listed:
            for name in [capture.tree] if capture.tree else reversed(capture.folders):
                if found := self._look_up(name):
                    return found
            return Unnamed(f"'{capture.tree or '/'.join(capture.folders)}' is not on the tree list")
        if capture.tree:
            return capture.tree

        given, *below = (name.strip() for name in capture.folders)
        names = [name for name in reversed(below) if not _NOT_A_TREE.fullmatch(name)]
        if names:
            # In T12/north/a.jpg the tree is T12, and in row3/T12/a.jpg too.
            return next((name for name in names if _LIKE_AN_ID.fullmatch(name)), names[0])
        if _LIKE_AN_ID.fullmatch(given) and not _NOT_A_TREE.fullmatch(given) and not re.fullmatch(r"20\d\d", given):
            return given
        if below:
            return Unnamed(f"'{'/'.join(below)}' is a camera, date or batch folder; put each tree's photos in its own")
        return Unnamed(f"they lie directly in '{given}'; put each tree's photos in a subfolder named for it")
