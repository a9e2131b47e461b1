"""Pascal VOC: an XML file for each image, and results with a text file for each class."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hotcoco._data import units
from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._data.shapes import BOX, MASK
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Format, Holds, Layout
from hotcoco.io._formats import class_files, drawn
from hotcoco.io._formats.label_folders import LabelFiles, image_records
from hotcoco.io._sources.lines import as_number
from hotcoco.io._sources.xml_files import Node, element, read_xml, root_tag, typed, xml_text
from hotcoco.io._writing.export import Export, Files
from hotcoco.io._writing.spelling import as_text, number

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("difficult", "truncated", "occluded")


def _are_annotations(paths: Iterable[str]) -> bool:
    """A file that has no root at all is taken, so that its reading says what is wrong."""
    tags = list(map(root_tag, itertools.islice(paths, 5)))
    return "annotation" in tags or tags[:1] == [None]


_XML_FILES = LabelFiles(".xml", ("xmls",), _are_annotations)


def find(source: Any, options: ReadOptions) -> Layout | None:
    return _XML_FILES.find(source, options) or class_files.find(source, 4, options)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    if "width" in layout.settings:
        return class_files.read(layout, options)
    roots = list(map(read_xml, layout.labels))
    images = image_records(layout, [root.word("filename") for root in roots])
    parts: list[drawn.Part] = []
    for root, image in zip(roots, images, strict=True):
        if root.tag != "annotation":
            raise InputError(f"{root.place}: a VOC file begins with <annotation>, not with <{root.tag}>")
        image |= drawn.size_fields(as_number(root.word("size/width")), as_number(root.word("size/height")))
        for group, item in enumerate(root.children("object")):
            if not (label := item.word("name")):
                raise InputError(f"{item.place}: <object> has no <name>")
            parts += [drawn.Part(image, label, item.place, shape, _fields(item), group) for shape in _shapes(item)]
    return drawn.dataset_of(layout, images, parts, options)


def _shapes(item: Node) -> Iterator[Record]:
    """Read the box, roLabelImg's turned one, and the polygons that supervision and Roboflow add."""
    outlines = [outline for outline in item.children("polygon") if len(outline)]
    if turned := item.children("robndbox"):
        x, y, width, height, angle = _numbers(turned[0], ("cx", "cy", "w", "h", "angle"))
        yield drawn.turned_box(x, y, width, height, math.degrees(angle))
    elif item.children("bndbox") or not outlines:
        left, top, right, bottom = _numbers(box := item.child("bndbox"), _CORNERS)
        if right < left or bottom < top:
            raise InputError(f"{box.place}: the box ends before it begins: <xmax> or <ymax> is below <xmin> or <ymin>")
        yield drawn.box(left, top, right, bottom)
    for outline in outlines:
        points = [_numbers(point, ("x", "y")) for point in outline.children("pt")]
        count = sum(child.tag.startswith("x") for child in outline)
        points += [_numbers(outline, (f"x{at}", f"y{at}")) for at in range(1, count + 1)]
        if len(points) >= 3 or not item.children("bndbox"):
            yield drawn.polygon(np.array(points), outline.place)


def _numbers(node: Node, tags: Iterable[str]) -> list[float]:
    children = map(node.child, tags)
    return [child.number(f"<{child.tag}>", child.text) for child in children]


def _fields(item: Node) -> Record:
    fields: Record = {tag: int(any(each.flag() for each in item.children(tag))) for tag in _FLAGS}
    for score in item.children("confidence") + item.children("score"):
        if math.isfinite(value := as_number(score.text or "")):
            fields["score"] = value
    if item.word("pose").lower() not in ("", "unspecified"):
        fields["pose"] = item.word("pose")
    if parts := item.children("part"):  # They are not scored, but a conversion keeps or counts them.
        fields["parts"] = [
            {"name": part.word("name")} | {tag: typed(part.word(f"bndbox/{tag}")) for tag in _CORNERS} for part in parts
        ]
    if attributes := item.children("attributes/attribute"):
        fields["attributes"] = {each.word("name"): typed(each.word("value")) for each in attributes}
    return fields


def files_of(export: Export) -> Files:
    """Make an XML file for each image, or for predictions a text file for each class."""
    export.require_pixels()
    if export.dataset.has_scores:
        export.write_only()
        return class_files.result_files(export, "comp4_det_test_", export.shapes.corners)
    if export.request.iou_type != MASK.name and (export.request.iou_type or export.dataset.origin.format != "voc"):
        export.write_only()  # Polygons are an addition, which most of VOC's readers lack.
    difficult = export.difficult_flags()
    names = export.spelled({each: export.names[each] for each in export.used_classes}, "class", as_text)
    flags = {tag: export.flags(tag) for tag in _FLAGS} | {"difficult": difficult}
    corners = export.shapes.corners.tolist()

    def item(row: int) -> Element:
        record = export.records[row]
        children = [element("name", names[record["category_id"]]), element("pose", record.get("pose") or "Unspecified")]
        children += [element(tag, values[row]) for tag, values in flags.items()]
        children.append(element("bndbox", _elements(_CORNERS, corners[row])))
        return element("object", children + _additions(export, row))

    def annotation(image: Any) -> str:
        size = _elements(("width", "height", "depth"), (*(units.size_of(export.images[image]) or (0, 0)), 3))
        head = [element("filename", export.file_name(image)), element("size", size)]
        return xml_text(element("annotation", head + list(map(item, export.rows[image]))))

    return {f"{path}.xml": annotation(image) for image, path in export.label_files().items()}


def _additions(export: Export, row: int) -> list[Element]:
    """Make an object's polygons, as supervision writes them, and its attributes, as CVAT does."""
    additions = []
    for points in export.shapes.polygons(row) if MASK in export.kinds else ():
        tags = [f"{axis}{at}" for at in range(1, len(points) + 1) for axis in "xy"]
        additions.append(element("polygon", _elements(tags, points.ravel())))
    export.note("RLE masks become polygons", bool(additions) and export.shapes.rle(row) is not None)
    if attributes := export.attributes(row):
        pairs = [[element("name", name), element("value", value)] for name, value in attributes.items()]
        additions.append(element("attributes", [element("attribute", pair) for pair in pairs]))
    return additions


def _elements(tags: Iterable[str], values: Iterable[float]) -> list[Element]:
    return [element(tag, number(value)) for tag, value in zip(tags, values, strict=True)]


_HOLDS = Holds(
    shapes=(BOX, MASK),
    fields=(*_FLAGS, "pose", "attributes", "iscrowd", "ignore"),
    image_fields=("width", "height"),
)
FORMAT = Format(find, read, files_of, ("split",), _HOLDS)
