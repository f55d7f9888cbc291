"""Keep third-party libraries off the network. Call each function before its library is imported."""

import atexit
import os
import shutil
import sys
import tempfile


def silence_openvino() -> None:
    """Stop OpenVINO and NNCF from reporting each import. They use stubs when their client cannot be imported."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


def silence_ultralytics() -> None:
    """Stop ultralytics from probing DNS, sending events, installing packages and touching the user's settings."""
    config_dir = tempfile.mkdtemp(prefix="gfm-ultralytics-")
    atexit.register(shutil.rmtree, config_dir, ignore_errors=True)
    os.environ.update(YOLO_OFFLINE="True", YOLO_AUTOINSTALL="False", YOLO_VERBOSE="False", YOLO_CONFIG_DIR=config_dir)


def silence_onnxruntime() -> None:
    """Turn off ONNX Runtime's telemetry."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
