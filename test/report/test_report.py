import csv
import io
import json
import os
import shutil
from contextlib import closing
from xml.etree import ElementTree

import pytest

from gfm_ros.core.capture import Position
from gfm_ros.core.tree import Tree
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.overview import Overview
from gfm_ros.report.files import write_report
from gfm_ros.store.store import Store
from gfm_ros.trees.coordinates import offset_position
from support import day, gfm, seen, status

HOSTILE = [
    "</script><img src=x onerror=\"document.title='run'\">",
    "=1+1",
    "007",
    "3-12",
    "<!--",
    "榧&{{7*7}}",
    "x" * 300,
]


def report(store, folder, names, language="en"):
    trees = {
        name: Tree(offset_position(Position(-30.0, 120.0), 5 * complex(*divmod(n, 100))))
        for n, name in enumerate(names)
    }
    with closing(Store(store.path, crop=store.crop, trees=trees)) as listed:
        frames = [
            seen((25 - 10 * visit, 10 * visit, 0), name, day(2 * visit)) for name in names[:200] for visit in range(3)
        ]
        Recorder(ObjectCounter(listed)).record_all(frames)
        return write_report(
            Overview(ObjectCounter(listed), day(4), Translator(language)), ObjectCounter(listed), folder
        )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    flags = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *["--no-sandbox"] * (not os.geteuid()),
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def opened(browser, path):
    page, trouble = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url))
    page.goto(path.as_uri())
    return page, trouble


def test_both_languages_have_every_phrase():
    assert Translator("en").phrases.keys() == {key for key in Translator("zh").phrases if not key.startswith("term.")}


def test_names_stay_text_in_every_export(store, tmp_path):
    report(store, tmp_path, HOSTILE)
    data = (tmp_path / "report.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert data.startswith(b"\xef\xbb\xbf")
    assert {"'=1+1", "007\t", "3-12\t", HOSTILE[0]} < {row["Tree"] for row in rows}
    assert (rows[0]["mature"], rows[0]["Latitude"][:3], rows[0]["Advice"]) == ("20", "-30", "Collect now")
    features = json.loads((tmp_path / "report.geojson").read_bytes())["features"]
    assert {each["properties"]["tree"] for each in features} == set(HOSTILE)
    assert features[0]["geometry"]["coordinates"] == pytest.approx([120, -30], abs=0.01)
    marks = ElementTree.parse(tmp_path / "report.kml").iterfind(".//{*}Placemark/{*}name")
    assert {each.text for each in marks} == set(HOSTILE)


def test_the_page_works_offline_on_a_phone_and_in_print_with_hostile_names(browser, store, tmp_path):
    page, trouble = opened(browser, report(store, tmp_path, HOSTILE, "zh"))
    assert set(page.locator("details.collect bdi").all_inner_texts()) == set(HOSTILE)
    assert page.locator("h2").first.inner_text() == "今日清单"
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("article .curve").count() == len(HOSTILE)
    assert page.pdf().startswith(b"%PDF")
    assert (page.title() != "run", trouble) == (True, [])


def test_any_of_10000_trees_can_be_reached(browser, store, tmp_path):
    page, trouble = opened(browser, report(store, tmp_path, [f"T{n}" for n in range(10_000)] + HOSTILE))
    assert page.locator(".map div use").count() == 10_007
    page.fill("#find", "</script>")
    assert page.locator("article:visible bdi").all_inner_texts() == HOSTILE[:1]
    page.evaluate("location.hash = '#t9000'")
    page.wait_for_selector("article:target")
    assert (page.title() != "run", trouble) == (True, [])


def test_corrections_survive_a_new_import_and_show_in_the_report(photos, tmp_path):
    store = tmp_path / "s.db"
    survey = ("survey", photos, "--model", "torreya-sim", "--store", store, "--timezone", "Asia/Shanghai")
    gfm(*survey)
    assert "are called" in gfm("correct", "--store", store, "--photo", "001.jpg", "--exclude", code=1).stderr
    gfm("correct", "--store", store, "--photo", photos / "2027-04-06/T1/001.jpg", "--exclude")
    gfm("correct", "--store", store, "--photo", "2027-04-06/T2/001.jpg", "--tree", "T1")
    gfm("correct", "--store", store, "--tree", "T2", "--state", "closed", "--at", "2027-04-06T15:00")
    gfm(*survey, "--size", 480)
    trees = status(store, "--at", "2027-04-07")
    assert [(each["frames"], each["corrected"]) for each in trees.values()] == [(2, False), (1, True)]
    assert trees["T2"]["state"] == "closed"
    gfm("report", "--store", store, "--out", tmp_path, "--at", "2027-04-07")
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<figure>"), "2027-04-06/T1/001.jpg" in page, "Simulated" in page) == (2, False, True)
