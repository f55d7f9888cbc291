"""A tree list's own columns are kept as each tree's attributes."""

import json
from datetime import datetime

import openpyxl
import pytest

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.tree import Tree
from gfm_ros.trees.tree_lists import read_trees


def read(tmp_path, text, name="trees.csv"):
    (tmp_path / name).write_text(text, "utf-8")
    return read_trees(tmp_path / name)


def attributes(trees):
    """Return them as lists of pairs, so that their order is compared too."""
    return {name: list(tree.attributes.items()) for name, tree in trees.items()}


def feature(properties, **members):
    return {"geometry": {"type": "Point", "coordinates": [119.5, 30.25]}, "properties": properties, **members}


def placemark(name, data):
    point = "<Point><coordinates>119.5,30.25</coordinates></Point>"
    return f"<Placemark><name>{name}</name><ExtendedData>{data}</ExtendedData>{point}</Placemark>"


def test_other_columns_are_kept_as_written_and_in_order(tmp_path):
    trees = read(tmp_path, '\ufeff Owner No. ,tree,品种 (variety),lat,lon,Age\n007,T1, 细榧 ,30.25,119.5,="040"\n')
    assert trees["T1"].position == Position(30.25, 119.5)
    assert attributes(trees) == {"T1": [("Owner No.", "007"), ("品种 (variety)", "细榧"), ("Age", "040")]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("tree,a,,b\nT1,,lost,2\n", [("b", "2")], id="empty cell and empty header"),
        pytest.param("tree,a,b\nT1,1\n", [("a", "1")], id="short row"),
        pytest.param("tree,#\nT1,1\n", [("#", "1")], id="header of punctuation"),
        pytest.param("id,tree,name\n1,T1,Old\n", [("id", "1"), ("name", "Old")], id="unused headers of ids"),
        pytest.param("tree,a,a, a \nT1,1,2,3\n", [("a", "1"), ("a 2", "2"), ("a 3", "3")], id="repeated header"),
        pytest.param("tree,a,a\nT1,,2\n", [("a 2", "2")], id="repeat keeps its number"),
        pytest.param("tree,a,a,a 2\nT1,1,2,3\n", [("a", "1"), ("a 3", "2"), ("a 2", "3")], id="number is taken"),
        pytest.param("tree,a\nT1,1\n,Total 1\n", [("a", "1")], id="footnote"),
        pytest.param("tree,a\nT1,1\ntree,a\n", [("a", "1")], id="header again"),
        pytest.param("tree,a,b\nT1,,x\nT1,1,y\nT1,1,x\n", [("a", "1"), ("b", "x; y")], id="tree listed again"),
        pytest.param("tree,a\nT1,2027-04-08T00:00:00\n", [("a", "2027-04-08T00:00:00")], id="time as text"),
    ],
)
def test_untidy_tables(tmp_path, text, expected):
    assert attributes(read(tmp_path, text)) == {"T1": expected}


def test_a_tree_listed_twice_must_still_agree_on_its_known_columns(tmp_path):
    with pytest.raises(ConfigError, match="listed twice"):
        read(tmp_path, "tree,block,owner\nT1,east,Li\nT1,west,Li\n")


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (7, "000", "007"),
        ("007", "@", "007"),
        (0, "General", "0"),
        (13812345678, "General", "13812345678"),
        (0.7999999999999999, "General", "0.8"),
        (0.07, "0%", "7%"),
        (True, "General", "TRUE"),
        (datetime(2027, 4, 8), "yyyy/m/d", "2027-04-08"),
        (datetime(2027, 4, 8, 9, 30), "yyyy/m/d h:mm", "2027-04-08 09:30:00"),
    ],
)
def test_excel_cells_are_kept_as_they_are_shown(tmp_path, value, number_format, expected):
    book = openpyxl.Workbook()
    for row in (["tree", "Note", datetime(2027, 4, 1)], ["T1", value, "sprayed", "no header"]):
        book.active.append(row)
    book.active["B2"].number_format = number_format
    book.save(tmp_path / "trees.xlsx")
    assert attributes(read_trees(tmp_path / "trees.xlsx")) == {"T1": [("Note", expected), ("2027-04-01", "sprayed")]}


def test_geojson_properties_are_kept_but_not_its_crs_or_feature_ids(tmp_path):
    properties = {"Owner ": "007", "tree": "T1", "age": 0, "male": True, "a": None, "b": "", "graft": {"on": ["榧"]}}
    document = {
        "crs": {"properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}},
        "features": [feature(properties, id=1), feature({"block": "east"}, id="T2")],
    }
    trees = read(tmp_path, json.dumps(document), "trees.geojson")
    assert attributes(trees)["T1"] == [("Owner", "007"), ("age", "0"), ("male", "true"), ("graft", '{"on": ["榧"]}')]
    assert trees["T2"] == Tree(Position(30.25, 119.5), "east")


def test_kml_fields_of_both_kinds_are_kept_in_order_but_not_its_labels(tmp_path):
    data = """<Data name="note"><value>old</value></Data><Data name="note"><value>007</value></Data>
        <Data name="block"><value>east</value></Data><Data name="empty"><value/></Data>
        <SchemaData><SimpleData name="tree">T1</SimpleData><SimpleData name="block">west</SimpleData>
        <SimpleData name="品种">细榧</SimpleData></SchemaData>"""
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2">{placemark("label", data)}{placemark("T2", "")}</kml>'
    trees = read(tmp_path, text, "trees.kml")
    assert attributes(trees) == {"T1": [("note", "old"), ("note 2", "007"), ("品种", "细榧")], "T2": []}
    assert trees["T1"].block == "east"
