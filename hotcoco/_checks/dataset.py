"""Checks that read every record of a dataset. They are too slow for each evaluation, so `analysis.check` runs them."""

import collections
import math
import numbers
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from hotcoco import mask, rle
from hotcoco._data.annotations import to_rle
from hotcoco._data.shapes import BOX, SHAPE_KINDS, TRACK, ShapeKind, kinds_in
from hotcoco._data.table import Record
from hotcoco._data.tracks import is_mask
from hotcoco._utils.errors import CONVERSION_ERRORS, message_of
from hotcoco.io.internal import plain_name

_NUMBERS = (float, int, numbers.Real)  # The built-in types come first, since the test for `Real` is slow.
_SLACK = 2  # Pixels by which an outline may differ from its mask, or leave its image.


class Document(NamedTuple):
    """A dataset's records, as they were given."""

    images: Sequence[Record]
    categories: Sequence[Record]
    annotations: Sequence[Record]
    locate: Callable[[int], str] | None = None  # Gives an annotation's file and line, where it has no id of its own.


class Rule(NamedTuple):
    severity: str
    message: str


# An error stops an evaluation, or makes it score something else than the file says.
RULES = {
    "missing field": Rule("error", "records lack a field that is needed"),
    "duplicate id": Rule("error", "records share an id with an earlier one. Give each an id of its own"),
    "unknown image": Rule("error", "annotations are on an image that is not listed, so they are left out"),
    "unknown class": Rule("error", "annotations have a category that is not listed, so they are left out"),
    "broken box": Rule("error", "boxes are not four finite numbers, [x, y, width, height]"),
    "broken area": Rule("error", "areas are not numbers of zero or more"),
    "broken mask": Rule("error", "polygons or RLEs cannot be read, or are incomplete"),
    "mask size": Rule("error", "RLEs have another size than their image"),
    "track length": Rule("error", "tracks lack a frame of their video, or have one too many"),
    "empty box": Rule("error", "boxes have no positive width and height, so nothing can match them"),
    "outside the image": Rule("warning", "boxes reach beyond their image"),
    "duplicate annotation": Rule("warning", "annotations repeat another, so a model must find the object twice"),
    "area and mask": Rule("warning", "areas are far from their masks', so the objects count in the wrong range"),
    "box and mask": Rule("warning", "boxes are far from the boxes around their masks"),
    "retyped id": Rule("warning", 'annotations say "2" for the id 2, so pycocotools and COCOeval leave them out'),
    "id 0": Rule("warning", "annotations have the id 0, whose match pycocotools and COCOeval lose"),
    "duplicate name": Rule("warning", "images or categories have the name of another"),
    "similar names": Rule("warning", "categories differ from another only in case or spacing, so each is a class"),
    "class without objects": Rule("warning", "categories have no object, so their AP is undefined"),
}

Flaws = Iterator[tuple[str, str]]
"""The name of a rule, and an example of a record that breaks it."""


def flaws_of(document: Document, kind: ShapeKind) -> Flaws:
    """Find what is wrong with a dataset whose shapes of this kind are to be scored."""
    for what, records in zip(("image", "category", "annotation"), document[:3], strict=True):
        yield from _identity_flaws(what, records)
    images, categories = (
        {record["id"]: record for record in records if _is_id(record.get("id"))} for records in document[:2]
    )
    yield from _spelling_flaws(categories)
    seen: dict[str, str] = {}
    places = list(map(_place, document.annotations))
    count_at = collections.Counter(places)
    for number, (annotation, place) in enumerate(zip(document.annotations, places, strict=True), 1):
        name = _name("annotation", annotation, number) if document.locate is None else document.locate(number - 1)
        for rule, detail in _annotation_flaws(annotation, images, categories, kind):
            yield rule, f"{name}{detail}"
        if count_at[place] > 1 and (first := seen.setdefault(_content(annotation), name)) is not name:
            yield "duplicate annotation", f"{name} repeats {first}"
    used = {str(each["category_id"]) for each in document.annotations if _is_id(each.get("category_id"))}
    objects = objects_by(document, "category_id")
    for key, category in categories.items():
        if str(key) not in used and key not in objects:
            yield "class without objects", f"category {key!r} ({category.get('name')})"


