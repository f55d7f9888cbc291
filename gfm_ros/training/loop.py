"""The training loop, on ultralytics' loss and weight averaging.

Ultralytics' own trainer is not used: it rebuilds models from YAML, saves pickles, writes caches beside the user's
labels, and keeps a CPU off the channels-last kernels.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import torch
from ultralytics.utils.torch_utils import ModelEMA

from gfm_ros.errors import ConfigError
from gfm_ros.training.checkpoint import read_tensors, write_tensors
from gfm_ros.training.deploy import to_input
from gfm_ros.training.network import Network
from gfm_ros.training.optimizers import build_optimizers, learning_rate
from gfm_ros.training.samples import Batches

SAVE_EVERY = 100


@dataclass(frozen=True)
class Step:
    """One optimiser step, counted from 1."""

    number: int
    losses: dict[str, float]


class Loop:
    """Trains `network`. Its whole state goes to `state_file` as it runs, and a new loop carries on from there."""

    def __init__(self, network: Network, batches: Batches, state_file: Path, fingerprint: str) -> None:
        self.batches, self.recipe = batches, batches.recipe
        self.state_file, self.fingerprint = state_file, fingerprint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last).train()
        self.network.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
        self.optimizers = build_optimizers(network, self.recipe)
        self._average = ModelEMA(network, decay=1 - min(0.5, 25 / self.recipe.steps), tau=self.recipe.steps / 20)
        self.done, self.seconds = 0, 0.0
        if state_file.exists():
            self._restore()

    @property
    def result(self) -> Network:
        """The running average of the weights, which is what gets exported."""
        return self._average.ema

    def __iter__(self) -> Iterator[Step]:
        torch.set_flush_denormal(True)
        criterion = self.network.init_criterion()
        while self.done < self.recipe.steps:
            started = time.perf_counter()
            batch = {name: each.to(self.device) for name, each in self.batches[self.done].items()}
            loss, parts = criterion(self.network(to_input(batch["img"])), batch)
            if not loss.isfinite().all():
                raise ConfigError(f"Training diverged at step {self.done + 1}: lower the recipe's learning_rate.")
            loss.sum().backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0)
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = learning_rate(self.done, self.recipe)
                optimizer.step()
                optimizer.zero_grad()
            self._average.update(self.network)
            self.done += 1
            self.seconds += time.perf_counter() - started
            if self.done % SAVE_EVERY == 0 or self.done == self.recipe.steps:
                self._save()
            yield Step(self.done, {name: float(value) for name, value in parts.items()})

    def _save(self) -> None:
        groups = {"network": self.network.state_dict(), "average": self.result.state_dict()}
        for number, optimizer in enumerate(self.optimizers):
            groups |= {f"{number}/{index}": state for index, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}:{name}": each for group, state in groups.items() for name, each in state.items()}
        metadata = {"fingerprint": self.fingerprint, "done": str(self.done), "seconds": str(self.seconds)}
        write_tensors(self.state_file, tensors, metadata)

    def _restore(self) -> None:
        tensors, metadata = read_tensors(self.state_file)
        if metadata.get("fingerprint") != self.fingerprint:
            raise ConfigError(
                f"{self.state_file.parent} holds a run with other data or settings. Give --out a new folder."
            )
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, each in tensors.items():
            group, name = key.split(":")
            groups.setdefault(group, {})[name] = each
        self.network.load_state_dict(groups["network"])
        self.result.load_state_dict(groups["average"])
        for number, optimizer in enumerate(self.optimizers):
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            # Fused kernels need each moment in the same memory order as its weight.
            state = {
                index: {
                    name: torch.empty_like(weight).copy_(each) if each.shape == weight.shape else each
                    for name, each in groups.get(f"{number}/{index}", {}).items()
                }
                for index, weight in enumerate(weights)
            }
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        self._average.updates = self.done = int(metadata["done"])
        self.seconds = float(metadata["seconds"])
