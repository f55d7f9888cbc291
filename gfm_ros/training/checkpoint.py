"""Checkpoints: safetensors, with the layout and the model's description as JSON metadata. Never a pickle."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from gfm_ros.core.errors import ModelError
from gfm_ros.detect.info import METADATA_KEY, ModelInfo, parse_info
from gfm_ros.io.atomic import atomic_write
from gfm_ros.io.resources import locate
from gfm_ros.training.layout import parse_layout
from gfm_ros.training.network import Network


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    with atomic_write(path) as scratch:
        scratch.write_bytes(save({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name).clone() for name in file.offset_keys()}, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} is not a readable safetensors checkpoint ({error}).") from error


def save_checkpoint(path: Path, network: Network, info: ModelInfo) -> None:
    """Filters are stored as half floats, which halves the file; normalisation statistics keep their precision."""
    info = info.model_copy(update={"parameters": network.size(), "gflops": round(network.gflops(), 3)})
    tensors = {name: each.half() if each.ndim == 4 else each for name, each in network.state_dict().items()}
    write_tensors(path, tensors, {METADATA_KEY: info.model_dump_json(), "layout": network.layout.model_dump_json()})


def load_checkpoint(name_or_path: str | Path) -> tuple[Network, ModelInfo]:
    """Rebuild a shipped model, or a checkpoint file, ready to train or export."""
    path = locate(name_or_path, folder="weights", suffix=".safetensors", kind="checkpoint")
    tensors, metadata = read_tensors(path)
    info = parse_info(metadata.get(METADATA_KEY), path)
    try:
        network = Network(parse_layout(json.loads(metadata["layout"]), origin=path), info.stages)
        _take_shapes(network, tensors)
        network.load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} does not match the layout that it describes.") from error
    return network, info


def _take_shapes(network: Network, tensors: dict[str, Tensor]) -> None:
    """A pruned network is its layout with fewer channels, and the tensors' shapes say how many."""
    for name, each in [*network.named_parameters(), *network.named_buffers()]:
        each.data = each.new_empty(tensors[name].shape)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            if module.groups == module.out_channels == module.in_channels > 1:
                module.groups = len(module.weight)
            module.out_channels, module.in_channels = len(module.weight), module.weight.shape[1] * module.groups
        elif isinstance(module, nn.BatchNorm2d):
            module.num_features = len(module.weight)


@torch.no_grad()
def retarget(network: Network, stages: Sequence[str]) -> None:
    """Give a trained network other stages. A stage that it knows keeps its filters; a new one starts as their mean."""
    for branch in [*network.head.cv3, *getattr(network.head, "one2one_cv3", ())]:
        old = branch[-1]
        branch[-1] = nn.Conv2d(old.in_channels, len(stages), 1)
        for new, known in zip(branch[-1].parameters(), old.parameters(), strict=True):
            rows = dict(zip(network.stages, known, strict=True))
            new.copy_(torch.stack([rows.get(stage, known.mean(dim=0)) for stage in stages]))
    network.name_stages(stages)
