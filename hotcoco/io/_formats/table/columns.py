"""The fields of a table's objects: their shapes, scores and flags, and whatever else it says of them."""

import contextlib
import re
from typing import Any

import numpy as np

from hotcoco._data.arrays import BoxFormat, read_boxes
from hotcoco._data.dataset import ReadOptions, Role
from hotcoco._data.fields import is_empty
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE, SHAPE_KINDS
from hotcoco._data.table import Column
from hotcoco._utils.errors import InputError
from hotcoco.io._formats import building
from hotcoco.io._sources.lines import as_number
from hotcoco.io._sources.tables.headings import OF_OBJECTS, box_columns, plain
from hotcoco.io._sources.tables.sheet import Sheet

_FLAGS = ("iscrowd", "difficult", "ignore", "is_group_of", "occluded", "truncated", "num_keypoints")
_QUADRILATERALS = [[f"{axis}{first + corner}" for corner in range(4) for axis in "xy"] for first in (1, 0)]
_ANGLES = ("angle", "rotation", "theta")
_PLAIN_VALUES = (str, int, float, list, dict)


def shape_keys(sheet: Sheet) -> list[str]:
    """List the columns that hold a shape, or a part of one."""
    box = box_columns(sheet.headings)
    whole = [sheet.find("box"), *(plain(field) for kind in SHAPE_KINDS.values() for field in kind.spellings)]
    return [*(box.keys if box else ()), *(key for key in whole if key is not None and key in sheet)]


def required_shape_keys(sheet: Sheet) -> list[str]:
    if not (keys := shape_keys(sheet)):
        raise sheet.lacks(
            "boxes: give it a column 'bbox', or 'xmin', 'ymin', 'xmax' and 'ymax', or 'x', 'y', 'width' and 'height'"
        )
    return keys


def read(
    sheet: Sheet, role: Role, options: ReadOptions, box_format: BoxFormat, *, has_sizes: bool
) -> dict[str, Column]:
    used = set(required_shape_keys(sheet))
    fields = _boxes(sheet, box_format)
    if not options.has_iou_type and ORIENTED_BOX.field not in fields:
        _refuse_angles(sheet)
    for kind in SHAPE_KINDS.values():
        keys = [key for key in map(plain, kind.spellings) if key in sheet]
        if keys and kind is not BOX:
            values = [None if is_empty(value) else value for value in sheet.objects(keys[0])]
            fields |= building.columns_of([{kind.field: value} for value in values])
    has_own_area = ORIENTED_BOX.field in fields or (MASK.field in fields and has_sizes and role is Role.TRUTH)
    is_pose = POSE.field in fields and role is Role.TRUTH and options.geometry.name == POSE.name
    if has_own_area or is_pose:  # OKS needs the body's area, which the box does not give.
        fields.pop("area", None)

    if role is Role.PREDICTIONS:
        fields["score"] = building.floats(sheet.numbers(str(sheet.find("score"))))
    else:
        fields |= _own_fields(sheet, options)
    if options.keeps_everything:
        corners = [key for keys in _QUADRILATERALS for key in keys]
        angles = _ANGLES if ORIENTED_BOX.field in fields else ()
        fields |= _other_fields(sheet, {*OF_OBJECTS, *used, *map(plain, fields), "id", "area", *corners, *angles})
    return fields


def box_format_of(sheet: Sheet, role: Role, options: ReadOptions) -> BoxFormat:
    """A column `bbox` is COCO's, and a column `box` is as a model's arrays are, unless the user says otherwise."""
    key = sheet.find("box")
    is_beside_arrays = options.predictions_are_arrays and key not in ("box", "boxes")
    stated = options.target_box_format if is_beside_arrays else options.stated_box_format(role is Role.TRUTH)
    named = sheet if key is None else sheet.struct(key)
    if named is None or (box := box_columns(named.headings)) is None:
        return stated or ("xywh" if str(key).startswith("bbox") else "xyxy")
    # Only a bare x and y leave open which point of the box they are.
    return stated if stated and box.keys[0] == "x" and box.box_format == "xywh" else box.box_format


