import io
import json
import os
import resource
import struct
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import GfmError
from gfm_ros.counting.field_counts import read_counts
from gfm_ros.datasets.formats import read_label_file
from gfm_ros.ingest.photos import read_photo
from gfm_ros.ingest.srt import FlightLog
from gfm_ros.io.config import load_crop
from gfm_ros.io.detections_file import read_observations
from gfm_ros.trees.tree_lists import read_trees
from gfm_ros.weather import open_meteo
from gfm_ros.weather.stations import read_station
from support import ZONE, gfm, gradient

MEMORY_CAP_BYTES = 1536 * 2**20
NOWHERE = Capture(id="", source="a")
LINE = {
    "time": "2027-04-08T09:00",
    "width": 9,
    "lens": [1, 1, 0.5, 0.5],
    "detections": [{"box": [1, 2, 3, 4], "stage": "a"}],
}
PHOTO = io.BytesIO()
Image.fromarray(gradient(8, 8)).save(PHOTO, "JPEG", xmp=b'drone-dji:GimbalYawDegree="1" Camera:Pitch="2"')
PARSERS = {
    "trees.csv": (read_trees, "tree,lat,lon,radius\nT1,30°15′N,119.5,2\n"),
    "trees.geojson": (
        read_trees,
        '{"features":[{"geometry":{"type":"Point","coordinates":[1,2]},"properties":{"id":1}}]}',
    ),
    "trees.kml": (
        read_trees,
        "<k><Placemark><name>a</name><Point><coordinates>1,2</coordinates></Point></Placemark></k>",
    ),
    "counts.csv": (lambda path: read_counts(path, ("a",)), "tree,date,a\nT1,18/4/2027,3\nT2,2027-04-08,1\n"),
    "weather.csv": (lambda path: read_station(path, ZONE), "time,temp (F),rain\n2027-04-08 09:00+08:00,60,1\n"),
    "reply.json": (
        lambda path: open_meteo.parse(path.read_bytes()),
        '{"utc_offset_seconds":0,"hourly_units":{"precipitation":"mm"},"hourly":{"time":["2027-04-08T09:00"],"precipitation":[1]}}',
    ),
    "crop.yaml": (load_crop, "name: x\nstages: [a, b]\ntarget: b\nspraying: {max_wind: 3}\n"),
    "d.jsonl": (lambda path: list(read_observations(path)), json.dumps(LINE)),
    "a.srt": (
        lambda path: FlightLog(path.read_text("utf-8", "replace")).apply_to(NOWHERE, 0.5),
        "00:00:00,000 --> 2027-04-08 09:00:00.000 GPS(1.0,2.0,3) [focal_len: 24.0] G.PRY (1°, 2°, 3°)",
    ),
    "a.json": (
        lambda path: read_label_file(path, list),
        '{"shapes":[{"label":"a","shape_type":"circle","points":[[1,2],[3,4]]}]}',
    ),
    "a.txt": (lambda path: read_label_file(path, lambda _: ["a"]), "0 0.5 0.5 0.1 0.1\n"),
    "a.jpg": (lambda path: read_photo(path, NOWHERE), PHOTO.getvalue()),
}
JUNK = st.binary(max_size=3) | st.sampled_from(
    [text.encode() for text in ("9" * 25, "1e999", "nan", "-", '"', "null", "[", ",", "\n", ".")]
)


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=150)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), JUNK), max_size=3))
def test_a_parser_gives_a_result_or_a_message(tmp_path_factory, name, edits):
    read, sample = PARSERS[name]
    data = bytearray(sample if isinstance(sample, bytes) else sample.encode())
    for where, length, junk in edits:
        start = int(where * len(data))
        data[start : start + length] = junk
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data)
    try:
        assert read(path) is not None
    except GfmError:
        assert edits, "the unedited sample must be accepted"


def huge_png(path):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)), (b"IDAT", zlib.compress(bytes(9999)))]
    parts = (
        struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data)) for tag, data in chunks
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**33)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("x", "w") as file:
        file.writelines([bytes(2**20)] * 300)


def billion_laughs(path):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    path.write_text("\n".join(["l0: &l0 a", *levels, "name: x", "stages: *l12", "target: a"]))


@pytest.mark.parametrize(
    ("name", "write", "option", "cause"),
    [
        ("a.png", huge_png, None, "210 megapixels"),
        ("a.jpg", sparse, None, "limit of 1 GiB"),
        ("a.jsonl", sparse, None, "limit of 16 MiB"),
        ("a.jsonl", lambda path: path.write_text("[" * 10**6), None, "recursion limit"),
        ("a.onnx", sparse, "--model", "limit of 1 GiB"),
        ("a.csv", sparse, "--trees", "limit of 64 MiB"),
        ("a.xlsx", zip_bomb, "--trees", "limit of 256 MiB"),
        ("a.geojson", lambda path: path.write_text("[" * 10**6), "--trees", "recursion"),
        ("a.kml", lambda path: path.write_text('<!DOCTYPE k [<!ENTITY a "b">]><k>&a;</k>'), "--trees", "Entities"),
        ("a.yaml", billion_laughs, "--crop", "valid string"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(photos, tmp_path, name, write, option, cause):
    def cap_memory():
        # Libraries start a thread for each core, and each thread's stack and buffers count against the cap.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))

    write(tmp_path / name)
    given = [photos, option, tmp_path / name] if option else [tmp_path / name]
    store = tmp_path / "s.db"
    result = gfm("survey", "--model", "torreya-sim", "--store", store, *given, code=1, preexec_fn=cap_memory)
    assert cause in result.stderr
