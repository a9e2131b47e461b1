"""CVAT's XML for images: boxes, which may be rotated, polygons, masks and skeletons."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hotcoco import mask
from hotcoco._data import units
from hotcoco._data.annotations import to_rle
from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._data.table import Record
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, warn, with_context
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building
from hotcoco.io._formats.building import Floats
from hotcoco.io._formats.writing import Export, Files, number
from hotcoco.io._names import stem_of
from hotcoco.io._sources.png import MAX_PIXELS
from hotcoco.io._sources.xml_files import Node, element, read_xml, root_tag, xml_text

_SIDES = ("xtl", "ytl", "xbr", "ybr")
_FLAGS = ("iscrowd", "difficult", "truncated", "is_group_of")  # Attributes that become fields.
_SHAPES = ("box", "polygon", "mask", "skeleton")


class CvatReader(Reader):
    def accepts(self, source: Any, *, is_truth: bool) -> bool:
        path = _file_of(source)
        return path.lower().endswith(".xml") and os.path.isfile(path) and root_tag(path) == "annotations"

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        return _read(_file_of(source), options, has_scores=False)

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        return _read(_file_of(source), options, has_scores=True)

    def read(self, source: Any, options: ReadOptions) -> Dataset:
        return _read(_file_of(source), options, has_scores=None)


def _file_of(source: Any) -> str:
    return os.path.join(source, "annotations.xml") if os.path.isdir(source) else os.fsdecode(source)


def _read(path: str, options: ReadOptions, has_scores: bool | None) -> Dataset:
    root = read_xml(path)
    if root.tag != "annotations":
        raise InputError(f"{root.place}: a CVAT file begins with <annotations>, not with <{root.tag}>")
    for track in root.children("track"):
        raise InputError(f'{track.place}: this is CVAT\'s format for video. Export the task as "CVAT for images"')
    nodes = _by_image(root, options.split if not has_scores else None)
    images = {each: _image(node, each) for each, node in nodes.items()}
    records = [record for each, node in nodes.items() for record in _objects(node, images[each])]
    others = Counter(shape.tag for node in nodes.values() for shape in node if shape.tag not in (*_SHAPES, "tag"))
    if others:
        warn(
            f"{path}: shapes that cannot be scored are left out: {', '.join(f'{n} <{t}>' for t, n in others.items())}."
        )
    if has_scores is None:
        has_scores = bool(records) and all("score" in record for record in records)
    for record in records if has_scores else ():
        if "score" not in record:
            raise InputError(f"{record['place']} has no attribute 'score', so it is no prediction")
    is_oriented = options.geometry.name == "obb" or any(record.get("is_rotated") for record in records)
    fields = ["bbox", "area", "segmentation", "keypoints", "occluded", *_FLAGS]
    columns = building.columns_of(records, fields + ["obb"] * is_oriented + ["score"] * has_scores)
    image, classes = (building.labelled(record[key] for record in records) for key in ("image", "label"))
    labels = [label.word("name") for label in root.children("meta/*/labels/label") if not label.word("parent")]
    places = [record["place"] for record in records]
    return building.named_dataset(path, images, image, classes, columns, places.__getitem__, options, labels or None)


def _by_image(root: Node, split: str | None) -> dict[str, Node]:
    """Name each image by its stem, or by its whole path where stems repeat."""
    nodes = root.children("image")
    subsets = {node.get("subset", "").lower() for node in nodes} - {""}
    if split is not None and subsets:
        if split.lower() not in subsets:
            raise InputError(f"{root.place}: there is no subset {split!r}, only {', '.join(sorted(subsets))}")
        nodes = [node for node in nodes if node.get("subset", "").lower() == split.lower()]
    counts = Counter(stem_of(node.attribute("name")) for node in nodes)
    found: dict[str, Node] = {}
    for node in nodes:
        name = node.attribute("name")
        if found.setdefault(stem_of(name) if counts[stem_of(name)] == 1 else name, node) is not node:
            raise InputError(f"{node.place}: the image {name!r} comes twice")
    return found


def _image(node: Node, image_id: str) -> Record:
    size = {side: round(node.number(side, node.get(side))) for side in ("width", "height") if node.get(side)}
    return {"id": image_id, "file_name": node.attribute("name"), **(size if units.size_of(size) else {})}


def _objects(node: Node, image: Record) -> Iterator[Record]:
    """Read an image's shapes. Polygons of one label and one group are the parts of one object."""
    groups: dict[object, list[Node]] = {}
    for shape in node.children("*"):
        if shape.tag in _SHAPES:
            is_part = shape.tag == "polygon" and shape.get("group_id", "0") != "0"
            groups.setdefault((shape.get("label"), shape.get("group_id")) if is_part else shape, []).append(shape)
    for parts in groups.values():
        first = parts[0]
        record = {"image": image["id"], "label": first.attribute("label"), "place": first.place}
        record |= {"occluded": int(first.get("occluded") == "1"), **dict(_attributes(first))}
        if first.tag == "polygon":
            yield record | _polygons(parts)
        else:
            yield record | (
                _mask(first, image) if first.tag == "mask" else (_box if first.tag == "box" else _pose)(first)
            )


