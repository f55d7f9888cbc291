"""Export a checkpoint as an ONNX file that describes itself, quantised to INT8 on real photos."""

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
from gfm_ros.training.deploy import Deployed
from gfm_ros.training.network import Network

CALIBRATION_PHOTOS, CHECK_PHOTOS = 96, 300
MAX_LOSS = 0.01
"""Of mAP50."""
_LOG = logging.getLogger(__name__)


def to_onnx(network: Network) -> onnx.ModelProto:
    """Trace a network, for frames of any size that is a multiple of 32."""
    file = BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Deployed(network),
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["stages", "sides"],
            dynamic_axes={"image": {1: "height", 2: "width"}, "stages": {1: "cells"}, "sides": {1: "cells"}},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def quantise(model: onnx.ModelProto, images: Sequence[Pixels]) -> onnx.ModelProto:
    """Quantise to INT8 with 7-bit weights, which cannot saturate AVX2's 16-bit sums. Attention stays in floats."""
    nncf.set_log_level(logging.ERROR)
    attention = [node.name for node in model.graph.node if "/attention/" in node.name or "/attn/" in node.name]
    with redirect_stdout(sys.stderr):
        return nncf.quantize(
            copy.deepcopy(model),
            nncf.Dataset([{"image": pad_to_stride(image)[None]} for image in images]),
            preset=nncf.QuantizationPreset.PERFORMANCE,
            subset_size=len(images),
            ignored_scope=nncf.IgnoredScope(names=attention, validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )


def _write(model: onnx.ModelProto, info: ModelInfo, precision: str, path: Path) -> None:
    onnx.helper.set_model_props(
        model, {METADATA_KEY: info.model_copy(update={"precision": precision}).model_dump_json()}
    )
    path.write_bytes(model.SerializeToString())


def export(network: Network, info: ModelInfo, path: Path, photos: Sequence[LabelledPhoto] = ()) -> None:
    """Write `network` to `path`: as INT8 calibrated on `photos`, unless there are none or it loses too much on them."""
    model = to_onnx(network)
    with atomic_write(path) as scratch:
        if photos:
            images = [scale_to(each.read(info.size)[0], info.size) for each in _spread(photos, CALIBRATION_PHOTOS)]
            check = _spread(sorted(photos, key=lambda each: len(each.labels)), CHECK_PHOTOS)
            _write(model, info, "fp32", scratch)
            full = evaluate(Detector.load(scratch, size=info.size), check).map50
            _write(quantise(model, images), info, "int8", scratch)
            if (loss := full - evaluate(Detector.load(scratch, size=info.size), check).map50) <= MAX_LOSS:
                return
            _LOG.warning("INT8 would cost %.1f points of mAP50 on the training photos, so FP32 is kept.", 100 * loss)
        _write(model, info, "fp32", scratch)


def _spread(photos: Sequence[LabelledPhoto], count: int) -> list[LabelledPhoto]:
    return [photos[index] for index in np.unique(np.linspace(0, len(photos) - 1, count).astype(int))]
