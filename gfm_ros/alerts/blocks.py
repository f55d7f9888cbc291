"""A block's state, from those of its trees."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gfm_ros.alerts.alert import AlertKind
from gfm_ros.maturity.assess import State

_QUORUM = 3
"""A block has a state once this many of its trees have one, or all if it has fewer."""
_FALL_BACK = 0.5
"""A block goes back once only this fraction of the trees that its state needs are still there, so it does not flap."""


class BlockNews(NamedTuple):
    """A change in a block's state."""

    kind: AlertKind | None
    """None if it is not worth an alert, as when a block that had closed begins again."""
    state: State
    reached: int
    """Trees at the state that the alert is about, or past it."""
    known: int


class BlockStates:
    """Keeps count of each block's trees by state."""

    def __init__(self) -> None:
        self._blocks: Mapping[str, str] = {}
        self._states: dict[str, State] = {}
        self._counts: dict[str, Counter[State]] = defaultdict(Counter)
        self._sizes: Counter[str] = Counter()
        self._unheard: dict[str, set[str]] = defaultdict(set)
        """By block, its trees with visits whose states have not been given yet."""

    def reload(self, blocks: Mapping[str, str], visited: Iterable[str]) -> None:
        """Take up each tree's block, and which trees have visits."""
        self._blocks = blocks
        self._sizes = Counter(blocks.values())
        self._counts.clear()
        for tree, state in self._states.items():
            self._counts[blocks.get(tree, "")][state] += 1
        self._unheard.clear()
        for tree in visited:
            if tree in blocks and tree not in self._states:
                self._unheard[blocks[tree]].add(tree)

    def update(self, tree: str, state: State) -> str:
        """Note a tree's state, and return its block, which is empty if it has none."""
        block = self._blocks.get(tree, "")
        if tree in self._states:
            self._counts[block][self._states[tree]] -= 1
        self._states[tree] = state
        self._counts[block][state] += 1
        self._unheard[block].discard(tree)
        return block

    def news(self, block: str, told: State, share: float) -> BlockNews | None:
        """Return how a block differs from what was last announced. It has got as far as this share of its trees."""
        counts = self._counts[block]
        # A tree that has not been heard of yet holds its block back, and may yet bear out what was announced.
        unheard = len(self._unheard[block])
        known = counts.total() - counts[State.UNKNOWN] + unheard
        reached = {state: sum(counts[later] for later in State if later >= state) for state in State}
        if known < min(_QUORUM, self._sizes[block]):
            return None
        state = max((each for each in State if reached[each] >= share * known), default=State.UNKNOWN)
        if state > max(told, State.EARLY):
            return BlockNews(AlertKind(state), state, reached[state], known)
        if told <= State.EARLY or reached[told] + unheard >= _FALL_BACK * share * known:
            return None
        if state.is_open:
            return BlockNews(AlertKind(state) if told is State.CLOSED else None, state, reached[state], known)
        return BlockNews(AlertKind.WITHDRAWN if told.is_open else None, state, reached[State.OPEN], known)