def _boxes(sheet: Sheet, box_format: BoxFormat) -> dict[str, Column]:
    key = sheet.find("box")
    if key is None:
        return _from_columns(sheet, box_format)
    if (struct := sheet.struct(key)) is not None:
        if box_columns(struct.headings) is None:
            raise struct.lacks(f"box in the fields of {sheet.headings[key]!r}")
        return _from_columns(struct, box_format)
    if len(sheet) and np.size(sheet.take(np.zeros(1, np.intp)).vectors(key)) == 5:
        return {ORIENTED_BOX.field: building.floats(sheet.vectors(key, 5))}
    return building.box_columns(read_boxes(sheet.vectors(key, 4), len(sheet), box_format))


def _from_columns(sheet: Sheet, box_format: BoxFormat) -> dict[str, Column]:
    def numbers(keys: Any) -> Any:
        return np.stack(list(map(sheet.numbers, keys)), axis=1)

    for keys in _QUADRILATERALS:
        if all(key in sheet for key in keys):
            corners = numbers(keys)
            return {"bbox": building.floats(ORIENTED_BOX.bounds(corners)), ORIENTED_BOX.field: building.floats(corners)}
    if (box := box_columns(sheet.headings)) is None:
        return {}
    for key in filter(sheet.__contains__, _ANGLES):
        if (angles := sheet.numbers(key, empty=0)).any() and box_format == "cxcywh":
            return {ORIENTED_BOX.field: building.floats(np.column_stack([numbers(box.keys), angles]))}
    return building.box_columns(read_boxes(numbers(box.keys), len(sheet), box_format))


def _refuse_angles(sheet: Sheet) -> None:
    """Only a box that is given by its centre says which point it turns about."""
    for key in filter(sheet.__contains__, _ANGLES):
        if any(as_number(str(cell)) % 360 > 0 for cell in sheet.cells(key)):
            raise InputError(
                f"{sheet.name} has a column {sheet.headings[key]!r}. If it turns the boxes, give them as cx, cy, w and "
                'h. To score them upright, use iou_type="bbox" (--iou-type bbox)'
            )


def _own_fields(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Read what only ground truth has. An empty flag is not set."""
    fields = {}
    if "area" in sheet:
        areas = building.floats(sheet.numbers("area", empty=0))
        fields["area"] = areas._replace(kinds=areas.kinds * ~sheet.is_missing("area"))
    for field in dict.fromkeys([*_FLAGS, *options.annotation_fields]):
        if plain(field) in sheet:
            try:
                fields[field] = building.flags(sheet.numbers(plain(field), empty=0))
            except InputError:
                if field in options.annotation_fields:  # Any other may be a word, such as "partly".
                    raise
    if "id" in sheet and (sheet.is_text or sheet.cells("id").dtype.kind != "f"):
        with contextlib.suppress(InputError):  # Ids that are not distinct whole numbers are not the objects' own.
            ids = building.flags(sheet.numbers("id"))
            if ids.is_distinct() and (ids.values % 1 == 0).all() and (abs(ids.values) < 2**53).all():
                fields["id"] = ids
    return fields


def _other_fields(sheet: Sheet, known: set[str]) -> dict[str, Column]:
    """Read the columns that no evaluation needs, so that a conversion can keep them."""
    fields: dict[str, Column] = {}
    for key, heading in sheet.headings.items():
        is_index = not key or key.startswith("unnamed")  # pandas saves one.
        if not is_index and key not in known:
            values = [value if isinstance(value, _PLAIN_VALUES) else None for value in _values(sheet, key)]
            fields |= building.columns_of([{str(heading): value} for value in values])
    return fields


def _values(sheet: Sheet, key: str) -> list[Any]:
    """Read JSON as what it spells, and a CSV's digits as numbers, unless they begin with 0."""
    words = [None if isinstance(word, str) and not word else word for word in sheet.words(key)]
    texts = [word for word in words if isinstance(word, str)]
    with contextlib.suppress(InputError):
        if all(text.startswith(("[", "{")) for text in texts):
            return sheet.objects(key)
        if sheet.is_text and not any(re.match(r"0\d", text) for text in texts):
            numbers = [int(number) if number % 1 == 0 else number for number in sheet.numbers(key, empty=0).tolist()]
            return [None if word is None else number for word, number in zip(words, numbers, strict=True)]
    return words
