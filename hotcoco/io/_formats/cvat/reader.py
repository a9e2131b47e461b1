"""CVAT's XML, read."""

import dataclasses
import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._data.shapes import Floats
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import drawn
from hotcoco.io._formats.cvat.writer import FLAGS, HOLDS, SIDES, files_of
from hotcoco.io._formats.label_folders import chosen_subset
from hotcoco.io._names import image_ids
from hotcoco.io._sources.files import name_of
from hotcoco.io._sources.lines import as_number
from hotcoco.io._sources.png import MAX_PIXELS
from hotcoco.io._sources.xml_files import Node, read_xml, root_tag, typed

_SHAPES = ("box", "polygon", "ellipse", "mask", "skeleton")
_LABELS = "meta/*/labels/label"
_YES_OR_NO = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}


def find(source: Any, options: ReadOptions) -> Layout | None:
    path = os.path.join(source, "annotations.xml") if os.path.isdir(source) else os.fsdecode(source)
    is_xml = path.lower().endswith((".xml", ".xml.gz")) and os.path.exists(path)
    if options.named_format or (is_xml and root_tag(path) == "annotations"):
        return Layout(name_of(path), labels=[path])
    return None


def read(layout: Layout, options: ReadOptions) -> Dataset:
    root = read_xml(layout.labels[0])
    if root.tag != "annotations":
        raise InputError(f"{root.place}: a CVAT file begins with <annotations>, not with <{root.tag}>")
    if tracks := root.children("track"):
        raise InputError(f'{tracks[0].place}: this is CVAT\'s format for video. Export the task as "CVAT for images"')
    nodes, split, other_splits = _of_split(root, layout, options)
    images = _images(nodes)
    joints = _joints(root)
    types = {each.word("name"): each.word("input_type") for each in root.children(f"{_LABELS}/attributes/attribute")}
    parts = []
    others: Counter[str] = Counter()
    for node, image in zip(nodes, images, strict=True):
        for shape in node.children("*"):
            if shape.tag in _SHAPES:
                group = None if shape.get("group_id", "0") == "0" else shape.get("group_id")
                own = _shape(shape, image, joints)
                parts.append(drawn.Part(image, _label(shape), shape.place, own, _fields(shape, types), group))
            elif shape.tag == "tag":
                image.setdefault("tags", []).append(_label(shape))
                if attributes := _attributes(shape, types):
                    image.setdefault("tag_attributes", {})[_label(shape)] = attributes
            else:
                others[f"<{shape.tag}>"] += 1
    drawn.warn_of_left_out(layout.source, others)
    dataset = drawn.dataset_of(layout, images, parts, options, _classes(root) or None)
    categories = {
        each: record | {"keypoints": joints[record["name"]]} if record["name"] in joints else record
        for each, record in dataset.categories.items()
    }
    origin = dataset.origin._replace(split=split, other_splits=other_splits)
    return dataclasses.replace(dataset, categories=categories, origin=origin)


def _of_split(root: Node, layout: Layout, options: ReadOptions) -> tuple[list[Node], str | None, tuple[str, ...]]:
    """Give the images of the subset that is meant, its name, and those of the others."""
    nodes = root.children("image")
    subsets = list(dict.fromkeys(node.get("subset") or "default" for node in nodes))
    if subsets == ["default"] and options.split != "default":
        subsets = []
    if (split := chosen_subset(layout.source, subsets, options)) is None:
        return nodes, None, ()
    own = [node for node in nodes if (node.get("subset") or "default") == split]
    return own, split, tuple(name for name in subsets if name != split)


def _images(nodes: list[Node]) -> list[Record]:
    names = [node.attribute("name") for node in nodes]
    images: dict[str, Record] = {}
    for node, name, image_id in zip(nodes, names, image_ids(names), strict=True):
        if image_id in images:
            raise InputError(f"{node.place}: the image {name!r} comes twice")
        size = (node.number(side, node.get(side) or "0") for side in ("width", "height"))
        images[image_id] = {"id": image_id, "file_name": name, **drawn.size_fields(*size)}
    return list(images.values())


def _classes(root: Node) -> list[str]:
    """List the labels in their order. One for tags is no class, but stays where a later class's number counts it."""
    labels = [label for label in root.children(_LABELS) if not label.word("parent")]
    while labels and labels[-1].word("type") == "tag":
        labels.pop()
    return [label.word("name") for label in labels]


