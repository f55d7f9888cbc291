"""Results go to stdout; progress and notes go to stderr."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_PIPE_WIDTH = 200
"""Columns for a table that goes to a file or a pipe, so that it is not wrapped."""


class _NoteHandler(logging.Handler):
    """Looks stderr up for each record, since a progress bar replaces it in order to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print_note(record.getMessage())


def show_log() -> None:
    """Print what the library logs as notes."""
    log = logging.getLogger("gfm_ros")
    log.setLevel(logging.INFO)
    log.addHandler(_NoteHandler())
    log.propagate = False


def print_note(text: object) -> None:
    """Print something that is not the command's result."""
    print(text, file=sys.stderr)


def print_table(table: object) -> None:
    """Print a Rich table."""
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def progress(items: Iterable[T], /, *, desc: str, total: int | None, initial: int = 0) -> Iterator[T]:
    """Yield `items` under a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),  # Results that go to a pipe must not be pulled into the bar's stream.
    ) as bar:
        task = bar.add_task(desc, total=total, completed=initial)
        for item in items:
            yield item
            bar.advance(task)
