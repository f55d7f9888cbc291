"""How states look on a map, and where trees lie on it."""

import math
from collections.abc import Sequence

from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.trees.coordinates import metres_between

# Okabe and Ito's colours, which the colour-blind can tell apart. Each state has a shape of its own as well.
COLOURS = {
    State.UNKNOWN: "#ffffff",
    State.EARLY: "#56b4e9",
    State.APPROACHING: "#f0e442",
    State.OPEN: "#d55e00",
    State.CLOSING: "#cc79a7",
    State.CLOSED: "#555555",
}
SHAPES = {
    State.UNKNOWN: "M-.8 0a.8.8 0 1 0 1.6 0a.8.8 0 1 0-1.6 0M-.56 .56L.56-.56",
    State.EARLY: "M-.6 0a.6.6 0 1 0 1.2 0a.6.6 0 1 0-1.2 0",
    State.APPROACHING: "M0-1L1 .8H-1Z",
    State.OPEN: "M0-1.25L.37-.45L1.2-.35L.58.25L.75 1.1L0 .68L-.75 1.1L-.58.25L-1.2-.35L-.37-.45Z",
    State.CLOSING: "M0-1.1L1.1 0L0 1.1L-1.1 0Z",
    State.CLOSED: "M-.65-.65H.65V.65H-.65Z",
}
_GRID_M = 5


def lay_out(trees: Sequence[Assessment]) -> dict[str, complex]:
    """Metres north + i east of the first tree that has a position. If none has, they stand in rows by name."""
    placed = {each.tree: each.position for each in trees if each.position}
    if origin := next(iter(placed.values()), None):
        return {name: metres_between(origin, position) for name, position in placed.items()}
    row = math.ceil(math.sqrt(2 * len(trees)))
    return {each.tree: _GRID_M * complex(-(index // row), index % row) for index, each in enumerate(trees)}
