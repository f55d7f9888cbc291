"""The trees as CSV for Excel, GeoJSON and KML."""

import csv
import io
import json
import re
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, tostring

from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview, TreeOverview
from gfm_ros.report.legend import COLOURS
from gfm_ros.report.status import as_json

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TAKEN_FOR_A_VALUE = re.compile(
    r"[\d(.$¥].*|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W?\d+|true|false", re.IGNORECASE | re.DOTALL
)


def as_csv(today: Overview) -> bytes:
    """With a BOM, without which Excel does not take it for UTF-8."""
    file = io.StringIO()
    rows = [_fields(item, today) for item in today.items]
    writer = csv.writer(file)
    writer.writerows([_as_text(name) for name, _ in row] for row in rows[:1])
    writer.writerows([_cell(value) for _, value in row] for row in rows)
    return file.getvalue().encode("utf-8-sig")


def as_geojson(today: Overview) -> bytes:
    features = [
        {
            "type": "Feature",
            "geometry": (at := tree.pop("position")) and {"type": "Point", "coordinates": [at["lon"], at["lat"]]},
            "properties": tree | {"simulated": today.simulated},
        }
        for tree in as_json(today)["trees"]
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False).encode()


def as_kml(today: Overview) -> bytes:
    def add(parent: Element, path: str, text: object) -> None:
        for tag in path.split("/"):
            parent = SubElement(parent, tag)
        parent.text = _NOT_XML.sub("?", str(text))

    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    add(document, "name", today.words("report.title", crop=today.words.term(today.store.crop.name)))
    for state in State:
        colour = "ff" + bytes.fromhex(COLOURS[state][1:])[::-1].hex()
        add(SubElement(document, "Style", id=state.label), "IconStyle/color", colour)
    for item in today.items:
        if at := item.status.position:
            add(mark := SubElement(document, "Placemark"), "name", item.status.tree)
            add(mark, "styleUrl", f"#{item.status.state.label}")
            data = SubElement(mark, "ExtendedData")
            for name, value in _fields(item, today)[1:]:
                if value not in {None, ""}:
                    add(SubElement(data, "Data", name=name), "value", value)
            add(mark, "Point/coordinates", f"{at.lon},{at.lat}")
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _fields(item: TreeOverview, today: Overview) -> list[tuple[str, object]]:
    status, words, at = item.status, today.words, item.status.position
    stages = [words.term(stage) for stage in status.stages]
    shares = [round(share, 3) for share in status.shares] if status.shares else [None] * len(stages)
    fields: list[tuple[str, object]] = [
        (words("tree"), status.tree),
        (words("block"), status.block),
        (words("report.advice"), words(f"advice.{item.advice}")),
        (words("report.state"), words(f"state.{status.state.label}")),
        (words("report.reason"), words("report.corrected") if status.corrected else status.reason),
        (words("report.seen"), status.seen),
        *zip(stages, status.counts, strict=True),
        *((f"{stage} {words('report.share')}", share) for stage, share in zip(stages, shares, strict=True)),
    ]
    for name, window in ((words("report.opens"), status.opens), (words("report.closes"), status.closes)):
        fields.append((name, window and window.likely))
        fields += [
            (f"{name} {words(f'report.{end}')}", window and getattr(window, end)) for end in ("earliest", "latest")
        ]
    fields += [(words("rain"), item.rain), (words("report.lat"), at and at.lat), (words("report.lon"), at and at.lon)]
    return fields + [(words("simulated_tree"), 1)] * today.simulated


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return _as_text(value) if isinstance(value, str) else value


def _as_text(text: str) -> str:
    """Keep a spreadsheet from running =1+1 and, by a tab at the end, from making 007 a 7 or 3-12 a date."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return f"{text}\t" if _TAKEN_FOR_A_VALUE.fullmatch(text) else text
