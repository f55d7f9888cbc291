"""Train on several GPUs: this process takes the first, and one more is started for each of the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed
from torch.multiprocessing.spawn import spawn


@contextmanager
def process_group(size: int, work: Callable[[int], None]) -> Iterator[None]:
    """Run the block as rank 0 while other processes call `work` with ranks 1 to `size` - 1."""
    if size == 1:
        yield
        return
    with TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting").as_uri()
        helpers = spawn(_helper, (size, meeting, work), size - 1, join=False)
        try:
            with _member(0, size, meeting):
                yield
            while not helpers.join():
                pass
        finally:
            for process in helpers.processes:
                process.kill()


def _helper(index: int, size: int, meeting: str, work: Callable[[int], None]) -> None:
    with _member(index + 1, size, meeting):
        work(index + 1)


@contextmanager
def _member(rank: int, size: int, meeting: str) -> Iterator[None]:
    if torch.cuda.is_available():
        torch.cuda.set_device(rank)
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", meeting, world_size=size, rank=rank)
    try:
        yield
    finally:
        distributed.destroy_process_group()
