"""Make weights. The only package that imports torch, ultralytics and torch-pruning."""

from importlib.util import find_spec

from gfm_ros.core.errors import SetupError
from gfm_ros.io.telemetry import silence_openvino, silence_ultralytics

if not all(find_spec(name) for name in ("torch", "torch_pruning", "ultralytics", "nncf", "safetensors")):
    raise SetupError("Training and export need the 'train' extra. In the repository, run: pip install '.[train]'")

silence_openvino()
silence_ultralytics()

# Ultralytics sets OMP_NUM_THREADS=1 as it is imported, which pins torch to one core unless torch is there first.
import torch  # noqa: E402, F401
from PIL import Image  # noqa: E402

# It also replaces Image.open with one that answers a damaged photo by trying to install a HEIF reader.
_open = Image.open
import ultralytics  # noqa: E402, F401

Image.open = _open
