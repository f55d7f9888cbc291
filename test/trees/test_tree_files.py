import json
from datetime import datetime

import openpyxl
import pyproj
import pytest

from gfm_ros.core.errors import ConfigError
from gfm_ros.trees.coordinates import to_gcj02
from gfm_ros.trees.tree_lists import read_trees

LAT, LON = 30.25, 119.72
EAST, NORTH = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:4549", always_xy=True).transform(LON, LAT)
SHIFTED = "{},{}".format(*to_gcj02(LAT, LON))
KML = f"""<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder><Placemark><name>007</name><ExtendedData>
<Data name="block"><value>东</value></Data></ExtendedData><Point><coordinates> {LON},{LAT},0 </coordinates></Point>
</Placemark><Placemark><name>fence</name><LineString/></Placemark></Folder></Document></kml>"""


def geojson(coordinates, **more):
    feature = {"geometry": {"type": "Point", "coordinates": coordinates}, "properties": {"树号": "007", "Block": "东"}}
    return json.dumps({"type": "FeatureCollection", "features": [feature], **more})


def check(trees):
    ((name, tree),) = trees.items()
    assert (name, tree.block, tree.position.alt) == ("007", "东", None)
    assert (tree.position.lat, tree.position.lon) == pytest.approx((LAT, LON), abs=1e-7)


@pytest.mark.parametrize(
    ("name", "text", "system"),
    [
        ("a.csv", f"树号,地块,纬度,经度\n007,东,{LAT},{LON}", ""),
        ("a.csv", "tree,block,lat,lon\n007,东,30°15′N,119°43′12″E", ""),
        ("a.csv", f"tree,block,lat,lon\n007,东,{SHIFTED}", "GCJ-02"),
        ("a.csv", f"树号,地块,纬度(GCJ-02),经度(GCJ-02)\n007,东,{SHIFTED}", ""),
        ("a.csv", f"tree,block,easting,northing\n007,东,{EAST},{NORTH}", "EPSG:4549"),
        ("a.csv", f"tree,block,X,Y,crs\n007,东,{NORTH},{EAST},EPSG:4549", ""),
        ("a.geojson", geojson([LON, LAT, 0]), ""),
        ("a.JSON", geojson([EAST, NORTH], crs={"properties": {"name": "urn:ogc:def:crs:EPSG::4549"}}), ""),
        ("a.kml", KML, ""),
    ],
)
def test_every_form_gives_the_same_tree(tmp_path, name, text, system):
    for encoding in ("utf-8", "gbk") if name == "a.csv" else ("utf-8",):
        (tmp_path / name).write_bytes(text.encode(encoding))
        check(read_trees(tmp_path / name, system))


def test_excel_gives_ids_as_they_are_shown_and_refuses_one_made_into_a_date(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("trees")
    for row in (["香榧名录"], [], ["树号", "地块", "纬度", "经度"], [7, "东", LAT, LON]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    check(read_trees(tmp_path / "a.xlsx"))
    sheet.append([datetime(2027, 3, 12)])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ConfigError, match=r"a\.xlsx:5: a spreadsheet has turned"):
        read_trees(tmp_path / "a.xlsx")
