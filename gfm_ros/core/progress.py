"""How a long job tells its caller how far it has got."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    """Passes a job's items through, and may show their progress. `tqdm.tqdm` is one."""

    def __call__(self, items: Iterable[T], /, *, desc: str, total: int | None, initial: int = 0) -> Iterable[T]:
        """Return the same items. `desc` names the job, of whose `total` items `initial` were done before."""


def no_progress(items: Iterable[T], /, *, desc: str, total: int | None, initial: int = 0) -> Iterable[T]:
    """Show nothing."""
    return items
