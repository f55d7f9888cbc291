"""The orchard as RViz markers."""

from collections.abc import Sequence

from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gfm_ros.maturity.assess import Assessment
from gfm_ros.report.legend import COLOURS, lay_out

FRAME = "orchard"
"""East, north and up, from the first tree that has a position."""
MAX_LABELS = 500


def markers(trees: Sequence[Assessment]) -> MarkerArray:
    places, header = lay_out(trees), Header(frame_id=FRAME)
    crowns = Marker(header=header, ns="trees", type=Marker.SPHERE_LIST, scale=Vector3(x=3.0, y=3.0, z=3.0))
    crowns.color.a, labels = 1.0, list[Marker]()
    for tree in (each for each in trees if each.tree in places):
        east, north = places[tree.tree].imag, places[tree.tree].real
        red, green, blue = (level / 255 for level in bytes.fromhex(COLOURS[tree.state][1:]))
        crowns.points.append(Point(x=east, y=north, z=1.5))
        crowns.colors.append(ColorRGBA(r=red, g=green, b=blue, a=1.0))
        if len(places) <= MAX_LABELS:
            label = Marker(header=header, ns="labels", id=len(labels), type=Marker.TEXT_VIEW_FACING)
            label.text, label.pose = f"{tree.tree}\n{tree.state.label}", Pose(position=Point(x=east, y=north, z=4.0))
            label.scale.z, label.color = 0.7, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
            labels.append(label)
    return MarkerArray(markers=[crowns, *labels] if places else [])
