import pytest

from gfm_ros.core.capture import Capture
from gfm_ros.trees.naming import TreeNamer, Unnamed


def name(path, listed=(), tree=None):
    found = TreeNamer(listed)(Capture(id="", source="", tree=tree, folders=tuple(path.split("/"))))
    return None if isinstance(found, Unnamed) else found


@pytest.mark.parametrize(
    "tree", ["T12", "007", "3-12", "10234", "10000001", "2027", "by the gate", "东坡3号", "may", "cameron", "bed_04"]
)
@pytest.mark.parametrize("path", ["in/{}", "in/2027-04-08/{}", "in/{}/DCIM/100MEDIA", "T99/{}/20270408"])
def test_a_subfolder_names_its_tree(path, tree):
    assert name(path.format(tree)) == tree


@pytest.mark.parametrize(
    "folder",
    [
        *("100MEDIA", "101_PANA", "100APPLE", "DCIM", "Camera", "DJI_001", "DJI_202704080912_001", "202704__"),
        *(
            "2027-04-08",
            "20270408",
            "2027_4_8",
            "2027-04-08 morning",
            "08.04.2027",
            "2027年4月8日",
            "4月8日",
            "8 April",
        ),
        *("visit 2", "New folder (2)", "照片"),
    ],
)
def test_camera_and_date_folders_name_no_tree(folder):
    assert name(f"in/{folder}") is None
    assert name(folder) is None


@pytest.mark.parametrize(
    ("path", "tree"),
    [("in/T12/north", "T12"), ("in/row3/T12", "T12"), ("T12", "T12"), ("T12/100MEDIA", "T12"), ("val", None)],
)
def test_what_looks_like_an_id_is_preferred(path, tree):
    assert name(path) == tree


@pytest.mark.parametrize(
    ("path", "tree"),
    [
        ("in/T1/north", "T1"),
        ("in/t1", "T1"),
        ("in/T2", None),
        ("in/7", None),
        ("in/100MEDIA", "100MEDIA"),
        ("007", "007"),
    ],
)
def test_with_a_list_only_its_names_count(path, tree):
    assert name(path, ["T1", "007", "100MEDIA"]) == tree


def test_an_explicit_id_wins_but_must_be_listed():
    assert name("in/T1", tree="T2") == "T2"
    assert name("in/T1", ["T1"], tree="T2") is None


def test_one_name_in_two_blocks_is_pointed_out_but_not_on_two_days():
    namer, paths = TreeNamer(), ["in/east/2027-04-08/T1", "in/east/2027-04-10/T1", "in/west/T1"]
    notes = [
        namer.check_duplicate_folder(Capture(id="", source="", folders=tuple(path.split("/"))), "T1") for path in paths
    ]
    assert notes[:2] == [None, None]
    assert "'west/T1' count for the same tree as 'east/T1'" in notes[2]
