"""Run a command, then print its exit code, seconds and peak kilobytes on a last line: stopwatch.py COMMAND...

Linux counts a parent's memory in the peak of a child that it starts. A benchmark holds large images, so it has this
small process start the command instead.
"""

import resource
import subprocess
import sys
import time


def main() -> None:
    started = time.perf_counter()
    exit_code = subprocess.call(sys.argv[1:])
    seconds = time.perf_counter() - started
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"\n{exit_code} {seconds} {peak_kb}")


if __name__ == "__main__":
    main()
