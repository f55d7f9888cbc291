"""Save the state of a training run, and restore it so that the run carries on as if it had never stopped.

The file is safetensors. A key is `OWNER:NAME`, where the owner is a module's name, or `OPTIMISER/PARAMETER` as two
indices.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from gfm_ros.core.errors import ConfigError
from gfm_ros.training.checkpoint import read_tensors, write_tensors


class Progress(NamedTuple):
    """How far a run has come."""

    steps_done: int
    seconds: float
    best_score: float


@dataclass(frozen=True)
class ResumeState:
    """The parts of a run that change as it trains, and the file that keeps them."""

    path: Path
    fingerprint: str
    """A hash of the run's data and settings."""
    modules: Mapping[str, nn.Module]
    optimizers: Sequence[Optimizer]

    def save(self, progress: Progress) -> None:
        """Replace the file atomically."""
        states = {name: module.state_dict() for name, module in self.modules.items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                states[f"{number}/{index}"] = state
        tensors = {}
        for owner, state in states.items():
            for name, tensor in state.items():
                tensors[f"{owner}:{name}"] = tensor.clone()  # safetensors refuses tensors that share memory.
        metadata = {
            "fingerprint": self.fingerprint,
            "done": str(progress.steps_done),
            "seconds": str(progress.seconds),
            "best": str(progress.best_score),
        }
        write_tensors(self.path, tensors, metadata)

    def restore(self) -> Progress:
        """Load the file into the modules and optimisers.

        Raises:
            ConfigError: The file is from a run with another fingerprint.
            ModelError: The file is damaged.
        """
        tensors, metadata = read_tensors(self.path)
        if metadata.get("fingerprint") != self.fingerprint:
            raise ConfigError(f"{self.path.parent} holds a run with other data or settings. Give --out a new folder.")
        states: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            owner, name = key.split(":")
            states[owner][name] = tensor

        for name, module in self.modules.items():
            module.load_state_dict(states[name])
        for number, optimizer in enumerate(self.optimizers):
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            state = {
                index: _in_memory_format_of(parameter, states[f"{number}/{index}"])
                for index, parameter in enumerate(parameters)
            }
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        return Progress(int(metadata["done"]), float(metadata["seconds"]), float(metadata["best"]))


def _in_memory_format_of(parameter: Tensor, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Lay a parameter's optimiser moments out in memory as the parameter is, which fused kernels require."""
    converted = dict(state)
    for name, tensor in state.items():
        if tensor.shape == parameter.shape:
            converted[name] = torch.empty_like(parameter).copy_(tensor)
    return converted