def _is_id(value: object) -> bool:
    return value is not None and isinstance(value, Hashable)


def id_of(record: Record) -> Any:
    return record["id"] if _is_id(record.get("id")) else None


def _name(what: str, record: Record, number: int) -> str:
    return f"{what} {record['id']!r}" if _is_id(record.get("id")) else f"{what} number {number}"


def _place(annotation: Record) -> str:
    """Give as much of `_content` as is quick to spell, and tells most annotations apart."""
    return repr([annotation.get("image_id"), annotation.get("category_id"), annotation.get(BOX.field)])


def _content(annotation: Record) -> str:
    shapes = [annotation.get(field) for kind in (*SHAPE_KINDS.values(), TRACK) for field in kind.spellings]
    return repr([annotation.get("image_id"), annotation.get("category_id"), shapes])


def _identity_flaws(what: str, records: Sequence[Record]) -> Flaws:
    ids: set[Any] = set()
    names: set[str] = set()
    for number, record in enumerate(records, 1):
        name = record.get("file_name" if what == "image" else "name")
        if not _is_id(record.get("id")):
            yield "missing field", f"{what} number {number} has no id"
        elif record["id"] in ids:
            yield "duplicate id", f"{what} {record['id']!r}"
        else:
            ids.add(record["id"])
        if what != "annotation" and isinstance(name, str):
            if name in names:
                yield "duplicate name", f"{_name(what, record, number)} ({name})"
            names.add(name)
    if what == "annotation" and 0 in ids:
        yield "id 0", "annotation 0"


def _spelling_flaws(categories: Mapping[Any, Record]) -> Flaws:
    first_of: dict[str, str] = {}
    for category in categories.values():
        if isinstance(name := category.get("name"), str):
            first = first_of.setdefault(plain_name(name), name)
            if first != name:
                yield "similar names", f"{first!r} and {name!r}"


def _is_listed_in_another_type(label: Any, known: Mapping[Any, Record]) -> bool:
    is_number = isinstance(label, str) and label.removeprefix("-").isdecimal() and str(int(label)) == label
    return int(label) in known if is_number else str(label) in known


def _annotation_flaws(
    annotation: Record, images: Mapping[Any, Record], categories: Mapping[Any, Record], kind: ShapeKind
) -> Flaws:
    for field, known, rule in (("image_id", images, "unknown image"), ("category_id", categories, "unknown class")):
        if not _is_id(label := annotation.get(field)):
            yield "missing field", f" has no {field}"
        elif label not in known:
            yield "retyped id" if _is_listed_in_another_type(label, known) else rule, f" has {field} {label!r}"
    image = images.get(annotation["image_id"], {}) if _is_id(annotation.get("image_id")) else {}
    size: list[Any] = [image.get("width"), image.get("height")]
    size = size if all(map(_is_number, size)) and min(size) > 0 else []
    if isinstance(annotation.get(TRACK.field), list):
        yield from _track_flaws(annotation, image, size)
        return
    box = annotation.get("bbox")
    if box is None and not kinds_in(annotation):
        yield "missing field", " has no bbox or other shape"
    # Where other shapes are scored, the field may be empty, or may hold one of those.
    if box is not None and (kind is BOX or _length(box) == BOX.width):
        yield from _box_flaws(box, size)
    if (area := annotation.get("area")) is not None and not (_is_number(area) and area >= 0):
        yield "broken area", f" has {area!r:.60}"
    shape = annotation.get("segmentation")
    if shape is not None and shape != [] and (size or isinstance(shape, Mapping)):
        yield from _mask_flaws(annotation, size, lambda: images)