def _attributes(shape: Node) -> Iterator[tuple[str, float]]:
    for attribute in shape.children("attribute"):
        name = attribute.get("name", "").lower()
        if name in ("score", "confidence") and (attribute.text or "").strip():
            yield "score", attribute.number(name, attribute.text)
        elif name in (*_FLAGS, "is_crowd"):
            yield name.replace("is_crowd", "iscrowd"), attribute.flag()


def _points(shape: Node) -> Floats:
    pairs = [pair.split(",") for pair in shape.attribute("points").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"{shape.place}: 'points' must be pairs of numbers, as in 1.5,2;3,4")
    return np.array([[shape.number("a point", each) for each in pair] for pair in pairs])


def _extent(points: Floats) -> Record:
    (left, top), (width, height) = points.min(axis=0).tolist(), np.ptp(points, axis=0).tolist()
    return {"bbox": [left, top, width, height], "area": width * height}


def _box(shape: Node) -> Record:
    left, top, right, bottom = (shape.number(side, shape.attribute(side)) for side in _SIDES)
    if right < left or bottom < top:
        raise InputError(f"{shape.place}: the box ends before it begins: xbr or ybr is below xtl or ytl")
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    if angle := math.radians(shape.number("rotation", shape.get("rotation", "0"))):  # Clockwise, about the centre.
        centre, (cos, sin) = corners.mean(axis=0), (math.cos(angle), math.sin(angle))
        corners = centre + (corners - centre) @ [[cos, sin], [-sin, cos]]
    own = {"obb": corners.ravel().tolist(), "area": (right - left) * (bottom - top), "is_rotated": bool(angle)}
    return _extent(corners) | own


def _polygons(parts: list[Node]) -> Record:
    polygons = list(map(_points, parts))
    for part, points in zip(parts, polygons, strict=True):
        if len(points) < 3:
            raise InputError(f"{part.place}: a polygon needs three points or more")
    points, counts = np.concatenate(polygons), np.array(list(map(len, polygons)))
    flat = [each.ravel().tolist() for each in polygons]
    own = {"segmentation": flat, "area": building.polygon_areas(points, counts).sum()}
    return _extent(points) | own | ({"obb": flat[0]} if len(points) == 4 else {})


def _mask(shape: Node, image: Record) -> Record:
    """The runs go row by row through the mask's box, and begin with the background."""
    left, top, width, height = (
        int(shape.number(key, shape.attribute(key))) for key in ("left", "top", "width", "height")
    )
    runs = [int(shape.number("a run", each)) for each in shape.attribute("rle").split(",")]
    full = image.get("height", 0), image.get("width", 0)
    is_inside = min(left, top, width, height, *runs) >= 0 and top + height <= full[0] and left + width <= full[1]
    if not is_inside or sum(runs) != width * height or full[0] * full[1] > MAX_PIXELS:
        raise InputError(
            f"{shape.place}: a mask's runs must fill its box, inside an image of at most {MAX_PIXELS:,} pixels"
        )
    pixels = np.zeros(full, np.uint8, order="F")
    pixels[top : top + height, left : left + width] = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(
        height, width
    )
    rle = mask.encode(pixels)
    return {"segmentation": rle, "bbox": mask.toBbox(rle).tolist(), "area": sum(runs[1::2])}


def _pose(shape: Node) -> Record:
    joints = shape.children("points")
    if not joints:
        raise InputError(f"{shape.place}: <skeleton> has no <points>")
    visibility = np.array(
        [0 if each.get("outside") == "1" else 1 if each.get("occluded") == "1" else 2 for each in joints]
    )
    points = np.array([_points(each)[0] for each in joints]) * (visibility[:, None] > 0)
    keypoints = np.column_stack([points, visibility]).ravel().tolist()
    return _extent(points[visibility > 0] if visibility.any() else points) | {"keypoints": keypoints}


