"""Play a simulated season through the whole pipeline, as the nodes would."""

from collections.abc import Callable, Iterable
from pathlib import Path

from gfm_ros.alerts.alert import Alert
from gfm_ros.api.season import Season
from gfm_ros.core.observation import Observation
from gfm_ros.core.progress import Progress
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import encode_jpeg
from gfm_ros.maturity.monitor import Update
from gfm_ros.maturity.overview import Overview
from gfm_ros.observe.pipeline import observe
from gfm_ros.report.annotate import annotate
from gfm_ros.simulate.season import CROP, MODEL, TIMEZONE, SimulatedSeason


def play_demo(
    folder: Path, seed: int, on_alert: Callable[[Alert], object], progress: Progress
) -> tuple[Overview, Path]:
    """Write a store, a report and an annotated frame to a folder. Return the season's end, and the report's page."""
    orchard = SimulatedSeason(seed=seed)
    detector = Detector.load(MODEL)
    with Season(folder / "season.db", crop=CROP, timezone=TIMEZONE, trees=orchard.tree_list()) as season:
        monitor, announcer = season.monitor(), season.announcer()

        def announce(updates: Iterable[Update]) -> None:
            for alert in announcer.announce(update.status for update in updates):
                on_alert(alert)
            announcer.confirm()

        best_variety = -1
        for view in progress(orchard, desc="Simulated season", total=len(orchard)):
            observation = observe(view.frame, detector)
            assert isinstance(observation, Observation)
            announce(monitor.observe(observation))
            # The frame to show is the one with the most objects of its rarest stage.
            variety = min(observation.detections.counts().values())
            if variety > best_variety:
                best_variety = variety
                (folder / "annotated.jpg").write_bytes(encode_jpeg(annotate(view.frame.picture, observation)))
        announce(monitor.settle())
        return season.overview(monitor.now), season.report(folder, at=monitor.now)
