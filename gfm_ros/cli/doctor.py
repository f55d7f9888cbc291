"""`gfm doctor`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gfm_ros.cli import options
from gfm_ros.core.errors import GfmError

if TYPE_CHECKING:
    from gfm_ros.core.frame import Frame, SkippedFrame
    from gfm_ros.core.settings import Rig
    from gfm_ros.core.tree import TreeList

Finding = tuple[bool, str]
"""Whether it is a problem, and what."""
_FRAMES = 200


def doctor(
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help="Photos, videos, bags or a topic.")
    ] = None,
    model: options.Model = None,
    crop: options.CropName = None,
    trees: options.Trees = None,
    trees_crs: options.TreesCrs = "",
    store: Annotated[Path | None, Option(help="A season store to check for damage.")] = None,
    rig: options.RigFile = None,
    bag_topic: options.BagTopic = "",
) -> None:
    """Check this set-up or a capture, and say what to change. Exits with 1 if there is a problem."""
    from gfm_ros.io.config import load_rig
    from gfm_ros.trees.tree_lists import read_trees

    listed = read_trees(trees, trees_crs) if trees else {}
    checks = [_capture(name, model, crop, listed, load_rig(rig, bag_topic)) for name in sources or ()] or [
        _set_up(model)
    ]
    problems = 0
    for check in checks + ([_store(store)] if store else []):
        for problem, text in _caught(check):
            print(f"{'problem' if problem else 'ok':8}{text}")
            problems += problem
    raise Exit(bool(problems))


def _caught(check: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from check
    except GfmError as error:
        yield True, str(error)


def _set_up(model: str | None) -> Iterator[Finding]:
    from gfm_ros import __version__
    from gfm_ros.core.times import machine_zone, parse_zone, plausible_time, utc_now
    from gfm_ros.detect.detector import Detector
    from gfm_ros.nodes.main import require_ros

    yield False, f"gfm_ros {__version__} on Python {sys.version.split()[0]}."
    now = utc_now().astimezone(parse_zone(zone := machine_zone()))
    yield (
        not plausible_time(now),
        f"The clock says {now:%Y-%m-%d %H:%M} in {zone}. Give --timezone if the orchard's differs.",
    )
    (detector := Detector.load(model or "strawberry")).warm_up()
    yield False, f"The model {model or 'strawberry'} runs: {', '.join(detector.info.stages)}."
    yield False, "Training is installed." if find_spec("ultralytics") else "To train, install the 'train' extra."
    try:
        require_ros()
    except GfmError as error:
        yield bool(find_spec("rclpy")), str(error)
    else:
        from gfm_ros.nodes.probe import image_topics

        yield False, f"ROS 2 works. Image topics with a publisher: {', '.join(image_topics()) or 'none'}."


def _store(path: Path) -> Iterator[Finding]:
    from gfm_ros.store.store import Store

    with closing(Store(path)) as store, store.database.transaction() as sql:
        (verdict,) = sql.execute("PRAGMA quick_check(1)").fetchone()
    yield (
        verdict != "ok",
        f"{path} is " + ("sound." if verdict == "ok" else "damaged: survey the photos into a new store."),
    )


def _capture(name: str, model: str | None, crop: str | None, trees: "TreeList", rig: "Rig") -> Iterator[Finding]:
    from gfm_ros.core.observation import Observation
    from gfm_ros.core.times import utc_now
    from gfm_ros.detect.detector import Detector
    from gfm_ros.io.config import load_crop
    from gfm_ros.observe.checkup import CaptureCheck, working_range
    from gfm_ros.observe.pipeline import observe_all
    from gfm_ros.trees.assignment import TreeAssigner
    from gfm_ros.trees.coordinates import explain_distance

    findings: list[Finding] = []
    frames = _frames(name, rig, findings)
    yield from findings
    # Without a model, any will do for all but the objects' size.
    detector, checkup, locator = (
        Detector.load(model or "strawberry", throughput=True),
        CaptureCheck(),
        TreeAssigner(trees),
    )
    seen, far = [], []
    for item in observe_all(frames, detector, pictures=False):
        if not isinstance(item, Observation):
            yield True, str(item)
            continue
        seen.append(item)
        checkup.add(item, utc_now(), named=isinstance(locator.namer(item.capture), str))
        if (at := item.capture.position) and locator.crowns and not locator.crowns.near(at):
            far.append(at)
    yield not seen, f"{name}: read {len(seen)} frames" + (f" of up to {_FRAMES}." if len(seen) == _FRAMES else ".")
    yield from ((True, text) for text in checkup.findings(objects=bool(model)))
    if far:
        cause = explain_distance(far[0], (each.position for each in trees.values() if each.position))
        yield True, f"{len(far)} frames {cause}."
    if seen and crop and (length := load_crop(crop).object_mm) and (metres := working_range(seen[0], length)):
        yield False, f"With this lens, keep within {metres:.1f} m of objects that are {length:g} mm long."
    if not model:
        yield False, "Give --model to check that the objects are large enough."


def _frames(name: str, rig: "Rig", findings: list[Finding]) -> Iterator["Frame | SkippedFrame"]:
    from gfm_ros.core.times import utc_now
    from gfm_ros.ingest.sources import Kind, kind_of, open_source
    from gfm_ros.nodes.main import require_ros

    if kind_of(name) is not Kind.TOPIC:
        source = open_source(name, utc_now, rig=rig)
        return islice(islice(source.frames, 0, None, (source.total or 0) // _FRAMES + 1), _FRAMES)
    require_ros()
    from gfm_ros.nodes.probe import listen

    frames, said = listen(name, rig)
    findings += said
    return iter(frames)
