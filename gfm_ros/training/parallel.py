"""Train on several GPUs: this process takes the first, and one more process is started for each of the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed
from torch.multiprocessing.spawn import spawn


@contextmanager
def process_group(size: int, work: Callable[[int], None]) -> Iterator[None]:
    """Run the block as rank 0 of a `torch.distributed` group, and then wait for the other ranks.

    Args:
        size: The number of processes, this one included. With 1, no group is made.
        work: What each other process calls, with its rank. It must be picklable.
    """
    if size == 1:
        yield
        return
    with TemporaryDirectory() as folder:
        rendezvous = Path(folder, "rendezvous").as_uri()
        workers = spawn(_run_worker, args=(size, rendezvous, work), nprocs=size - 1, join=False)
        try:
            with _join_group(0, size, rendezvous):
                yield
            while not workers.join():  # It returns whenever one ends, and is true once all have.
                pass
        finally:
            for process in workers.processes:
                process.kill()


def _run_worker(index: int, size: int, rendezvous: str, work: Callable[[int], None]) -> None:
    rank = index + 1
    with _join_group(rank, size, rendezvous):
        work(rank)


@contextmanager
def _join_group(rank: int, size: int, rendezvous: str) -> Iterator[None]:
    backend = "gloo"
    if torch.cuda.is_available():
        backend = "nccl"
        torch.cuda.set_device(rank)
    distributed.init_process_group(backend, rendezvous, world_size=size, rank=rank)
    try:
        yield
    finally:
        distributed.destroy_process_group()
