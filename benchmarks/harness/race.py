"""Time several detectors on the same input. Each has its own process, and they take turns to use the cores."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harness.processes import exit_because_child_died
from harness.tables import print_row

RUNNER = [sys.executable, str(Path(__file__).parent.with_name("runner.py"))]
"""The command that runs one contestant."""
_PAUSE_S = 0.1
"""Between turns, so that the last contestant's threads stop spinning and free the cores."""


@dataclass(frozen=True)
class Contestant:
    """One row of a race's table."""

    name: str
    job: str
    """One of the jobs of runner.py."""
    model: str | Path

    @property
    def is_peer(self) -> bool:
        """Whether it is another project's detector, which ours is compared with."""
        return self.job.startswith("peer")


@dataclass
class _Results:
    """A contestant's figures over all the timed rounds. Each list has an item for each image."""

    total_ms: list[float] = field(default_factory=list)
    network_ms: list[float] = field(default_factory=list)
    """Empty where the network is not timed apart from the rest."""
    boxes: list[int] = field(default_factory=list)
    peak_mb: float = 0

    @property
    def median_ms(self) -> float:
        return float(np.median(self.total_ms))

    def add(self, other: "_Results") -> None:
        self.total_ms += other.total_ms
        self.network_ms += other.network_ms
        self.boxes += other.boxes
        self.peak_mb = max(self.peak_mb, other.peak_mb)


def race(title: str, contestants: Sequence[Contestant], shape: str, source: Path, rounds: int) -> Contestant:
    """Print a table of the contestants' times, and return the fastest peer.

    Args:
        title: The table's first heading.
        contestants: At least one must be a peer.
        shape: The network's input, as `HEIGHTxWIDTH`.
        source: The photo or the folder of photos to work on.
        rounds: How many turns of each contestant are timed. One more comes first, to warm up.
    """
    results = {contestant: _Results() for contestant in contestants}
    with ExitStack() as stack:
        runners = {contestant: stack.enter_context(_start(contestant, shape, source)) for contestant in results}
        for contestant, runner in runners.items():
            _take_turn(contestant, runner)
        for _ in range(rounds):
            for contestant, runner in runners.items():
                results[contestant].add(_take_turn(contestant, runner))

    peers = [contestant for contestant in contestants if contestant.is_peer]
    fastest_peer = min(peers, key=lambda peer: results[peer].median_ms)
    _print_table(title, results, results[fastest_peer].median_ms)
    return fastest_peer


@contextmanager
def _start(contestant: Contestant, shape: str, source: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start a contestant's process, which ends by itself when its stdin is closed."""
    command = [*RUNNER, contestant.job, str(contestant.model), shape, str(source)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as runner:
        try:
            yield runner
        except BaseException:
            runner.terminate()  # It may still be loading its model, and there is no reason to wait for that.
            raise


def _take_turn(contestant: Contestant, runner: subprocess.Popen[bytes]) -> _Results:
    """Have a contestant work through its input once."""
    time.sleep(_PAUSE_S)
    with suppress(BrokenPipeError):  # A dead runner is reported below, when its output ends.
        runner.stdin.write(b"\n")
    json_lines = (line for line in runner.stdout if line.startswith(b"{"))  # Libraries print other lines.
    answer = next(json_lines, None)
    if answer is None:
        exit_because_child_died(contestant.name, runner.wait())
    return _Results(**json.loads(answer))


def _print_table(title: str, results: dict[Contestant, _Results], peer_ms: float) -> None:
    headings = [title, "Median ms", "p99", "Speed", "Peak MB", "Boxes", "Outside the network"]
    print()
    print_row(*headings)
    print("|---" * len(headings) + "|")
    for contestant, result in results.items():
        outside_network = ""
        if result.network_ms:
            outside_network = f"{1 - np.median(result.network_ms) / result.median_ms:.0%}"
        print_row(
            contestant.name,
            f"{result.median_ms:.1f}",
            f"{np.percentile(result.total_ms, 99):.1f}",
            f"{peer_ms / result.median_ms:.2f}x",
            f"{result.peak_mb:.0f}",
            f"{np.mean(result.boxes):.0f}",
            outside_network,
        )
