"""How far each folder's ripe share is from the labels', for strawberry val in folders of ten by rising ripeness."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test"))
from support import GFM, ripe_share_folders


def main() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    with TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        truth = ripe_share_folders(photos)
        print("labels ", *(f"{share:.2f}" for share in truth.values()))
        for command in (["survey"], ["live", "--once", "--source"]):
            store = ["--store", str(Path(scratch, f"{command[0]}.db"))]
            options = ["--model", "strawberry", "--date", "2027-01-01", *store]
            subprocess.run([*GFM, *command, str(photos), *options], check=True, capture_output=True)
            trees = json.loads(subprocess.check_output([*GFM, "status", "--json", *store]))["trees"]
            errors = [abs(each["shares"]["ripe"] - truth[each["tree"]]) for each in trees]
            shares = (f"{each['shares']['ripe']:.2f}" for each in trees)
            print(f"{command[0]:7}", *shares, f"mean error {np.mean(errors):.3f}, worst {max(errors):.3f}")


if __name__ == "__main__":
    main()
