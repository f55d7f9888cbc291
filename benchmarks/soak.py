"""Keep the four nodes at camera rate, then at ten times that, and watch their memory, delay and drops."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Header

from gfm_ros.io.images import encode_jpeg
from gfm_ros.nodes.messages import jpeg_image
from gfm_ros.simulate.scene import render
from harness import GFM, Camera, resident, running
from simulation.pans import pan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=30)
    options = parser.parse_args()
    strip = np.hstack([render(np.random.default_rng(seed), (0.6, 0.2))[0] for seed in range(6)])
    there = [jpeg_image(encode_jpeg(each.picture.decode()[0]), Header()) for each in pan(strip, 640, tree="T1", step=8)]
    rclpy.init(args=[])
    node, counters = rclpy.create_node("soak"), {}

    def note(report: DiagnosticArray) -> None:
        counters.update({(status.name[9:], each.key): each.value for status in report.status for each in status.values})

    node.create_subscription(DiagnosticArray, "diagnostics", note, 10)
    camera = Camera(node, "image/compressed", there + there[::-1])
    with TemporaryDirectory() as folder:
        arguments = ("source:=image/compressed", "model:=torreya-sim", "tree:=T1", f"store:={folder}/s.db")
        with running(*GFM, "live", *arguments) as nodes:
            while not camera.publisher.get_subscription_count():
                camera.film(0, 3)
            print("| Rate | Seconds | Answers/s | Median delay, ms | p99 | MB |")
            for rate, seconds in [
                *[(options.rate, 10 * options.minutes)] * 6,
                (10 * options.rate, 20),
                (options.rate, 20),
            ]:
                median, worst = np.percentile(delays := camera.film(rate, seconds), [50, 99])
                figures = f"{len(delays) / seconds:.1f} | {median:.0f} | {worst:.0f} | {resident(nodes):.0f}"
                print(f"| {rate:g} | {seconds:g} | {figures} |", flush=True)
            camera.film(0, 10)
            stored = sum(each.stat().st_size for each in Path(folder).iterdir()) / 1e6
    names = (("camera", "frames"), ("camera", "dropped"), ("detector", "frames"), ("maturity", "frames"))
    print(f"sent {camera.sent};", *(f"{' '.join(name)} {counters[name]};" for name in names), f"store {stored:.0f} MB")


if __name__ == "__main__":
    main()
