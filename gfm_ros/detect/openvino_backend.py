"""Run an exported model in OpenVINO."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from gfm_ros.detect.decode import Floats
from gfm_ros.detect.info import METADATA_KEY, parse_info
from gfm_ros.errors import ModelError
from gfm_ros.ingest.frame import content_id
from gfm_ros.ingest.images import Pixels
from gfm_ros.offline import silence_openvino

silence_openvino()

import openvino as ov  # noqa: E402

# Without the precision hint, CPUs with bfloat16 or half floats would each give slightly different boxes.
_OPTIONS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}


class OpenVinoBackend:
    """Compiles the network once for each shape of frame, since fixed shapes run faster."""

    def __init__(self, path: Path) -> None:
        self._core = ov.Core()
        try:
            data = path.read_bytes()
            self._model = self._core.read_model(data)
        except (OSError, RuntimeError) as error:
            raise ModelError(f"{path} is not a readable ONNX model.") from error
        self.identity = content_id(data)[:16]
        key = ["framework", METADATA_KEY]
        self.info = parse_info(self._model.get_rt_info(key).astype(str) if self._model.has_rt_info(key) else None, path)
        self._request = lru_cache(maxsize=6)(self._compile)

    def _compile(self, shape: tuple[int, ...]) -> Any:
        model = self._model.clone()
        model.reshape([1, *shape])
        return self._core.compile_model(model, "CPU", _OPTIONS).create_infer_request()

    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        outputs = self._request(image.shape).infer([image[None]], share_inputs=True, share_outputs=True)
        return outputs[0][0], outputs[1][0]
