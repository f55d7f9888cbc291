"""The `plan_launch` executable, which does for the launch file what needs gfm_ros's libraries.

It reads one JSON request from stdin, and writes one JSON answer to stdout:

- `{"ask": "arguments"}` gets each launch argument's default and description.
- `{"ask": "plan", "arguments": {...}, "scratch": "FOLDER"}` gets a `Plan`.
"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gfm_ros.core.errors import GfmError
from gfm_ros.nodes.launch_arguments import describe_arguments


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Return the answer to one request."""
    if request["ask"] == "arguments":
        return describe_arguments()
    from gfm_ros.nodes.plan import make_plan  # Slow to import, and `--show-args` does not need it.

    return asdict(make_plan(request["arguments"], Path(request["scratch"])))


def main() -> None:
    """Answer the request on stdin, or exit with a message."""
    try:
        with redirect_stdout(sys.stderr):  # A library's chatter must not get into the answer.
            reply = answer(json.load(sys.stdin))
    except GfmError as error:
        sys.exit(str(error))
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
