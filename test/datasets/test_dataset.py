import json
import shutil

import numpy as np
import pytest
from PIL import Image

from gfm_ros.datasets.collection import collect
from gfm_ros.datasets.split import choose_val
from gfm_ros.datasets.yolo import Dataset
from support import gfm, gradient

BOX = (10, 20, 30, 40)


def photo(path, size=(64, 48), minute=None, turn=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = turn, ascii(path)
    if minute is not None:
        exif[0x8769] = {0x9003: f"2027:04:08 09:{minute:02}:00"}
    Image.fromarray(gradient(*size)).save(path, exif=exif)
    return path


def labelme(path, name="成熟", boxes=(BOX,), size=(64, 48), four=False):
    shapes = [
        {
            "label": name,
            "shape_type": "rectangle",
            "points": [[a, b], [c, b], [c, d], [a, d]] if four else [[c, d], [a, b]],
        }
        for a, b, c, d in boxes
    ]
    about = {"shapes": shapes, "imagePath": "..\\old name.jpg", "imageWidth": size[0], "imageHeight": size[1]}
    path.with_suffix(".json").write_text(json.dumps(about, ensure_ascii=False), "utf-8")


def voc(path):
    sides = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), BOX, strict=True))
    path.with_suffix(".xml").write_text(
        f"<annotation><object><name>成熟</name><bndbox>{sides}</bndbox></object></annotation>", "utf-8"
    )


def yolo(path):
    (path.parent / "classes.txt").write_bytes("青\r\n成熟\r\n".encode("gbk"))
    path.with_suffix(".txt").write_text(f"1 {20 / 64} {30 / 48} {20 / 64} {20 / 48}\n")


def coco(path):
    about = {
        "images": [{"id": 4, "file_name": f"T1/{path.name}", "width": 128, "height": 96}],
        "categories": [{"id": 9, "name": "成熟"}],
        "annotations": [{"image_id": 4, "category_id": 9, "bbox": [20, 40, 40, 40]}],
    }
    (path.parent.parent / "instances.json").write_text(json.dumps(about))


@pytest.mark.parametrize("write", [labelme, lambda path: labelme(path, four=True), voc, yolo, coco])
def test_every_format_gives_the_same_box_on_the_right_photo(tmp_path, write):
    write(path := photo(tmp_path / "T1/a.JPG"))
    photo(tmp_path / "T2/a.JPG")
    found = collect([tmp_path])
    (labelled,) = found.labelled
    assert (labelled.path, labelled.names, found.problems, len(found.unlabelled)) == (path, ("成熟",), [], 1)
    assert labelled.boxes[0] == pytest.approx(BOX)


@pytest.mark.parametrize(("size", "box"), [((48, 64), BOX), ((64, 48), (8, 10, 28, 30))])
def test_labels_of_a_turned_photo_follow_it_upright(tmp_path, size, box):
    labelme(photo(tmp_path / "a.jpg", turn=6), size=size)
    assert collect([tmp_path]).labelled[0].boxes[0] == pytest.approx(box)


def test_a_data_set_is_split_by_tree_and_names_each_bad_file(tmp_path):
    source = tmp_path / "in"
    for tree, number in np.ndindex(5, 2):
        labelme(photo(source / f"T{tree}/{number}.jpg"), ["成熟", "Immature"][number])
    labelme(photo(source / "T0/outside.jpg"), boxes=[(70, 50, 90, 60)])
    labelme(photo(source / "T0/stretched.jpg"), size=(64, 20))
    labelme(photo(source / "T0/typo.jpg"), "matrue")
    labelme(source / "T0/lost.jpg")
    photo(source / "T0/bare.jpg")
    photo(source / "T0/cut.jpg").with_suffix(".json").write_text('{"shapes": [')
    before = {path: path.read_bytes() for path in source.rglob("*.*")}

    told = gfm("dataset", source, "--out", tmp_path / "out", "--crop", "torreya").stderr
    assert all(
        name in told for name in ("outside", "stretched", "matrue", "lost.json", "bare.jpg", "cut.json", "by tree")
    )
    data = Dataset(tmp_path / "out")
    assert (data.stages, len(data.photos("train"))) == (("immature", "mature", "overripe"), 8)
    assert sorted(image.labels[0] for image in data.photos("val")) == [0, 1]
    assert before == {path: path.read_bytes() for path in source.rglob("*.*")}


def test_photos_of_one_run_stay_together(tmp_path):
    for minute in (0, 1, 2, 20, 21, 40, 41, 42, 55, 56):
        labelme(photo(tmp_path / f"{(minute * 7) % 60}.jpg", minute=minute))
    val, method = choose_val(collect([tmp_path]).labelled, 0.2)
    assert method == "by shooting run"
    assert {image.capture.time.minute for image in val} in [{0, 1, 2}, {20, 21}, {40, 41, 42}, {55, 56}]


def test_large_photos_of_small_objects_are_tiled_at_full_resolution(tmp_path):
    boxes = [(x, y, x + 20, y + 20) for x in range(50, 2400, 300) for y in range(50, 1500, 300)]
    for number in range(2):
        labelme(photo(tmp_path / f"in/{number}.jpg", (2400, 1500)), boxes=boxes, size=(2400, 1500))
    gfm("dataset", tmp_path / "in", "--out", tmp_path / "out")
    found = set()
    for tile in Dataset(tmp_path / "out").photos("train"):
        assert tile.read(None)[1] == (640, 640)
        found |= set(map(tuple, (tile.boxes * 640 + [*map(int, tile.path.stem.split("-")[-2:])] * 2).round().tolist()))
    assert found >= set(boxes)


def test_suggestions_are_marked_overwrite_nothing_and_count_only_once_checked(photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "in")
    labelme(mine := source / "2027-04-04/T1/001.jpg", "mature", size=(640, 480))
    written = mine.with_suffix(".json").read_bytes()
    chosen = gfm("dataset", source, "--suggest", 3, "--model", "torreya-sim", "--out", source).stdout.split()
    assert (len(chosen), str(mine) in chosen, mine.with_suffix(".json").read_bytes()) == (3, False, written)
    assert (len((found := collect([source])).labelled), len(found.problems)) == (1, 3)

    edited, accepted = (source / name.replace(".jpg", ".json") for name in chosen[:2])
    for path, change in (
        (edited, lambda labels: labels["shapes"].pop()),
        (accepted, lambda labels: labels["flags"].clear()),
    ):
        document = json.loads(path.read_text())
        assert document["flags"] == {"model-labelled": True}
        change(document)
        path.write_text(json.dumps(document))
    assert len(collect([source]).labelled) == 3
