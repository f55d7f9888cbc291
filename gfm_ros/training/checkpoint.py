"""Read and write checkpoints: safetensors files, with the layout and the model's description as JSON metadata.

Pickles are never used, since loading one can run code.
"""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from gfm_ros.core.errors import ModelError
from gfm_ros.detect.info import METADATA_KEY, ModelInfo, parse_info
from gfm_ros.io.atomic import atomic_write
from gfm_ros.io.resources import locate
from gfm_ros.training.layout import parse_layout
from gfm_ros.training.network import Network

_LAYOUT_KEY = "layout"


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    """Write a safetensors file atomically. The tensors may be on any device."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_write(path) as scratch:
        scratch.write_bytes(save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return a safetensors file's tensors and metadata.

    Raises:
        ModelError: The file is missing, damaged or in another format.
    """
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            return tensors, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} is not a readable safetensors checkpoint ({error}).") from error


def save_checkpoint(path: Path, network: Network, info: ModelInfo) -> None:
    """Write a network, adding its size and cost to `info`.

    Convolution filters are stored as half floats, which halves the file. Everything else keeps its precision.
    """
    info = info.model_copy(update={"parameters": network.count_parameters(), "gflops": round(network.gflops(), 3)})
    tensors = {}
    for name, tensor in network.state_dict().items():
        is_filter = tensor.ndim == 4
        tensors[name] = tensor.half() if is_filter else tensor
    write_tensors(path, tensors, {METADATA_KEY: info.model_dump_json(), _LAYOUT_KEY: network.layout.model_dump_json()})


def load_checkpoint(name_or_path: str | Path) -> tuple[Network, ModelInfo]:
    """Rebuild a shipped model, or a checkpoint file, ready to train or export.

    Raises:
        ModelError: The file is damaged, or is not one of our checkpoints.
    """
    path = locate(name_or_path, folder="weights", suffix=".safetensors", kind="checkpoint")
    tensors, metadata = read_tensors(path)
    info = parse_info(metadata.get(METADATA_KEY), path)
    try:
        layout = parse_layout(json.loads(metadata[_LAYOUT_KEY]), origin=path)
        network = Network(layout, info.stages)
        _resize_to_fit(network, tensors)
        network.load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} does not match the layout that it describes.") from error
    return network, info


def _resize_to_fit(network: Network, tensors: dict[str, Tensor]) -> None:
    """Give each layer the channels that its tensors have. A pruned network has fewer than its layout says."""
    for name, tensor in [*network.named_parameters(), *network.named_buffers()]:
        tensor.data = tensor.new_empty(tensors[name].shape)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            out_channels = module.weight.shape[0]
            is_depthwise = module.groups == module.out_channels == module.in_channels > 1
            if is_depthwise:
                module.groups = out_channels
            module.out_channels = out_channels
            module.in_channels = module.weight.shape[1] * module.groups
        elif isinstance(module, nn.BatchNorm2d):
            module.num_features = len(module.weight)
