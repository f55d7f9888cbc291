"""Tell an orchard which trees are ready, and when, from its photos.

Example:
    >>> import gfm_ros
    >>> detector = gfm_ros.Detector.load("torreya-sim")
    >>> with gfm_ros.Season("season.db", crop="torreya", timezone="Asia/Shanghai") as season:
    ...     result = season.survey("photos", detector)
    ...     [tree.tree for tree in season.status()]
    ['T1', 'T2']

Each name is imported when it is first used, so importing this package takes no time and needs neither torch nor ROS.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gfm_ros.core.version import __version__

if TYPE_CHECKING:
    from gfm_ros.alerts.alert import Alert
    from gfm_ros.api.datasets import make_dataset, suggest_photos
    from gfm_ros.api.models import evaluate, export, prune, train
    from gfm_ros.api.notify import NotifyResult
    from gfm_ros.api.season import Season
    from gfm_ros.api.survey import SurveyResult
    from gfm_ros.core.detections import Detections
    from gfm_ros.core.errors import (
        ConfigError,
        DatasetError,
        FrameError,
        GfmError,
        ModelError,
        ServiceError,
        SetupError,
        SourceError,
        StoreError,
    )
    from gfm_ros.counting.field_counts import CalibrationResult
    from gfm_ros.detect.detector import Detector
    from gfm_ros.evaluation.evaluator import Evaluation
    from gfm_ros.observe.cluster import RayCluster
    from gfm_ros.report.status import TreeStatus

__all__ = [
    "Alert",
    "CalibrationResult",
    "ConfigError",
    "DatasetError",
    "Detections",
    "Detector",
    "Evaluation",
    "FrameError",
    "GfmError",
    "ModelError",
    "NotifyResult",
    "RayCluster",
    "Season",
    "ServiceError",
    "SetupError",
    "SourceError",
    "StoreError",
    "SurveyResult",
    "TreeStatus",
    "__version__",
    "evaluate",
    "export",
    "make_dataset",
    "prune",
    "suggest_photos",
    "train",
]

_MODULES = {
    "Alert": "alerts.alert",
    "CalibrationResult": "counting.field_counts",
    "Detections": "core.detections",
    "Detector": "detect.detector",
    "Evaluation": "evaluation.evaluator",
    "NotifyResult": "api.notify",
    "RayCluster": "observe.cluster",
    "Season": "api.season",
    "SurveyResult": "api.survey",
    "TreeStatus": "report.status",
    "evaluate": "api.models",
    "export": "api.models",
    "make_dataset": "api.datasets",
    "prune": "api.models",
    "suggest_photos": "api.datasets",
    "train": "api.models",
    **{name: "core.errors" for name in __all__ if name.endswith("Error")},
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'gfm_ros' has no attribute '{name}'")
        return getattr(import_module(f"gfm_ros.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