def files_of(export: Export) -> Files:
    """Make one file. Each object is the first that it has of an oriented box, a mask, polygons and a box."""
    export.require_pixels()
    names, boxes = export.spelled(export.names, "class", False, False), export.corners()
    is_outlined = export.shape != "bbox"
    export.note_fields_other_than("occluded", *_FLAGS, *(("segmentation", "obb", "poly", "rbox") * is_outlined))
    values: dict[str, list[Any]] = {
        flag: ["true" if each else "false" for each in found] for flag in _FLAGS if any(found := export.flags(flag))
    }
    values |= {"score": export.scores()} if export.dataset.has_scores else {}
    occluded = export.flags("occluded")

    def shapes(row: int) -> Iterator[Element]:
        found = (is_outlined and _outlines(export, row, boxes[row])) or [("box", _sides(boxes[row]))]
        common = {"label": names[export.records[row]["category_id"]], "occluded": occluded[row], "z_order": 0}
        for tag, own in found:
            attributes = [element("attribute", each[row], name=name) for name, each in values.items()]
            yield element(tag, attributes, **common, **own, **({"group_id": row + 1} if len(found) > 1 else {}))

    def image(at: int, image_id: Any) -> Element:
        width, height = map(number, units.size_of(export.images[image_id]) or (0, 0))
        children = [shape for row in export.rows[image_id] for shape in shapes(row)]
        return element("image", children, id=at, name=export.file_name(image_id), width=width, height=height)

    labels = [
        element("label", [element("name", name), element("attributes", list(map(_declaration, values)))])
        for name in names.values()
    ]
    meta = element("meta", [element("task", [element("size", len(export.images)), element("labels", labels)])])
    images = [image(at, each) for at, each in enumerate(export.images)]
    return xml_text(element("annotations", [element("version", "1.1"), meta, *images]))


def _declaration(name: str) -> Element:
    kind, default = ("text", "") if name == "score" else ("checkbox", "false")
    parts = {"name": name, "mutable": "False", "input_type": kind, "default_value": default, "values": default}
    return element("attribute", [element(tag, text) for tag, text in parts.items()])


def _sides(corners: Any) -> dict[str, str]:
    return dict(zip(_SIDES, map(number, corners), strict=True))


def _outlines(export: Export, row: int, box: Floats) -> list[tuple[str, dict[str, Any]]]:
    record = export.records[row]
    if ("obb" in record or "poly" in record) and (corners := export.quadrilateral(row)) is not None:
        if rotated := _rotated_box(corners):
            return [("box", rotated)]
        polygons = [corners]
    elif hasattr(record.get("segmentation"), "keys"):
        return _mask_attributes(export, row)
    else:
        polygons = export.polygons(row)
    if polygons:
        points = np.concatenate(polygons)
        differs = np.abs(np.append(points.min(axis=0), points.max(axis=0)) - box).max() > 1
        export.note(
            "boxes become the extents of their polygons, over a pixel away; --iou-type bbox keeps them", differs
        )
    return [("polygon", {"points": ";".join(f"{number(x)},{number(y)}" for x, y in each)}) for each in polygons]


def _rotated_box(corners: Floats) -> dict[str, str] | None:
    """Give the attributes of a quadrilateral that is a rectangle."""
    along, across = corners[1] - corners[0], corners[3] - corners[0]
    size = np.hypot(*np.transpose([along, across]))
    if abs(along @ across) > 1e-9 * size.prod() or np.abs(corners[1] + across - corners[2]).max() > 1e-7:
        return None
    centre, angle = corners.mean(axis=0), math.degrees(math.atan2(along[1], along[0])) % 360
    return _sides([*(centre - size / 2), *(centre + size / 2)]) | {"rotation": number(angle)}


def _mask_attributes(export: Export, row: int) -> list[tuple[str, dict[str, Any]]]:
    try:
        rle = to_rle(export.records[row], lambda: export.images)
        (left, top, width, height), pixels = map(int, mask.toBbox(rle)), mask.decode(rle)
    except CONVERSION_ERRORS as error:
        raise with_context(error, f"{export.table.describe(row)}, segmentation") from None
    if not width:
        export.note("empty masks become boxes")
        return []
    inside = pixels[top : top + height, left : left + width].ravel()
    runs = np.diff([0, *np.flatnonzero(np.diff(inside, prepend=0)), len(inside)])
    return [("mask", {"rle": ", ".join(map(str, runs)), "left": left, "top": top, "width": width, "height": height})]


FORMAT = adapted(CvatReader(), files_of, ["split"])
