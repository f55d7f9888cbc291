"""The report's page: one HTML file that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gfm_ros.core.times import to_microseconds
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview, TreeOverview
from gfm_ros.report import legend
from gfm_ros.report.drawings import MAX_BOXES, Photo, draw_curve, draw_map, draw_photo
from gfm_ros.store.store import Store

CARDS_AT_FIRST = 120
"""Trees whose cards are in the page from the start, so that it opens quickly. Its script adds others on request."""
MAX_PHOTO_BYTES = 8 * 2**20
"""Photos go to the most urgent trees until they come to this, so that the page can be sent in a chat."""
_BYTES_PER_BOX = 20
"""About the length of one box in an SVG path."""
_TEMPLATES = Path(__file__).with_name("templates")


def as_page(overview: Overview, store: Store) -> bytes:
    """Return the page, with photos from the store."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["when"] = lambda time: f"{time:%m-%d %H:%M}"
    lists = overview.by_advice()
    trees = [tree for group in lists.values() for tree in group]
    curves = (draw_curve(tree, overview) for tree in trees)
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    page = environment.get_template("page.html").render(
        overview=overview,
        words=overview.words,
        lists=lists,
        cards=zip(trees, curves, _photos(trees, store), strict=True),
        numbers={tree.status.tree: number for number, tree in enumerate(trees)},
        map=draw_map(overview),
        states=list(State),
        legend=legend,
        shown=CARDS_AT_FIRST,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def _photos(trees: Sequence[TreeOverview], store: Store) -> Iterator[Photo | None]:
    """Yield a photo from each tree's latest visit, where there is one and room for it."""
    used_bytes = 0
    for tree in trees:
        seen, example = tree.status.seen, None
        if seen and used_bytes < MAX_PHOTO_BYTES:
            example = store.frames.example_of(tree.status.tree, to_microseconds(seen))
        if not example:
            yield None
            continue
        used_bytes += len(example.features.thumbnail) + len(example.features.close_ups)
        used_bytes += _BYTES_PER_BOX * min(len(example.detections), MAX_BOXES)
        yield draw_photo(example)
