"""Export a network as an ONNX file that describes itself, quantised to INT8 on real photos."""

import copy
import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import BytesIO
from pathlib import Path

import nncf
import numpy as np
import onnx
import torch

from gfm_ros.core.frame import Pixels
from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.heads import pad_to_stride
from gfm_ros.detect.info import METADATA_KEY, ModelInfo
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.io.atomic import atomic_write
from gfm_ros.io.images import scale_to
from gfm_ros.training.deploy import InferenceNetwork
from gfm_ros.training.network import Network

CALIBRATION_PHOTOS = 96
"""The most photos from which the activations' ranges are estimated. More would cost time and memory."""
CHECK_PHOTOS = 300
"""The most photos on which INT8 is compared with FP32. Fewer would be quicker, but the comparison noisier."""
MAX_MAP50_LOSS = 0.01
"""The accuracy that INT8 may cost, in return for its speed."""
_ONNX_OPSET = 17
"""Fixed, so that a newer torch does not write files that users' runtimes cannot load."""
_TRACE_SHAPE = (1, 64, 96, 3)
"""The shape of the blank image that is traced. Its sides differ, so that height and width cannot be confused."""
_LOG = logging.getLogger(__name__)


def export(network: Network, info: ModelInfo, path: Path, photos: Sequence[LabelledPhoto] = ()) -> None:
    """Write a network to `path` as ONNX.

    It is quantised to INT8 on `photos`. It stays FP32 if there are none, or if INT8 loses too much accuracy on them.
    """
    model = to_onnx(network)
    with atomic_write(path) as scratch:
        if photos:
            loss = _write_int8(model, info, scratch, photos)
            if loss <= MAX_MAP50_LOSS:
                return
            _LOG.warning("INT8 would cost %.1f points of mAP50 on the training photos, so FP32 is kept.", 100 * loss)
        _write(model, info, "fp32", scratch)


def to_onnx(network: Network) -> onnx.ModelProto:
    """Trace a network, for frames whose sides are any multiples of 32."""
    file = BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            InferenceNetwork(network),
            (torch.zeros(_TRACE_SHAPE, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["stages", "sides"],
            dynamic_axes={"image": {1: "height", 2: "width"}, "stages": {1: "cells"}, "sides": {1: "cells"}},
            opset_version=_ONNX_OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def quantise(model: onnx.ModelProto, images: Sequence[Pixels]) -> onnx.ModelProto:
    """Return an INT8 copy of a model, calibrated on images at its input size.

    Weights have 7 bits, which cannot saturate AVX2's 16-bit sums. Attention stays in floating point.
    """
    nncf.set_log_level(logging.ERROR)
    attention = [node.name for node in model.graph.node if "/attention/" in node.name or "/attn/" in node.name]
    with redirect_stdout(sys.stderr):  # NNCF prints progress bars.
        return nncf.quantize(
            copy.deepcopy(model),
            nncf.Dataset([{"image": pad_to_stride(image)[None]} for image in images]),
            preset=nncf.QuantizationPreset.PERFORMANCE,
            subset_size=len(images),
            ignored_scope=nncf.IgnoredScope(names=attention, validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )


def _write_int8(model: onnx.ModelProto, info: ModelInfo, path: Path, photos: Sequence[LabelledPhoto]) -> float:
    """Write the model to `path` as INT8, and return the mAP50 that this loses on the photos."""
    images = []
    for photo in _evenly_spaced(photos, CALIBRATION_PHOTOS):
        image, _ = photo.read(info.size)
        images.append(scale_to(image, info.size))
    # Sorted, so that the sample runs from the emptiest photo to the most crowded, and is sure to have objects.
    by_object_count = sorted(photos, key=lambda photo: len(photo.labels))
    check_photos = _evenly_spaced(by_object_count, CHECK_PHOTOS)

    _write(model, info, "fp32", path)
    fp32_map50 = evaluate(Detector.load(path, size=info.size), check_photos).map50
    _write(quantise(model, images), info, "int8", path)
    int8_map50 = evaluate(Detector.load(path, size=info.size), check_photos).map50
    return fp32_map50 - int8_map50


def _write(model: onnx.ModelProto, info: ModelInfo, precision: str, path: Path) -> None:
    info = info.model_copy(update={"precision": precision})
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    path.write_bytes(model.SerializeToString())


def _evenly_spaced(photos: Sequence[LabelledPhoto], count: int) -> list[LabelledPhoto]:
    """Return at most `count` photos, from the first to the last."""
    indices = np.linspace(0, len(photos) - 1, count).astype(int)
    return [photos[index] for index in np.unique(indices)]
