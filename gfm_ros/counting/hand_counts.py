"""Enter counts that were made by hand in a season, as visits of their own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.times import in_zone, to_timestamp
from gfm_ros.counting.batch import outlying_days
from gfm_ros.counting.count_tables import CountRow, by_tree_and_day
from gfm_ros.store.hand_counts import HandCount
from gfm_ros.store.store import Store
from gfm_ros.trees.naming import TreeNamer


@dataclass
class CountsRecorded:
    """How many counts were new, took the place of another for the same tree and day, or were stored already."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0


def record_counts(store: Store, rows: Sequence[CountRow]) -> CountsRecorded:
    """Store each row in place of its tree's count for that local day: all of them, or none.

    Raises:
        ConfigError: A tree is not on the tree list, or has two different counts on one day.
        StoreError: The season is simulated.
    """
    recorded = CountsRecorded()
    if not rows:
        return recorded
    with store.transaction(write=True):
        if listed := store.trees.all():
            namer = TreeNamer(listed)
            rows = [_as_listed(row, namer) for row in rows]
        store.claim_origin(simulated=False)
        days = [in_zone(row.time, store.zone).date() for row in rows]
        for (tree, day), row in by_tree_and_day(rows, days).items():
            count = HandCount(tree, to_timestamp(row.time, store.zone), row.counts)
            stored = store.hand_counts.on_day(tree, day, store.zone)
            if count in stored:
                recorded.unchanged += 1
                continue
            if stored:
                store.hand_counts.delete(tree, day, store.zone)
                recorded.replaced += 1
            else:
                recorded.added += 1
            store.hand_counts.add(count)
    return recorded


def misdated(rows: Sequence[CountRow]) -> list[CountRow]:
    """Return the few rows that are dated far from the rest, as by a slip in the year."""
    days = outlying_days(Counter(row.time.toordinal() for row in rows))
    return [row for row in rows if row.time.toordinal() in days]


def _as_listed(row: CountRow, namer: TreeNamer) -> CountRow:
    name = namer.find_listed(row.tree)
    if not name:
        raise ConfigError(f"{row.where}: '{row.tree}' is not on the tree list. Correct the name, or add the tree.")
    return row._replace(tree=name)
