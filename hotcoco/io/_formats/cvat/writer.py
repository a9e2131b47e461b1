"""CVAT's XML, written. An object's shapes are one group."""

import math
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hotcoco import mask, rle
from hotcoco._data import units
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE, SHAPE_KINDS, Floats
from hotcoco.io._format import Holds
from hotcoco.io._sources.xml_files import element, xml_text
from hotcoco.io._writing.export import Export, Files
from hotcoco.io._writing.spelling import as_text, number

SIDES = ("xtl", "ytl", "xbr", "ybr")
FLAGS = ("iscrowd", "difficult", "truncated", "is_group_of", "ignore")  # The fields that are kept as attributes.
HOLDS = Holds(
    shapes=(BOX, MASK, ORIENTED_BOX, POSE),
    fields=(*FLAGS, "occluded", "z_order", "attributes"),
    result_fields=(*FLAGS, "occluded", "z_order", "attributes"),
    image_fields=("width", "height", "tags", "tag_attributes"),
    class_fields=("keypoints",),
    lists_classes=True,
    numbers_classes=True,
)


def files_of(export: Export) -> Files:
    export.require_pixels()
    if export.request.iou_type is not None and (chosen := SHAPE_KINDS[export.request.iou_type]) in export.kinds:
        export.write_only(chosen)
    numbers, listed = export.numbered_names()
    labels = export.spelled(dict(enumerate(listed)), "class", as_text)
    names = {each: labels[number] for each, number in numbers.items()}
    joints = _joints(export)
    attributes = _attributes(export)
    occluded = export.flags("occluded")

    def shapes(row: int) -> Iterator[Element]:
        record = export.records[row]
        found = _shapes(export, row, joints)
        for shape in found:
            common = {"label": names[record["category_id"]], "occluded": occluded[row]}
            common |= {"z_order": record.get("z_order", 0)} | ({"group_id": row + 1} if len(found) > 1 else {})
            children = [*shape, *_attribute_elements(attributes[row])]
            yield element(shape.tag, children, **common, **shape.attrib)

    file_names = export.spelled({each: export.file_name(each) for each in export.images}, "image", as_text)
    images = []
    for at, (each, image) in enumerate(export.images.items()):
        children = [shape for row in export.rows[each] for shape in shapes(row)]
        for tag in _tags(image):
            own = image.get("tag_attributes", {}).get(tag, {})
            children.append(element("tag", _attribute_elements(own), label=tag))
        width, height = map(number, units.size_of(image) or (0, 0))
        images.append(element("image", children, id=at, name=file_names[each], width=width, height=height))

    declared = _declarations(attributes)
    meta = [element("label", [element("name", name), element("attributes", declared)]) for name in labels.values()]
    for each, points in joints.items():
        meta += [_plain_label(name, "points", element("parent", names[each])) for name in points]
    tags = dict.fromkeys(tag for image in export.images.values() for tag in _tags(image))
    meta += [_plain_label(tag, "tag") for tag in tags if tag not in labels.values()]
    task = element("task", [element("size", len(images)), element("labels", meta)])
    return xml_text(element("annotations", [element("version", "1.1"), element("meta", [task]), *images])).encode()


def _tags(image: Mapping[str, Any]) -> list[str]:
    tags = image.get("tags") or []
    return list(map(str, tags)) if isinstance(tags, list) else [str(tags)]


def _plain_label(name: str, kind: str, *more: Element) -> Element:
    return element("label", [element("name", name), element("type", kind), *more])


def _joints(export: Export) -> dict[Any, list[str]]:
    """Name the points of each class's skeleton. Those without names of their own are counted from 1."""
    counts = {each: len(record.get("keypoints") or ()) for each, record in export.dataset.categories.items()}
    for row, record in enumerate(export.records) if POSE in export.kinds else ():
        counts[record["category_id"]] = max(counts.get(record["category_id"], 0), len(export.shapes.pose(row)))
    joints = {}
    for each, count in counts.items():
        own = [as_text(str(name)) for name in export.dataset.categories.get(each, {}).get("keypoints") or ()]
        are_usable = len(set(own)) == count
        export.note("the names of a class's keypoints become numbers", bool(own) and not are_usable)
        if count:
            joints[each] = own if are_usable else [str(at) for at in range(1, count + 1)]
    return joints


def _attributes(export: Export) -> list[dict[str, Any]]:
    attributes = [export.attributes(row) for row in range(len(export.records))]
    for row, own in enumerate(attributes):
        if ORIENTED_BOX in export.kinds and ORIENTED_BOX in export.shapes.kinds[row]:
            own.pop("rotation", None)  # The box itself is turned.
    columns: dict[str, list[Any]] = {flag: list(map(bool, found)) for flag in FLAGS if any(found := export.flags(flag))}
    if export.dataset.has_scores:
        columns["score"] = export.scores()
    return [own | {name: values[row] for name, values in columns.items()} for row, own in enumerate(attributes)]


