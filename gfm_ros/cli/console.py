"""Results go to stdout; progress and notes go to stderr."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from gfm_ros.core.errors import ConfigError

T = TypeVar("T")


def print_note(text: object) -> None:
    print(text, file=sys.stderr)


def show(renderable: object) -> None:
    """Print a table, at its natural width when no terminal limits it."""
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 200).print(renderable)


def progress(items: Iterable[T], description: str, total: int | None = None, *, done: int = 0) -> Iterator[T]:
    """Yield `items` under a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    # Results that go to a pipe must not be pulled into the bar's stream.
    with Progress(
        *columns,
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)


def new_folder(folder: Path) -> Path:
    """Accept only a folder that holds nothing, and leave it for the writer to make."""
    if folder.exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise ConfigError(f"{folder} exists already: name a new folder.")
        folder.rmdir()
    return folder
