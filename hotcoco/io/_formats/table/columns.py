"""The fields of a table's objects: their shapes, scores and flags, and whatever else it says of them."""

import contextlib
from typing import Any

import numpy as np

from hotcoco._data.arrays import BoxFormat, read_boxes
from hotcoco._data.dataset import ReadOptions, Role
from hotcoco._data.fields import is_empty
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, SHAPE_KINDS
from hotcoco._data.table import Column
from hotcoco._utils.errors import InputError
from hotcoco.io._formats import building
from hotcoco.io._sources.tables.headings import KNOWN, box_columns, plain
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


def read(sheet: Sheet, role: Role, options: ReadOptions, *, has_sizes: bool) -> dict[str, Column]:
    used = set(required_shape_keys(sheet))
    fields = _boxes(sheet, role, options)
    for kind in SHAPE_KINDS.values():
        keys = [key for key in map(plain, kind.spellings) if key in sheet]
        if keys and kind is not BOX:
            values = [None if is_empty(value) else value for value in sheet.objects(keys[0])]
            fields |= building.columns_of([{kind.field: value} for value in values])
    has_own_area = ORIENTED_BOX.field in fields or (MASK.field in fields and has_sizes and role is Role.TRUTH)
    if has_own_area:
        fields.pop("area", None)

    if role is Role.PREDICTIONS:
        fields["score"] = building.floats(sheet.numbers(str(sheet.find("score"))))
    else:
        fields |= _own_fields(sheet, options)
    if options.keeps_everything:
        used |= {*map(plain, fields), "area", *_ANGLES * (ORIENTED_BOX.field in fields), *_QUADRILATERALS[0]}
        for key, heading in sheet.headings.items():
            if key and key not in used and key not in KNOWN and not key.startswith("unnamed"):
                fields |= building.columns_of([{str(heading): value} for value in _other_values(sheet, key)])
    return fields


def _boxes(sheet: Sheet, role: Role, options: ReadOptions) -> dict[str, Column]:
    """A column `bbox` is COCO's, and a column `box` is as a model's arrays are, unless the user says otherwise."""
    key = sheet.find("box")
    stated = _stated_format(role, options)
    if key is None:
        return _from_columns(sheet, stated)
    if (struct := sheet.struct(key)) is not None:
        if box_columns(struct.headings) is None:
            raise struct.lacks(f"box in the fields of {sheet.headings[key]!r}")
        return _from_columns(struct, stated)
    if len(sheet) and np.size(sheet.take(np.zeros(1, np.intp)).vectors(key)) == 5:
        return {ORIENTED_BOX.field: building.floats(sheet.vectors(key, 5))}
    box_format = stated or ("xywh" if key.startswith("bbox") else "xyxy")
    return building.box_columns(read_boxes(sheet.vectors(key, 4), len(sheet), box_format))


def _stated_format(role: Role, options: ReadOptions) -> BoxFormat | None:
    """The `box_format` of a model's arrays says nothing of a table of ground truth beside them."""
    if role is Role.TRUTH and options.target_box_format is None and options.role is Role.TRUTH:
        return None
    return options.stated_box_format(role is Role.TRUTH)


def _from_columns(sheet: Sheet, stated: BoxFormat | None) -> dict[str, Column]:
    def numbers(keys: Any) -> Any:
        return np.stack(list(map(sheet.numbers, keys)), axis=1)

    for keys in _QUADRILATERALS:
        if all(key in sheet for key in keys):
            corners = numbers(keys)
            return {"bbox": building.floats(ORIENTED_BOX.bounds(corners)), ORIENTED_BOX.field: building.floats(corners)}
    if (box := box_columns(sheet.headings)) is None:
        return {}
    # Only a bare x and y leave open which point of the box they are.
    box_format = stated if stated and box.keys[0] == "x" and box.box_format == "xywh" else box.box_format
    for key in filter(sheet.__contains__, _ANGLES):
        if (angles := sheet.numbers(key, empty=0)).any() and box_format == "cxcywh":
            return {ORIENTED_BOX.field: building.floats(np.column_stack([numbers(box.keys), angles]))}
    return building.box_columns(read_boxes(numbers(box.keys), len(sheet), box_format))


def _own_fields(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Read what only ground truth has. An empty flag is not set."""
    fields = {}
    if "area" in sheet:
        areas = sheet.numbers("area", empty=-1)
        fields["area"] = building.floats(areas)._replace(kinds=building.floats(areas).kinds * ~sheet.is_missing("area"))
    for field in dict.fromkeys([*_FLAGS, *options.annotation_fields]):
        if plain(field) in sheet:
            try:
                fields[field] = building.flags(sheet.numbers(plain(field), empty=0))
            except InputError:
                if field in options.annotation_fields:  # Any other may be a word, such as "partly".
                    raise
    if "id" in sheet and (sheet.is_text or sheet.cells("id").dtype.kind in "iuO"):
        with contextlib.suppress(InputError):
            ids = building.flags(sheet.numbers("id"))
            if ids.is_distinct() and (ids.values % 1 == 0).all() and (abs(ids.values) < 2**53).all():
                fields["id"] = ids
    return fields


def _other_values(sheet: Sheet, key: str) -> list[Any]:
    """Read a column that no evaluation needs, so that a conversion can keep it."""
    words = sheet.words(key)
    if all(
        word in (None, "") or word.startswith(("[", "{")) for word in words if word is None or isinstance(word, str)
    ):
        with contextlib.suppress(InputError):
            words = sheet.objects(key)
    elif sheet.is_text and not any(word[:1] == "0" and word[1:2].isdigit() for word in words):
        with contextlib.suppress(InputError):
            numbers = sheet.numbers(key, empty=0).tolist()
            words = [
                word and (int(value) if value % 1 == 0 else value) for word, value in zip(words, numbers, strict=True)
            ]
    return [word if isinstance(word, _PLAIN_VALUES) and word != "" else None for word in words]
