"""Decide which tree a frame shows, from its explicit id, its folders or its QR tags."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gfm_ros.core.capture import Capture

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_CAMERA_FOLDERS = (
    r"[1-9]\d\d(?=\w*[a-z_])[a-z_]\w{4}",  # 100MEDIA and 101_PANA, as the DCF standard names them
    r"20\d{4}_\w",  # Apple's 202704__
    r"dji[_ -].*",  # DJI_001
    r"(camera|cam|gopro)([ _-]?(roll|uploads|\d+))?",  # Camera Roll, cam2
)
_DATE_FOLDERS = (
    r"20\d\d[-_. 年]\d\d?[-_. 月]\d\d?(\D.*)?",  # 2027-04-08 morning, 2027年4月8日
    r"20\d\d[01]\d[0-3]\d(\d{4,6}|\D.*)?",  # 20270408, 202704080912
    r"20\d\d[-_.年][01]\d月?",  # 2027-04
    r"\d\d?[-_.]\d\d?[-_.]20\d\d(\D.*)?",  # 08.04.2027
    r"(20\d\d年)?\d\d?月(\d\d?[日号].*)?",  # 4月8日
    rf"\d\d?[-_ ]?{_MONTH}([-_, ]*20\d\d)?",  # 8 April
    rf"{_MONTH}[-_ ]?\d\d?([-_, ]*20\d\d)?",  # April 8, 2027
)
_BATCH_FOLDERS = (
    r"dcim|media|misc|raw|jpe?g|panorama|hyperlapse",
    r"downloads?|desktop|new folder.*|untitled folder.*",
    r"(photo|picture|image|video|visit|flight|day|survey)s?[ _-]?\d*",
    r"照片|图片|相机|视频|新建文件夹.*",
)
_NOT_A_TREE = re.compile("|".join(_CAMERA_FOLDERS + _DATE_FOLDERS + _BATCH_FOLDERS), re.IGNORECASE)
_LIKE_AN_ID = re.compile(
    r"""
    (tree|[^\W\d_]{0,2})    # "tree", or up to two letters of any script
    [-_ \#]?\d+             # a number: T12, 007
    ([-_.]?[^\W\d_]?\d+)?   # perhaps a second number: 3-12, R3T12
    [^\W\d_]?               # perhaps a last letter: 12a, 3号
    """,
    re.IGNORECASE | re.VERBOSE,
)
_YEAR = re.compile(r"20\d\d")
_MAX_TAG_CHARACTERS = 11
"""Without a tree list, a longer QR code is taken for a product or serial number."""


@dataclass(frozen=True)
class Unnamed:
    """Why a frame has no tree, in words for the user."""

    reason: str


class TreeNamer:
    """Finds tree names in what comes with a frame. Call it with a capture.

    Args:
        listed: The names on the tree list. If there are any, only they are accepted, in any letter case.
    """

    def __init__(self, listed: Collection[str] = ()) -> None:
        self._listed = frozenset(listed)
        self._listed_by_casefold = {name.casefold(): name for name in listed}
        self._first_path_of_tree: dict[str, str] = {}

    def __call__(self, capture: Capture) -> str | Unnamed:
        """Return the tree that a frame's explicit id names, or else its folders, or the reason why there is none."""
        if not capture.tree and not capture.folders:
            return Unnamed("no tree id came with them")
        if self._listed:
            return self._name_from_list(capture)
        return capture.tree or _name_from_folders(capture.folders)

    def trees_in_tags(self, texts: Collection[str]) -> list[str]:
        """Return the trees that these QR codes name. Other codes, such as those on sacks and signs, are ignored."""
        if not self._listed:
            return [text for text in texts if len(text) <= _MAX_TAG_CHARACTERS and _LIKE_AN_ID.fullmatch(text)]
        names = [self.find_listed(text) for text in texts]
        return [name for name in names if name]

    def check_duplicate_folder(self, capture: Capture, tree: str) -> str | None:
        """Remember which folder named a tree, and return a warning if a different one named it before.

        For example, east/T1 and west/T1 may be two trees. Camera, date and batch folders make no difference.
        """
        subfolders = [name.strip() for name in capture.folders[1:]]
        if self._listed or capture.tree or tree not in subfolders:
            return None
        parents = [name for name in subfolders[: subfolders.index(tree)] if not _NOT_A_TREE.fullmatch(name)]
        path = "/".join([*parents, tree])
        first_path = self._first_path_of_tree.setdefault(tree, path)
        if path == first_path:
            return None
        return f"in '{path}' count for the same tree as '{first_path}'; rename one if it is not"

    def find_listed(self, name: str) -> str | None:
        """Return a name as the tree list spells it, or None if it is not listed."""
        if name in self._listed:
            return name
        return self._listed_by_casefold.get(name.strip().casefold())

    def _name_from_list(self, capture: Capture) -> str | Unnamed:
        candidates = [capture.tree] if capture.tree else reversed(capture.folders)
        for candidate in candidates:
            if name := self.find_listed(candidate):
                return name
        given = capture.tree or "/".join(capture.folders)
        return Unnamed(f"'{given}' is not on the tree list")


def _name_from_folders(folders: Sequence[str]) -> str | Unnamed:
    """Choose the deepest subfolder that looks like an id, or else the deepest, or else the top folder itself."""
    root, *subfolders = (name.strip() for name in folders)
    candidates = [name for name in reversed(subfolders) if not _NOT_A_TREE.fullmatch(name)]
    # The tree is T12 both in T12/north/a.jpg and in row3/T12/a.jpg.
    for name in candidates:
        if _LIKE_AN_ID.fullmatch(name):
            return name
    if candidates:
        return candidates[0]
    if _LIKE_AN_ID.fullmatch(root) and not _NOT_A_TREE.fullmatch(root) and not _YEAR.fullmatch(root):
        return root
    if subfolders:
        path = "/".join(subfolders)
        return Unnamed(f"'{path}' is a camera, date or batch folder; put each tree's photos in its own")
    return Unnamed(f"they lie directly in '{root}'; put each tree's photos in a subfolder named for it")
