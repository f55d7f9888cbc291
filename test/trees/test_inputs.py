import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import ConfigError, ModelError
from gfm_ros.core.tree import Tree
from gfm_ros.io.config import draft_profile, load_crop, shipped_crop_with
from gfm_ros.io.text import read_text
from gfm_ros.trees.tree_lists import read_trees


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    return tmp_path / "file"


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("tree,lat,lon\n007,30.25,119.5\n榧,,\n", {}),
        ("\ufeffTree ID,Note,Longitude,Latitude\r\n 007 ,x,119.5,30.25\r\n,,,\r\n榧\r\n", {"Note": "x"}),
        ("My orchard\n\ntree;lat;lon\n007;30,25;119,5\n榧;;\n", {}),
        ('id\tlat\tlng\n"007"\t30.25\t119.5\n榧\t\t\n007\t30.25\t119.5', {}),
    ],
)
def test_tree_lists_as_spreadsheets_save_them(tmp_path, text, attributes):
    expected = {"007": Tree(Position(30.25, 119.5), attributes=attributes), "榧": Tree()}
    assert read_trees(written(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("T1,30,119\n", "no column headed 'tree'"),
        ("tree,lat,lon\n", "lists no trees"),
        ("tree,lat,lon\nT1,119,30\n", ":2: '119', '30' is not a latitude"),
        ("tree,lat,lon\nT1,30,\n", "is not a latitude"),
        ("tree,lat,lon\nT1,30,119\nT1,31,119\n", "listed twice"),
        ('tree\n"T\n1"\n', "line break"),
        ("tree\nMüller\n", "CSV UTF-8"),
        ("tree\n12-Mar\n", "a spreadsheet has turned"),
        ("tree,lat,lon\nT1,30,25,119,5\n", "more cells than the header"),
        ("tree,x,y\nT1,473000,3347000\n", "--trees-crs"),
        ("tree,lat,Lat,lon\nT1,30,31,119\n", "two columns"),
        ("tree,radius\nT1,250\n", "not a tree's in metres"),
    ],
)
def test_a_bad_tree_list_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        read_trees(written(tmp_path, text, "cp1252"))


@pytest.mark.parametrize("name", ["torreya", "strawberry", "pitaya"])
def test_a_shipped_crop_is_found_by_its_stages(name):
    assert shipped_crop_with(load_crop(name).stages).name == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_minimal_profile_keeps_its_names_as_text(tmp_path, encoding):
    crop = load_crop(written(tmp_path, "name: 榧\r\nstages: [no, 01, 1.0]\r\ntarget: 01\r\n", encoding))
    assert (crop.name, crop.stages, crop.target, crop.opens_at) == ("榧", ("no", "01", "1.0"), "01", 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: x\nstages: [a, b]\ntarget: c", "not one of the stages"),
        ("name: x\nstages: [a, a]\ntarget: a", "twice"),
        ("name: x\nstages: [a, b]\ntarget: b\nopens_at: 50", "opens_at"),
        ("name: x\nstages: [a, b]\ntarget: b\nopen_at: 0.4", "open_at"),
        ("name: x\nname: y", "set twice"),
        ("[" * 5000, "nests too deeply"),
        ("name: [", "cannot be read"),
        ("", "valid dictionary"),
        (draft_profile("x", ["b", "a"]), "ripening order"),
    ],
)
def test_a_bad_profile_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        load_crop(written(tmp_path, text))


@pytest.mark.parametrize(
    "stages", [("unripe", "ripe"), ("immature", "mature"), ("immature", "mature", "overripe", "x")]
)
def test_a_model_must_have_exactly_the_crops_stages(stages):
    load_crop("torreya").require_model(("overripe", "immature", "mature"))
    with pytest.raises(ModelError, match="do not match"):
        load_crop("torreya").require_model(stages)


@given(st.text("Dië Bîmä-Gaçvölä榧东区号树007,\n", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("name: Muë Dété-Saçvôsâ", "utf-8")
@example("树号,地块\n榧1,东区", "gbk")
def test_text_comes_back_as_it_was_saved(tmp_path_factory, text, encoding):
    assert read_text(written(tmp_path_factory.getbasetemp(), text, encoding)) == text
