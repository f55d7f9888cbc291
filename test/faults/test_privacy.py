import os
import pickle
import re
import shutil
import subprocess

import pytest

from gfm_ros.simulate.labelled import write_dataset
from support import GFM, cut_off, gfm


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_nothing_reaches_for_the_network_in_inference_or_training(photos, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    list(write_dataset(tmp_path / "cones", photos=5, seed=1))
    (tmp_path / "r.yaml").write_text("size: 256\nwindow: 64\nbatch: 2\nsteps: 2\n")
    commands = [
        f"survey {photos} --model torreya-sim --store s.db",
        f"detect {photos} --model strawberry --backend onnxruntime",
        "report --store s.db --out report",
        "notify --store s.db",
        "train --data cones/data.yaml --from base --recipe r.yaml --out run",
    ]
    script = " && ".join(f"{' '.join(GFM)} {each}" for each in commands)
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "calls", "-e", "trace=connect,sendto,sendmmsg", "sh", "-c", script]
    # A fresh home has no opt-out in it, and these libraries hold back under CI and pytest.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {
        "HOME": str(tmp_path)
    }
    subprocess.run([*cut_off(), *trace], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert (tmp_path / "run/model.onnx").exists()
    assert re.findall(r".*AF_INET.*", (tmp_path / "calls").read_text()) == []


@pytest.mark.parametrize("name", ["m.pt", "m.onnx", "m.safetensors"])
def test_loading_a_model_runs_no_code_from_it(photos, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    gfm("detect", photos, "--model", tmp_path / name, code=1)
    if name != "m.onnx":
        gfm("export", "--model", tmp_path / name, "--fp32", "--out", tmp_path / "out.onnx", code=1)
    assert not (tmp_path / "ran").exists()
