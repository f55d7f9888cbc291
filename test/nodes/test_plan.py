from contextlib import ExitStack
from threading import Thread

import pytest

from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import GfmError
from gfm_ros.core.frame import Frame
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.nodes import frame_queue
from gfm_ros.nodes.plan import make_plan
from support import ROOT


def plan(**arguments):
    with ExitStack() as scratch:
        return make_plan({name: str(value) for name, value in arguments.items()}, scratch).parameters


def test_arguments_win_over_the_parameter_file_and_text_stays_text(tmp_path):
    (tmp_path / "p.yaml").write_text("/**:\n  camera:\n    ros__parameters: {tree: 007, rate: 2, seed: 4}\n")
    parameters = plan(params_file=tmp_path / "p.yaml", seed=5, model="")
    assert [parameters[name] for name in ("tree", "rate", "seed", "model")] == ["007", 2.0, 5, "torreya-sim"]


def test_the_example_parameter_file_is_valid():
    parameters = plan(params_file=ROOT / "config/params.example.yaml")
    assert (parameters["model"], parameters["lossless"]) == ("strawberry", False)


def test_a_real_source_is_kept_in_a_lasting_store(tmp_path):
    assert plan(source="/image", model="strawberry")["store"] == str(tmp_path / "ros-home/gfm_ros/strawberry.db")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source": "/image"}, "No model was named"),
        ({"source": "/image", "model": "strawberry", "crop": "torreya"}, "do not match"),
        ({"source": "no such folder", "model": "strawberry"}, "does not exist"),
        ({"confidence": 2}, "confidence"),
        ({"sorce": "/image"}, "sorce"),
        ({"namespace": "drone-1"}, "namespace"),
    ],
)
def test_mistakes_stop_before_any_node_starts(arguments, cause):
    with pytest.raises(GfmError, match=cause):
        plan(**arguments)


@pytest.mark.parametrize("finite", [True, False])
def test_a_lossless_handover_keeps_order_past_its_memory_limit(monkeypatch, finite):
    monkeypatch.setattr(frame_queue, "MAX_HELD_BYTES", 25)
    frames = [Frame(Capture(id=str(number), source=""), EncodedPicture(bytes([number]) * 10)) for number in range(30)]
    queue = frame_queue.FrameQueue(lossless=True, finite=finite)
    producer = Thread(target=lambda: [*map(queue.put, frames), queue.end()])
    producer.start()
    producer.join(0.2)
    assert len(queue) == (4 if finite else 30)
    assert list(queue) == frames
    queue.abandon()
