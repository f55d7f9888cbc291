"""The examples in the manual and in the docstrings."""

import doctest
import shutil
from importlib import import_module
from importlib.util import find_spec

import pytest

from support import ROOT, gfm


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
def test_the_manuals_page():
    page = ROOT / "docs/python.md"
    for line in page.read_text("utf-8").splitlines():
        if line.startswith("gfm "):
            gfm(*line.partition("#")[0].split()[1:])
    failed, attempted = doctest.testfile(
        str(page), module_relative=False, optionflags=doctest.ELLIPSIS, encoding="utf-8"
    )
    assert failed == 0 < attempted


@pytest.mark.parametrize(
    "module", ["gfm_ros", "gfm_ros.api.season", "gfm_ros.core.detections", "gfm_ros.detect.detector"]
)
def test_a_modules_docstrings(module, photos):
    shutil.copytree(photos, "photos")
    failed, attempted = doctest.testmod(import_module(module))
    assert failed == 0 < attempted
