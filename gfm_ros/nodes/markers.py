"""The orchard as RViz markers."""

from collections.abc import Sequence

from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gfm_ros.maturity.assess import Assessment
from gfm_ros.report.legend import COLOURS, lay_out

FRAME_ID = "orchard"
"""East, north and up, from the first tree that has a position."""
MAX_LABELS = 500
"""A larger orchard gets no names, since each is a marker of its own for RViz to draw."""
_CROWN_DIAMETER_M = 3.0
"""Leaves a gap between trees at a usual spacing."""
_LABEL_ALTITUDE_M = 4.0
"""Just above the crown."""
_LABEL_HEIGHT_M = 0.7
"""Of its letters, so that a state's name is about as wide as a crown."""


def markers(trees: Sequence[Assessment]) -> MarkerArray:
    """Return a sphere in its state's colour, and a label, for each tree that has a place on the map."""
    places = lay_out(trees)
    if not places:
        return MarkerArray()
    placed = [(tree, places[tree.tree]) for tree in trees if tree.tree in places]
    crowns = Marker(
        header=Header(frame_id=FRAME_ID),
        ns="trees",
        type=Marker.SPHERE_LIST,
        scale=Vector3(x=_CROWN_DIAMETER_M, y=_CROWN_DIAMETER_M, z=_CROWN_DIAMETER_M),
        color=ColorRGBA(a=1.0),
        points=[_point(place, _CROWN_DIAMETER_M / 2) for _, place in placed],
        colors=[_colour(COLOURS[tree.state_on_map]) for tree, _ in placed],
    )
    if len(placed) > MAX_LABELS:
        return MarkerArray(markers=[crowns])
    labels = [_label(number, tree, place) for number, (tree, place) in enumerate(placed)]
    return MarkerArray(markers=[crowns, *labels])


def _label(number: int, tree: Assessment, place: complex) -> Marker:
    return Marker(
        header=Header(frame_id=FRAME_ID),
        ns="labels",
        id=number,
        type=Marker.TEXT_VIEW_FACING,
        text=f"{tree.tree}\n{'collected' if tree.collected else tree.state.label}",
        pose=Pose(position=_point(place, _LABEL_ALTITUDE_M)),
        scale=Vector3(z=_LABEL_HEIGHT_M),
        color=_colour("#ffffff"),
    )


def _point(place: complex, up: float) -> Point:
    """A place on the map is north + i east."""
    return Point(x=place.imag, y=place.real, z=up)


def _colour(html_colour: str) -> ColorRGBA:
    red, green, blue = bytes.fromhex(html_colour.removeprefix("#"))
    return ColorRGBA(r=red / 255, g=green / 255, b=blue / 255, a=1.0)
