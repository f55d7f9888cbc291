"""Compare the ripe share that gfm_ros reports with that of the labels, through `gfm survey` and through the nodes.

The strawberry val photos are sorted by ripeness into folders of ten, and each folder stands for a tree.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gfm_ros
from harness.processes import GFM, isolate_ros, measure

# The tests check the same folders.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test"))
from support import ripe_share_folders

_DATE = "2027-01-01"
"""The photos carry no capture time, so they are all given one day. Any would do."""


def _read_ripe_shares(store: Path) -> dict[str, float]:
    with gfm_ros.Season(store) as season:
        return {tree.tree: tree.shares["ripe"] for tree in season.status()}


def _print_shares(name: str, shares: dict[str, float], *remarks: str) -> None:
    print(f"{name:7}", *(f"{share:.2f}" for share in shares.values()), *remarks)


def main() -> None:
    isolate_ros()
    with TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        true_shares = ripe_share_folders(photos)
        _print_shares("labels", true_shares)
        commands = {"survey": ["survey", photos], "live": ["live", "--once", "--source", photos]}
        for name, arguments in commands.items():
            store = Path(scratch, f"{name}.db")
            measure(f"gfm {name}", [*GFM, *arguments, "--model", "strawberry", "--date", _DATE, "--store", store])
            shares = _read_ripe_shares(store)
            errors = [abs(share - true_shares[tree]) for tree, share in shares.items()]
            _print_shares(name, shares, f"mean error {np.mean(errors):.3f}, worst {max(errors):.3f}")


if __name__ == "__main__":
    main()
