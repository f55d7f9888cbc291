"""Keep third-party libraries off the network. Call these before importing them."""

import atexit
import os
import shutil
import sys
import tempfile


def silence_openvino() -> None:
    """Hide the telemetry client, through which OpenVINO and NNCF report every import; both then use their stubs."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


def silence_ultralytics() -> None:
    """Stop ultralytics from probing DNS, sending events, installing packages and touching the user's settings."""
    private = tempfile.mkdtemp(prefix="gfm-ultralytics-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    os.environ.update(YOLO_OFFLINE="True", YOLO_AUTOINSTALL="False", YOLO_VERBOSE="False", YOLO_CONFIG_DIR=private)


def silence_onnxruntime() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
