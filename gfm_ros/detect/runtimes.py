"""Run an ONNX graph in OpenVINO or ONNX Runtime. Several threads may do so at once."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gfm_ros.core.capture import content_id
from gfm_ros.core.errors import ConfigError, ModelError, SetupError
from gfm_ros.detect.decode import Floats
from gfm_ros.io.telemetry import silence_onnxruntime, silence_openvino

MAX_MODEL_BYTES = 2**30
MAX_STREAMS = 8
_SHAPES = 12
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}


class Runtime(ABC):
    """With `throughput`, each core runs a frame of its own; without, they all work on one."""

    name: str
    metadata: Mapping[str, str]
    input_shape: Sequence[int | None]

    def __init__(self, path: Path, *, throughput: bool) -> None:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path} is larger than the limit of 1 GiB.")
        # Given bytes and no path, neither runtime finds files beside the model.
        self._data = path.read_bytes()
        self.identity = content_id(self._data)[:16]
        self.streams = min(_cores(), MAX_STREAMS) if throughput else 1

    @abstractmethod
    def run(self, tensor: NDArray[Any]) -> Sequence[Floats]:
        """Return the outputs, valid until this thread's next call."""


class OpenVino(Runtime):
    """Compiles the network once for each shape of frame, since fixed shapes run faster."""

    name = "OpenVINO"

    def __init__(self, path: Path, *, throughput: bool) -> None:
        super().__init__(path, throughput=throughput)
        silence_openvino()
        import openvino

        self._core = openvino.Core()
        try:
            self._model = self._core.read_model(self._data)
            shape = self._model.input().partial_shape
        except RuntimeError as error:
            raise ModelError(f"{path} is not a readable ONNX model.") from error
        found = self._model.get_rt_info("framework").astype(dict) if self._model.has_rt_info("framework") else {}
        self.metadata = {key: value.astype(str) for key, value in found.items()}
        self.input_shape = [side.get_length() if side.is_static else None for side in shape]
        self._compiled, self._lock = lru_cache(_SHAPES)(self._compile), threading.Lock()

    def _compile(self, shape: tuple[int, ...]) -> tuple[Any, threading.local]:
        model = self._model.clone()
        model.reshape(list(shape))
        # Without the precision hint, CPUs with bfloat16 or half floats would each give slightly different boxes.
        options = {"NUM_STREAMS": str(self.streams), "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        hint = {"PERFORMANCE_HINT": "THROUGHPUT" if self.streams > 1 else "LATENCY"}
        return self._core.compile_model(model, "CPU", options | hint), threading.local()

    def run(self, tensor: NDArray[Any]) -> Sequence[Floats]:
        with self._lock:
            compiled, mine = self._compiled(tensor.shape)
            # OpenVINO's bindings set themselves up on first use, and deadlock if two threads do that at once.
            if not hasattr(mine, "infer"):
                mine.infer = partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)
                return mine.infer([tensor]).to_tuple()
        return mine.infer([tensor]).to_tuple()


class OnnxRuntime(Runtime):
    name = "ONNX Runtime"

    def __init__(self, path: Path, device: str, *, throughput: bool) -> None:
        super().__init__(path, throughput=throughput)
        if not find_spec("onnxruntime"):
            raise SetupError("ONNX Runtime is not installed: pip install onnxruntime, or onnxruntime-gpu for CUDA.")
        silence_onnxruntime()
        import onnxruntime

        missing = SetupError(f"The device '{device}' is not available. It needs onnxruntime-gpu and a working driver.")
        if (provider := _PROVIDERS[device]) not in onnxruntime.get_available_providers():
            raise missing
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = max(1, _cores() // self.streams), 3
        providers = [provider, *([_PROVIDERS["cuda"]] if device == "tensorrt" else [])]
        try:
            self._session = onnxruntime.InferenceSession(self._data, options, providers)
        except Exception as error:  # Its errors share no base class.
            raise ModelError(f"{path} is not a readable ONNX model.") from error
        # It falls back to the CPU by itself when a driver fails.
        if provider not in self._session.get_providers():
            raise missing
        self._session.disable_fallback()
        self.metadata, given = self._session.get_modelmeta().custom_metadata_map, self._session.get_inputs()[0]
        self._input, self.input_shape = given.name, [side if isinstance(side, int) else None for side in given.shape]

    def run(self, tensor: NDArray[Any]) -> Sequence[Floats]:
        return self._session.run(None, {self._input: tensor})


def open_runtime(path: Path, *, backend: str = "", device: str = "", throughput: bool = False) -> Runtime:
    """The default is OpenVINO on a CPU, and ONNX Runtime on any other device."""
    if (device := device or "cpu") not in _PROVIDERS:
        raise ConfigError(f"'{device}' is not a device: choose from {', '.join(_PROVIDERS)}.")
    if backend == "onnxruntime" or (not backend and device != "cpu"):
        return OnnxRuntime(path, device, throughput=throughput)
    if backend not in {"", "openvino"}:
        raise ConfigError(f"'{backend}' is not a back end: choose openvino or onnxruntime.")
    if device != "cpu":
        raise ConfigError(f"OpenVINO does not run on '{device}': use the back end onnxruntime.")
    return OpenVino(path, throughput=throughput)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
