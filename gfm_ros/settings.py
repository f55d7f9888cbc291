"""Every parameter of the nodes, with its default, range and description. The commands take their defaults from here."""

from pydantic import Field

from gfm_ros.schema import Strict

CONFIDENCE = 0.3


class _Timing(Strict):
    timezone: str = ""
    """The orchard's zone, such as Asia/Shanghai. Empty: the store's, or this machine's for a new store."""
    lossless: bool = False
    """Treat a topic as a replay: keep every frame and follow the recording's time. Files always are."""


class CameraSettings(_Timing):
    source: str = ""
    """A photo folder, video, bag, camera device, stream URL or image topic. Empty: the simulated orchard."""
    bag_topic: str = ""
    """The image topic to read from a bag that has several."""
    tree: str = ""
    """The tree that every frame shows, unless a tree id topic says otherwise. It wins over folder names."""
    rate: float = Field(0.0, ge=0, le=1000)
    """Frames a second at which files are played. 0: as fast as they are detected."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Chooses the simulated orchard."""


class DetectorSettings(Strict):
    model: str = ""
    """A shipped model's name or an ONNX file. Only the simulated orchard has a default."""
    confidence: float = Field(CONFIDENCE, ge=0.01, le=0.99)
    """The lowest score that counts as a detection."""


class AlertSettings(Strict):
    store: str = ""
    """The season store. Empty: a temporary one for a simulation, else gfm_ros/CROP.db under ROS_HOME."""


class MaturitySettings(_Timing, AlertSettings):
    crop: str = ""
    """A shipped crop's name or a YAML profile. Empty: the store's, or the shipped one with the model's stages."""
    trees: str = ""
    """A CSV tree list. Only names on it count as trees."""
    date: str = ""
    """The day (YYYY-MM-DD) of frames that carry no capture time. Empty: when they first arrive."""
    settle_time: float = Field(5.0, ge=0.1, le=3600)
    """Seconds without a frame from a topic or camera after which the tree last seen counts as finished."""


class Settings(CameraSettings, DetectorSettings, MaturitySettings):
    """The parameters of all four nodes; a name means the same in each."""