def _joints(root: Node) -> dict[str, list[str]]:
    """Give the names of each skeleton's points, in the order of the file's labels, or else of their first use."""
    joints: dict[str, dict[str, None]] = defaultdict(dict)
    for label in root.children(_LABELS):
        if label.word("parent"):
            joints[label.word("parent")][label.word("name")] = None
    declared = set(joints)
    for skeleton in root.children("image/skeleton"):
        joints[_label(skeleton)] |= dict.fromkeys(map(_label, skeleton.children("points")))
    return {
        label: sorted(names, key=int) if label not in declared and all(map(str.isdecimal, names)) else list(names)
        for label, names in joints.items()
    }


def _label(shape: Node) -> str:
    return shape.attribute("label").strip()


def _attributes(shape: Node, types: Mapping[str, str]) -> Record:
    """Give each value the type that its label declares."""
    attributes = {}
    for attribute in shape.children("attribute"):
        name, text = attribute.get("name", "").strip(), (attribute.text or "").strip()
        is_words = types.get(name) in ("text", "select", "radio")
        attributes[name] = text if is_words else typed(text)
    return attributes


def _fields(shape: Node, types: Mapping[str, str]) -> Record:
    """An attribute that is a score or one of the usual flags becomes that field. As any other word, it stays one."""
    fields: Record = {"occluded": int(shape.get("occluded") == "1")}
    if z_order := int(shape.number("z_order", shape.get("z_order") or "0")):
        fields["z_order"] = z_order
    others = {}
    for name, value in _attributes(shape, types).items():
        field, text = name.lower().replace("is_crowd", "iscrowd"), str(value).lower()
        if field in ("score", "confidence") and math.isfinite(as_number(text)) and "score" not in fields:
            fields["score"] = float(text)
        elif field in FLAGS and text in _YES_OR_NO:
            fields[field] = _YES_OR_NO[text]
        else:
            others[name] = value
    return fields | ({"attributes": others} if others else {})


def _shape(shape: Node, image: Record, joints: Mapping[str, list[str]]) -> Record:
    if shape.tag == "polygon":
        return drawn.polygon(_points(shape), shape.place)
    if shape.tag == "mask":
        return _mask(shape, image)
    if shape.tag == "skeleton":
        return _pose(shape, joints[_label(shape)])
    degrees = shape.number("rotation", shape.get("rotation") or "0")
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = _numbers(shape, "cx", "cy", "rx", "ry")
        return drawn.ellipse(x, y, x_radius, y_radius, degrees)
    left, top, right, bottom = _numbers(shape, *SIDES)
    if right < left or bottom < top:
        raise InputError(f"{shape.place}: the box ends before it begins: xbr or ybr is below xtl or ytl")
    if not degrees:
        return drawn.box(left, top, right, bottom)
    return drawn.turned_box((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, degrees)


def _numbers(shape: Node, *names: str) -> list[float]:
    return [shape.number(name, shape.attribute(name)) for name in names]


def _points(shape: Node) -> Floats:
    pairs = [pair.split(",") for pair in shape.attribute("points").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"{shape.place}: 'points' must be pairs of numbers, as in 1.5,2;3,4")
    return np.array([[shape.number("a point", each) for each in pair] for pair in pairs])


def _mask(shape: Node, image: Record) -> Record:
    """The runs go row by row through the mask's box, and begin with the background."""
    left, top, width, height = map(int, _numbers(shape, "left", "top", "width", "height"))
    runs = [int(shape.number("a run", each)) for each in shape.attribute("rle").split(",")]
    if min(width, height, *runs) < 0 or sum(runs) != width * height or width * height > MAX_PIXELS:
        raise InputError(f"{shape.place}: a mask's runs must fill its box, of at most {MAX_PIXELS:,} pixels")
    window = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return drawn.pixels(window, left, top, image, shape.place)


def _pose(shape: Node, joints: list[str]) -> Record:
    """Place the points by their labels, since they come in any order."""
    if not shape.children("points"):
        raise InputError(f"{shape.place}: <skeleton> has no <points>")
    keypoints = np.zeros((len(joints), 3))
    for joint in shape.children("points"):
        if joint.get("outside") != "1":
            keypoints[joints.index(_label(joint))] = [*_points(joint)[0], 1 if joint.get("occluded") == "1" else 2]
    return drawn.pose(keypoints)


FORMAT = Format(find, read, files_of, ("split",), HOLDS)
