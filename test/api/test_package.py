import ast
import inspect
import re
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import pytest

import gfm_ros


def run(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_public_name_exists_and_is_documented():
    assert resources.files(gfm_ros).joinpath("py.typed").is_file()
    for name in set(gfm_ros.__all__) - {"__version__"}:
        value = getattr(gfm_ros, name)
        assert value.__name__ == name
        assert inspect.getdoc(value)
    for cls in (gfm_ros.Season, gfm_ros.Detector, gfm_ros.Detections):
        assert [name for name, member in vars(cls).items() if name[0] != "_" and not inspect.getdoc(member)] == []
    with pytest.raises(AttributeError, match="Seasons"):
        gfm_ros.Seasons  # noqa: B018


def test_the_version_is_the_installed_one():
    assert gfm_ros.__version__ == metadata.version("gfm_ros")


def test_importing_loads_no_other_library():
    run("""
import sys
before = set(sys.modules)
import gfm_ros
added = {name.partition(".")[0] for name in set(sys.modules) - before}
assert added - sys.stdlib_module_names == {"gfm_ros"}, added
""")


def test_using_it_loads_no_torch_or_ros_and_changes_no_global_settings(photos, tmp_path):
    script = """
import gc, logging, os, signal, sys
import cv2, numpy
from PIL import Image

Image.init()

def settings():
    return (
        Image.MAX_IMAGE_PIXELS, Image.open, dict(Image.OPEN), cv2.getNumThreads(), numpy.get_printoptions(),
        numpy.geterr(), dict(os.environ), gc.isenabled(), list(logging.root.handlers), logging.root.level,
        signal.getsignal(signal.SIGINT),
    )

before = settings()
from gfm_ros import *
with Season(sys.argv[2] + "/s.db", crop="torreya", timezone="UTC") as season:
    season.survey(sys.argv[1], Detector.load("torreya-sim"))
    season.report(sys.argv[2])
assert settings() == before, (settings(), before)
assert not {"torch", "ultralytics", "rclpy"} & set(sys.modules)
"""
    run(script, photos, tmp_path)


def test_every_library_that_the_source_imports_is_declared():
    def normalised(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    declared = {normalised(re.match(r"[\w.-]+", line)[0]) for line in metadata.requires("gfm_ros")}
    package = Path(gfm_ros.__file__).parent
    imported = set()
    # The nodes' ROS packages are declared in package.xml.
    for path in set(package.rglob("*.py")) - set(package.glob("nodes/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = metadata.packages_distributions()
    installed = {name: set(map(normalised, providers[name])) for name in imported - {"gfm_ros"} if name in providers}
    assert "PIL" in installed
    assert [name for name, distributions in installed.items() if not distributions & declared] == []
