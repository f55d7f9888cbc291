"""Train, prune and export networks. This is the only package that imports torch, ultralytics and torch-pruning."""

from importlib.util import find_spec

from gfm_ros.core.errors import SetupError
from gfm_ros.io.telemetry import silence_openvino, silence_ultralytics

if not all(find_spec(name) for name in ("torch", "torch_pruning", "ultralytics", "nncf", "safetensors")):
    raise SetupError("Training and export need the 'train' extra. In the repository, run: pip install '.[train]'")

silence_openvino()
silence_ultralytics()

# This imports torch, which must come first: ultralytics sets OMP_NUM_THREADS=1, and torch would then use one core.
from gfm_ros.training.global_settings import undo_ultralytics_settings  # noqa: E402

with undo_ultralytics_settings():
    import ultralytics  # noqa: F401
