"""The `trees` table: the tree list."""

import json

from gfm_ros.core.capture import Position
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.store.database import Database

_COLUMNS = "tree, lat, lon, elevation, block, radius, height, attributes"


class TreeTable:
    """The tree list, in the order in which the user gave it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> TreeList:
        """Return the list, which is empty if the season has none."""
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM trees ORDER BY rowid")
        trees = {}
        for name, lat, lon, elevation, block, radius, height, attributes in rows:
            position = None if lat is None else Position(lat, lon, elevation)
            trees[name] = Tree(position, block, radius, height, json.loads(attributes))
        return trees

    def blocks(self) -> dict[str, str]:
        """Return the block of each tree that has one."""
        rows = self._database.rows("SELECT tree, block FROM trees WHERE block > ''")
        return {row["tree"]: row["block"] for row in rows}

    def replace(self, trees: TreeList) -> None:
        """Store a list in place of the one before."""
        with self._database.transaction(write=True) as sql:
            sql.execute("DELETE FROM trees")
            for name, tree in trees.items():
                position = tree.position
                place = (position.lat, position.lon, position.alt) if position else (None, None, None)
                row = [name, *place, tree.block, tree.radius, tree.height, json.dumps(dict(tree.attributes))]
                sql.execute(f"INSERT INTO trees ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