def _attribute_elements(attributes: Mapping[str, Any]) -> list[Element]:
    return [
        element("attribute", str(value).lower() if isinstance(value, bool) else value, name=name)
        for name, value in attributes.items()
    ]


def _declarations(attributes: list[dict[str, Any]]) -> list[Element]:
    values: dict[str, list[Any]] = {}
    for own in attributes:
        for name, value in own.items():
            values.setdefault(name, []).append(value)
    declarations = []
    for name, used in values.items():
        if all(isinstance(value, bool) for value in used):
            kind, default, allowed = "checkbox", "false", "false"
        elif any(isinstance(value, str) for value in used):
            kind, default, allowed = "text", "", ""
        else:
            kind, default, allowed = "number", str(min(used)), f"{min(used)}\n{max(used)}\n1"
        parts = {"name": name, "mutable": "False", "input_type": kind, "default_value": default, "values": allowed}
        declarations.append(element("attribute", [element(tag, text) for tag, text in parts.items()]))
    return declarations


def _shapes(export: Export, row: int, joints: Mapping[Any, list[str]]) -> list[Element]:
    """Make each shape that an object has. Its box is left out where it is the one around the others."""
    shapes = export.shapes
    kinds = [kind for kind in shapes.kinds[row] if kind in export.kinds and kind is not BOX]
    is_one_shape = ORIENTED_BOX in kinds and shapes.mask_is_quadrilateral(row)
    found = _mask(export, row) if MASK in kinds and not is_one_shape else []
    if POSE in kinds:
        found.append(_skeleton(export, row, joints[export.records[row]["category_id"]]))
    if ORIENTED_BOX in kinds:
        corners = shapes.quadrilateral(row)
        export.note("boxes become the extents of their oriented boxes", shapes.has_other_box(row, ORIENTED_BOX))
        if (turned := _turned_box(corners)) is not None:
            return [turned, *found]
        export.note("oriented boxes that are no rectangles become polygons", not is_one_shape)
        return [_polygon(corners), *found]
    if len(kinds) == 1 and found and not shapes.has_other_box(row, kinds[0]):
        return found
    x, y, width, height = shapes.boxes[row].tolist()
    export.note("boxes of a negative size become empty", min(width, height) < 0)
    return [element("box", None, **_sides([x, y, x + max(width, 0), y + max(height, 0)])), *found]


def _sides(corners: Any) -> dict[str, str]:
    return dict(zip(SIDES, map(number, corners), strict=True))


def _polygon(points: Floats) -> Element:
    return element("polygon", points=";".join(f"{number(x)},{number(y)}" for x, y in points.tolist()))


def _turned_box(corners: Floats) -> Element | None:
    """Make the box of a quadrilateral that is a rectangle."""
    along = corners[1] - corners[0]
    across = corners[3] - corners[0]
    size = np.hypot(*np.transpose([along, across]))
    if abs(along @ across) > 1e-9 * size.prod() or np.abs(corners[1] + across - corners[2]).max() > 1e-7:
        return None
    centre = corners.mean(axis=0)
    degrees = math.degrees(math.atan2(along[1], along[0])) % 360
    return element("box", None, **_sides([*(centre - size / 2), *(centre + size / 2)]), rotation=number(degrees))


def _mask(export: Export, row: int) -> list[Element]:
    runs = export.shapes.rle(row)
    if runs is None:
        found = list(map(_polygon, export.shapes.polygons(row)))
    elif mask.area(runs):
        left, top, width, height = map(int, mask.toBbox(runs))
        inside = rle.decode(runs, window=(left, top, left + width, top + height)).ravel()
        lengths = np.diff([0, *np.flatnonzero(np.diff(inside, prepend=False)), len(inside)])
        found = [element("mask", rle=", ".join(map(str, lengths)), left=left, top=top, width=width, height=height)]
    else:
        found = []
    export.note("empty masks are left out", not found)
    return found


def _skeleton(export: Export, row: int, joints: list[str]) -> Element:
    pose = export.shapes.pose(row)
    export.note("poses with fewer keypoints than their class get unlabelled ones", len(pose) < len(joints))
    if export.dataset.has_scores:  # A model's third number is its confidence, and does not hide a point.
        export.note("the confidences of keypoints are left out", bool((pose[:, 2] != 2).any()))
        pose[:, 2] = 2
    points = [
        element("points", label=name, outside=int(v == 0), occluded=int(v == 1), points=f"{number(x)},{number(y)}")
        for name, (x, y, v) in zip(joints, pose.tolist(), strict=False)
    ]
    return element("skeleton", points)
