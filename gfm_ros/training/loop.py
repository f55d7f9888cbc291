"""The training loop, on ultralytics' loss and weight averaging.

Ultralytics' own trainer is not used: it rebuilds models from YAML, which undoes pruning, saves pickles, writes caches
beside the user's labels, and keeps a CPU off the channels-last kernels.
"""

import copy
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from ultralytics.utils.torch_utils import ModelEMA

from gfm_ros.core.errors import ConfigError
from gfm_ros.training.checkpoint import read_tensors, write_tensors
from gfm_ros.training.deploy import to_input
from gfm_ros.training.losses import OverlapLoss, build_criterion
from gfm_ros.training.network import Network
from gfm_ros.training.optimizers import build_optimizers, learning_rate
from gfm_ros.training.pruning import penalise_scales
from gfm_ros.training.samples import Batches

SAVE_EVERY = 100
_TRIES = 10


@dataclass(frozen=True)
class Step:
    """One optimiser step, counted from 1."""

    number: int
    losses: dict[str, float]
    score: float | None
    """On val, at the steps where a best is looked for."""


class Loop:
    """Trains `network`. Its whole state goes to `state_file` as it runs, and a new loop carries on from there."""

    def __init__(self, network: Network, batches: Batches, state_file: Path, fingerprint: str) -> None:
        self.batches, self.recipe = batches, batches.recipe
        self.state_file, self.fingerprint = state_file, fingerprint
        self._rank = batches.part[0]
        self.device = torch.device(f"cuda:{self._rank}" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last).train()
        self.optimizers = build_optimizers(network, self.recipe)
        self._overlap = OverlapLoss(self.recipe.box_loss, self.recipe.nwd).to(self.device)
        self._average = ModelEMA(network, decay=1 - min(0.5, 25 / self.recipe.steps), tau=self.recipe.steps / 20)
        self.result: Network = copy.deepcopy(self._average.ema) if self.recipe.keep_best else self._average.ema
        """The running average of the weights, at its best or its last."""
        self.done, self.seconds, self._best = 0, 0.0, -1.0
        if state_file.exists():
            self._restore()

    def run(self, score: Callable[[Network], float]) -> Iterator[Step]:
        """Train to the recipe's last step. `score` judges a network on val."""
        torch.set_flush_denormal(True)
        recipe, forward = self.recipe, self.network
        if self.batches.part[1] > 1:
            forward = nn.parallel.DistributedDataParallel(self.network)
        criterion = build_criterion(self.network, recipe, self._overlap)
        workers = min(8, (os.cpu_count() or 1) // self.batches.part[1]) if self.device.type == "cuda" else 0
        started = time.perf_counter()
        for batch in DataLoader(self.batches, None, sampler=range(self.done, recipe.steps), num_workers=workers):
            torch.manual_seed(hash((recipe.seed, self.done, self._rank)))
            if hasattr(criterion, "update"):
                criterion.updates = self.done - 1
                criterion.update()
            batch = {name: each.to(self.device) for name, each in batch.items()}
            loss, parts = criterion(forward(to_input(batch["img"])), batch)
            self._step(loss.sum() * self.batches.part[1])

            result = None
            if self._rank == 0 and recipe.keep_best and self.done * _TRIES % recipe.steps < _TRIES:
                result = score(self._average.ema)
                if result >= self._best:
                    self._best = result
                    self.result.load_state_dict(self._average.ema.state_dict())
            self.seconds += time.perf_counter() - started
            if self._rank == 0 and (self.done % SAVE_EVERY == 0 or self.done == recipe.steps):
                self._save()
            yield Step(self.done, {name: float(value) for name, value in parts.items()}, result)
            started = time.perf_counter()

    def _step(self, loss: Tensor) -> None:
        if not loss.isfinite():
            raise ConfigError(f"Training diverged at step {self.done + 1}: lower the recipe's learning_rate.")
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 10.0)
        if self.recipe.sparsity:
            penalise_scales(self.network, self.recipe.sparsity)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self.done, self.recipe)
            optimizer.step()
            optimizer.zero_grad()
        self._average.update(self.network)
        self.done += 1

    def _modules(self) -> dict[str, nn.Module]:
        return {"network": self.network, "average": self._average.ema, "result": self.result, "loss": self._overlap}

    def _save(self) -> None:
        groups = {name: module.state_dict() for name, module in self._modules().items()}
        for number, optimizer in enumerate(self.optimizers):
            groups |= {f"{number}/{index}": state for index, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}:{name}": each.clone() for group, state in groups.items() for name, each in state.items()}
        metadata = {"fingerprint": self.fingerprint, "done": self.done, "seconds": self.seconds, "best": self._best}
        write_tensors(self.state_file, tensors, {name: str(value) for name, value in metadata.items()})

    def _restore(self) -> None:
        tensors, metadata = read_tensors(self.state_file)
        if metadata.get("fingerprint") != self.fingerprint:
            raise ConfigError(
                f"{self.state_file.parent} holds a run with other data or settings. Give --out a new folder."
            )
        groups: dict[str, dict[str, Tensor]] = {}
        for key, each in tensors.items():
            group, name = key.split(":")
            groups.setdefault(group, {})[name] = each
        for name, module in self._modules().items():
            module.load_state_dict(groups[name])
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
        self.seconds, self._best = float(metadata["seconds"]), float(metadata["best"])