def _track_flaws(track: Record, video: Record, size: list[Any]) -> Flaws:
    """Check each frame as an annotation of its own, and give each rule's first flaw."""
    frames, video_id = track[TRACK.field], track.get("image_id")
    lengths = [each for each in (video.get("length"), _length(video.get("file_names"))) if each]
    if lengths and len(frames) not in lengths:
        yield "track length", f" has {len(frames)} segmentations for the {lengths[0]} frames of video {video_id!r}"
    areas = track["areas"] if _length(track.get("areas")) == len(frames) else [None] * len(frames)
    first_flaws: dict[str, str] = {}
    for index, (shape, area) in enumerate(zip(frames, areas, strict=True)):
        if is_mask(shape) and (size or isinstance(shape, Mapping)):
            frame = {"image_id": video_id, "segmentation": shape, "area": area, "iscrowd": track.get("iscrowd")}
            for rule, detail in _mask_flaws(frame, size, lambda: {video_id: video}):
                first_flaws.setdefault(rule, f", frame {index + 1} (index {index}) of video {video_id!r}{detail}")
    yield from first_flaws.items()


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, _NUMBERS) and math.isfinite(value)


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list | tuple | np.ndarray) else 0


def _is_box(box: Any) -> TypeGuard[Sequence[float]]:
    return _length(box) == 4 and all(map(_is_number, box))


def _box_flaws(box: Any, size: list[Any]) -> Flaws:
    if not _is_box(box):
        yield "broken box", f" has {box!r:.60}"
    elif min(box[2:]) <= 0:
        yield "empty box", f" has {_rounded(box)}"
    elif size and (min(box[:2]) < -_SLACK or max(box[0] + box[2] - size[0], box[1] + box[3] - size[1]) > _SLACK):
        yield "outside the image", f" has {_rounded(box)} on {size[0]}x{size[1]}"


def _mask_flaws(annotation: Record, size: list[Any], images: Callable[[], Mapping[Any, Record]]) -> Flaws:
    try:
        runs = to_rle(annotation, images)
        rle.crop(runs, (0, 0, 0, 0))  # It refuses runs that do not fill the size, which `area` lets pass.
        pixels, around = int(mask.area(runs)), mask.toBbox(runs).tolist()
    except CONVERSION_ERRORS as error:
        yield "broken mask", f": {message_of(error).removeprefix('rles: ')}"
        return
    shape, area, box = annotation["segmentation"], annotation.get("area"), annotation.get("bbox")
    area = None if annotation.get("iscrowd") in (1, "1") else area  # A crowd counts in no range.
    if isinstance(shape, list) and any(len(part) % 2 for part in shape):
        yield "broken mask", ": a polygon has an odd number of coordinates"
    elif isinstance(shape, list) and any(len(part) < 6 for part in shape):
        yield "broken mask", ": a polygon has fewer than three points"
    if size and list(runs["size"]) != size[::-1]:
        yield "mask size", f" has {runs['size'][1]}x{runs['size'][0]} on {size[0]}x{size[1]}"
    # Drawing an outline gains or loses up to a pixel along it.
    if _is_number(area) and abs(area - pixels) > 0.1 * pixels + _SLACK * (around[2] + around[3] + _SLACK):
        yield "area and mask", f" has the area {area:g} and {pixels} pixels"
    if (
        pixels
        and _is_box(box)
        and any(abs(box[at] - around[at]) > 2 * _SLACK + 0.25 * around[2 + at % 2] for at in range(4))
    ):
        yield "box and mask", f" has {_rounded(box)}, and its mask {_rounded(around)}"


def _rounded(box: Any) -> str:
    return f"[{', '.join(f'{value:.6g}' for value in box)}]"


def objects_by(document: Document, field: str) -> collections.Counter[Any]:
    return collections.Counter(each[field] for each in document.annotations if _is_id(each.get(field)))
