"""Counting what a format leaves out, from what its `Holds` says. A writer notes only what it changes."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from hotcoco import mask
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, SHAPE_KINDS
from hotcoco._data.table import Record
from hotcoco.io._format import Holds
from hotcoco.io._formats import building
from hotcoco.io._writing.export import Export

# Every format has these in its own way, or they follow from the rest. Only COCO keeps ids.
_OF_EVERY_OBJECT = ("id", "image_id", "category_id", "area", "num_keypoints", "file_name", "category_name")
_WORDS = {"iscrowd": "crowd flags", "difficult": "difficult flags", "is_group_of": "group flags"}


def count_losses(export: Export) -> None:
    holds = export.holds
    if holds is None:
        return
    _count_shapes(export)
    is_results = export.dataset.has_scores
    _count_fields(export, holds.result_fields if is_results else holds.fields)
    if not is_results:  # The images and classes of predictions are their ground truth's business.
        _count_areas(export, holds)
        _count_images(export, holds)
        _count_classes(export, holds)
        if export.dataset.origin.format != export.request.format:
            lost = _lost([export.header], holds.header)
            export.note(f"the dataset's {_listed(lost)} are left out", len(lost))


def _count_shapes(export: Export) -> None:
    holds_quadrilaterals = MASK in export.kinds or ORIENTED_BOX in export.kinds
    for row, kinds in enumerate(export.shapes.kinds):
        for kind in kinds:
            if kind in export.kinds:
                continue
            may_be_held = holds_quadrilaterals and kind in (MASK, ORIENTED_BOX)
            if not (may_be_held and export.shapes.mask_is_quadrilateral(row)):
                export.note(f"{kind.plural} are left out")


def _count_fields(export: Export, held: Collection[str] | None) -> None:
    if held is None:
        return
    shapes = [field for kind in SHAPE_KINDS.values() for field in kind.spellings]
    score = ["score"] if export.dataset.has_scores else []
    records: Iterable[Record] = export.records
    if ORIENTED_BOX in export.kinds:
        records = map(_without_rotation, records)
    for field, count in _lost(records, [*held, *_OF_EVERY_OBJECT, *shapes, *score]).items():
        export.note(f"{_WORDS.get(field, f'{field!r} fields')} are left out", count)


def _without_rotation(record: Record) -> Record:
    attributes = record.get("attributes")
    return record | {"attributes": {**attributes, "rotation": 0}} if isinstance(attributes, Mapping) else record


def _count_areas(export: Export, holds: Holds) -> None:
    """An area that follows from one of the object's shapes is lost only with that shape, which is counted."""
    if holds.fields is None or export.dataset.origin.format == export.request.format:
        return
    polygon_areas = _polygon_areas(export)
    for row, record in enumerate(export.records):
        area = record.get("area")
        if not isinstance(area, int | float):
            continue
        own_areas = itertools.chain([polygon_areas[row]], _other_areas(export, row))
        if not any(math.isclose(area, own, rel_tol=0.01) for own in own_areas):
            export.note("stated areas are left out")


def _polygon_areas(export: Export) -> list[float]:
    """Give the area of each row's polygons, where it has some and masks are written, and otherwise NaN."""
    shapes, count = export.shapes, len(export.records)
    rows = [row for row in range(count) if shapes.rle(row) is None] if MASK in export.kinds else []
    owners = [row for row in rows for _ in shapes.polygons(row)]
    polygons = [polygon for row in rows for polygon in shapes.polygons(row)]
    areas = np.full(count, np.nan)
    if polygons:
        areas[owners] = 0
        np.add.at(areas, owners, building.polygon_areas(np.concatenate(polygons), np.array(list(map(len, polygons)))))
    return list(areas.tolist())


def _other_areas(export: Export, row: int) -> Iterable[float]:
    shapes = export.shapes
    if BOX in shapes.kinds[row]:
        yield shapes.boxes[row, 2] * shapes.boxes[row, 3]
    if MASK in shapes.kinds[row] and MASK not in export.kinds:
        yield export.records[row]["area"]
    if (runs := shapes.rle(row)) is not None:
        yield float(mask.area(runs))
    if ORIENTED_BOX in shapes.kinds[row] and ORIENTED_BOX not in export.kinds:
        yield export.records[row]["area"]
    elif ORIENTED_BOX in shapes.kinds[row]:
        yield building.polygon_areas(shapes.quadrilateral(row), np.array([4])).sum()


def _count_images(export: Export, holds: Holds) -> None:
    lost = _lost(export.images.values(), ["id", "file_name", *holds.image_fields])
    export.note("image sizes are left out", max(lost.pop("width", 0), lost.pop("height", 0)))
    export.note(f"the images' {_listed(lost)} are left out", max(lost.values(), default=0))


def _count_classes(export: Export, holds: Holds) -> None:
    lost = _lost(export.dataset.categories.values(), ["id", "name", *holds.class_fields])
    export.note(f"the classes' {_listed(lost)} are left out", max(lost.values(), default=0))
    if not holds.lists_classes:
        export.note("classes without objects are left out", len(export.names.keys() - export.used_classes))
    if not holds.numbers_classes:  # A reader then takes them in the order of the alphabet.
        numbers, _ = export.numbered_names()
        by_name = sorted(export.used_classes, key=export.names.__getitem__)
        moved = sum(numbers[each] != number for number, each in enumerate(by_name))
        export.note("classes lose their numbers, and keep their names", moved)


def _lost(records: Iterable[Mapping[str, Any]], held: Collection[str]) -> Counter[str]:
    """Count the records in which each of the other fields says something."""
    held = frozenset(held)
    return Counter(
        field for record in records for field, value in record.items() if field not in held and _says_something(value)
    )


def _says_something(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_says_something, value.values()))
    if isinstance(value, list | tuple):
        return any(_says_something(each) if isinstance(each, Mapping) else True for each in value)
    return bool(np.size(value) if np.ndim(value) else value)


def _listed(fields: Iterable[str]) -> str:
    return f"{', '.join(map(repr, fields))} fields"
