"""The training loop, built on ultralytics' loss and weight averaging.

Ultralytics' own trainer is not used. It rebuilds models from YAML, which undoes pruning. It also saves pickles, writes
caches beside the user's labels, and does not use the channels-last kernels on a CPU.
"""

import copy
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from ultralytics.utils.torch_utils import ModelEMA

from gfm_ros.core.errors import ConfigError
from gfm_ros.training.deploy import to_input
from gfm_ros.training.global_settings import flush_denormals, seeded, single_threaded_opencv
from gfm_ros.training.losses import OverlapLoss, build_criterion
from gfm_ros.training.network import Network
from gfm_ros.training.optimizers import build_optimizers, learning_rate
from gfm_ros.training.pruning import penalise_scales
from gfm_ros.training.resume import Progress, ResumeState
from gfm_ros.training.samples import Batches

SAVE_EVERY_STEPS = 100
"""The most work that an interruption loses. Saving more often would spend more time on writing."""
_VALIDATIONS = 10
"""How many times a run with `keep_best` scores itself. Each is a pass over the val photos."""
_MAX_GRADIENT_NORM = 10.0
"""Gradients are clipped to this, so that one unusual batch cannot wreck the weights."""
_MAX_LOADER_WORKERS = 8
"""Processes that make batches for one GPU. Each has its own cache of photos, so more would cost memory."""
_AVERAGE_WINDOWS_PER_RUN = 25
"""The moving average of the weights spans about the run's steps divided by this. Longer is smoother, but lags."""
_MIN_AVERAGE_DECAY = 0.5
"""Keeps the decay positive in a run of only a few steps."""
_AVERAGE_RAMPS_PER_RUN = 20
"""The decay rises from zero, to forget the first weights. Its time constant is the run's steps divided by this."""


@dataclass(frozen=True)
class Step:
    """The outcome of one optimiser step."""

    number: int
    """Counted from 1."""
    losses: dict[str, float]
    """Each term of the loss, by ultralytics' name for it."""
    score: float | None
    """The score on val, if this step was validated."""


class Loop:
    """Trains a network in place. It saves its state as it runs, and a new loop with the same file resumes from there.

    Args:
        network: The network at the start of the run.
        batches: The training data, with the recipe.
        state_file: Where the state is kept.
        fingerprint: A hash of the run's data and settings.

    Raises:
        ConfigError: The state file is from a run with another fingerprint.
    """

    def __init__(self, network: Network, batches: Batches, state_file: Path, fingerprint: str) -> None:
        self._batches = batches
        self._recipe = batches.recipe
        self._device = torch.device(f"cuda:{batches.rank}" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self._device, memory_format=torch.channels_last).train()
        self._optimizers = build_optimizers(network, self._recipe)
        self._overlap_loss = OverlapLoss(self._recipe.box_loss, self._recipe.nwd).to(self._device)
        self._average = _moving_average(network, self._recipe.steps)
        self.result: Network = copy.deepcopy(self._average.ema) if self._recipe.keep_best else self._average.ema
        """The moving average of the weights: at its best with `keep_best`, and otherwise at its latest."""
        self.steps_done = 0
        """The number of steps taken, including those before a resume."""
        self.seconds = 0.0
        """The time that those steps took."""
        self._best_score = -1.0

        modules = {
            "network": self.network,
            "average": self._average.ema,
            "result": self.result,
            "loss": self._overlap_loss,
        }
        self._state = ResumeState(state_file, fingerprint, modules, self._optimizers)
        if state_file.exists():
            self.steps_done, self.seconds, self._best_score = self._state.restore()
            self._average.updates = self.steps_done

    def run(self, score: Callable[[Network], float]) -> Iterator[Step]:
        """Train to the recipe's last step, yielding after each.

        Args:
            score: Scores a network on val, where higher is better. It is only called with `keep_best`.

        Raises:
            ConfigError: The loss is no longer finite.
        """
        model: nn.Module = self.network
        if self._batches.processes > 1:
            model = nn.parallel.DistributedDataParallel(self.network)
        criterion = build_criterion(self.network, self._recipe, self._overlap_loss)
        started = time.perf_counter()
        for batch in self._remaining_batches():
            # Each step has its own seed, so that a resumed run draws the same numbers as an unbroken one.
            seed = hash((self._recipe.seed, self.steps_done, self._batches.rank))
            with flush_denormals(), seeded(seed):
                losses = self._train_on(batch, model, criterion)
                val_score = self._validate(score) if self._validation_is_due() else None
            self.seconds += time.perf_counter() - started
            if self._save_is_due():
                self._state.save(Progress(self.steps_done, self.seconds, self._best_score))
            yield Step(self.steps_done, losses, val_score)
            started = time.perf_counter()

    def _remaining_batches(self) -> Iterator[dict[str, Tensor]]:
        workers = 0  # On a CPU, the network itself needs every core.
        if self._device.type == "cuda":
            workers = min(_MAX_LOADER_WORKERS, (os.cpu_count() or 1) // self._batches.processes)
        steps = range(self.steps_done, self._recipe.steps)
        loader = DataLoader(self._batches, batch_size=None, sampler=steps, num_workers=workers)
        with single_threaded_opencv():  # The workers are forked here.
            return iter(loader)

    def _train_on(self, batch: dict[str, Tensor], model: nn.Module, criterion: Any) -> dict[str, float]:
        """Take one optimiser step, and return the terms of the loss."""
        if hasattr(criterion, "update"):
            # YOLO26 shifts weight between its two heads as its counter rises. This sets the counter to the step.
            criterion.updates = self.steps_done - 1
            criterion.update()
        batch = {name: tensor.to(self._device) for name, tensor in batch.items()}
        losses, terms = criterion(model(to_input(batch["img"])), batch)
        # The loss is a sum over samples, but gradients are averaged over processes.
        loss = losses.sum() * self._batches.processes
        if not loss.isfinite():
            raise ConfigError(f"Training diverged at step {self.steps_done + 1}: lower the recipe's learning_rate.")
        loss.backward()
        self._update_weights()
        self.steps_done += 1
        return {name: float(value) for name, value in terms.items()}

    def _update_weights(self) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        if self._recipe.sparsity:
            penalise_scales(self.network, self._recipe.sparsity)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self.steps_done, self._recipe)
            optimizer.step()
            optimizer.zero_grad()
        self._average.update(self.network)

    def _validation_is_due(self) -> bool:
        """Whether the last step completed one of `_VALIDATIONS` equal parts of the run."""
        if self._batches.rank != 0 or not self._recipe.keep_best:
            return False
        parts_done = self.steps_done * _VALIDATIONS // self._recipe.steps
        parts_done_before = (self.steps_done - 1) * _VALIDATIONS // self._recipe.steps
        return parts_done > parts_done_before

    def _validate(self, score: Callable[[Network], float]) -> float:
        """Score the averaged weights, and keep them if they are the best so far."""
        val_score = score(self._average.ema)
        if val_score >= self._best_score:
            self._best_score = val_score
            self.result.load_state_dict(self._average.ema.state_dict())
        return val_score

    def _save_is_due(self) -> bool:
        if self._batches.rank != 0:
            return False
        return self.steps_done % SAVE_EVERY_STEPS == 0 or self.steps_done == self._recipe.steps


def _moving_average(network: Network, steps: int) -> ModelEMA:
    """Return an exponential moving average of the weights, scaled to the length of the run."""
    decay = max(_MIN_AVERAGE_DECAY, 1 - _AVERAGE_WINDOWS_PER_RUN / steps)
    return ModelEMA(network, decay=decay, tau=steps / _AVERAGE_RAMPS_PER_RUN)
