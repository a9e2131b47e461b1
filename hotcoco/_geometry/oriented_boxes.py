"""Oriented boxes and other quadrilaterals, as four corners: `[x1, y1, ... x4, y4]`."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.options import Option
from hotcoco._core.selection import Selection
from hotcoco._data import fields
from hotcoco._data.arrays import as_numbers, read_rows
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.table import Record, Rows, Table
from hotcoco._geometry.vectors import Floats, VectorGeometry, in_cell_order
from hotcoco._kernels.geometry.quads import quad_similarities, rectangle_corners
from hotcoco._utils.errors import InputError, MissingFieldError

# What one unit of each convention's angle is in radians, clockwise on a screen whose y points down.
_RADIANS = {"ultralytics": 1.0, "mmrotate": 1.0, "detectron2": -math.pi / 180, "cvat": math.pi / 180}
_FIELDS = ("obb", "poly", "rbox", "segmentation", "bbox")  # The first that an annotation has holds its shape.
_FORM = "an oriented box is four corners, [x1, y1, ... x4, y4]"
_NEEDS_CONVENTION = (
    "five numbers are [cx, cy, width, height, angle], but tools disagree about the angle. "
    f"Set angle_convention (--angle-convention) to one of {', '.join(_RADIANS)}, or give four corners"
)


def _checked_convention(name: Any) -> str:
    if not isinstance(name, str) or name not in _RADIANS:
        raise InputError(f"angle_convention must be one of {', '.join(_RADIANS)}, not {name!r}")
    return name


class OrientedBoxes(VectorGeometry):
    name, batch_key = "obb", "boxes"
    field, width, form = "obb", 8, _FORM
    options: ClassVar[Mapping[str, Option]] = {
        "angle_convention": Option(
            _checked_convention,
            f"how to read the angle of a five-number box: {', '.join(_RADIANS)}",
            "NAME",
            str,
            is_list=False,
        )
    }
    pairs_per_millisecond = 20_000

    def __init__(self, angle_convention: str | None = None) -> None:
        self.angle_convention = angle_convention

    def area(self, shapes: Floats) -> Floats:
        diagonals = shapes[:, 4:] - shapes[:, :4]
        return abs(diagonals[:, 0] * diagonals[:, 3] - diagonals[:, 1] * diagonals[:, 2]) / 2

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Floats:
        return self._corners(selection.table, selection.rows)

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        at = np.array(rows, np.int32)
        with np.errstate(all="ignore"):
            return self.area(self._corners(selection.table, lambda: at))[at]

    def plain(self, shapes: Floats, rows: Rows) -> Floats:
        return shapes[rows].reshape(-1, 4, 2)

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        corners = image.read("boxes", self._from_array, count)
        return {"obb": corners, "area": image.read_optional("area", count, lambda: self.area(corners))}

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        return quad_similarities(cells, *in_cell_order(cells, gt, dt))

    def _from_array(self, value: Any, count: int) -> Floats:
        given = as_numbers(value)
        if given.size and given.shape[1:] == (5,):
            return self._turned(read_rows(given, count, 5))
        if given.size and given.shape[1:] not in ((4, 2), (8,)):
            raise ValueError(f"oriented boxes have shape (N, 4, 2) or (N, 8), not {given.shape}")
        return read_rows(given.reshape(-1, 8), count, 8)

    def _turned(self, boxes: Floats) -> Floats:
        """Find the corners of five-number boxes."""
        if self.angle_convention is None:
            raise InputError(_NEEDS_CONVENTION)
        return rectangle_corners(np.ascontiguousarray(boxes), _RADIANS[self.angle_convention])

    def _corners(self, table: Table, wanted: RowSelector) -> Floats:
        """Take a whole column where there is one, and read the other annotations one by one."""
        column = table.column("obb")
        if not column.kinds.any():
            column = table.column("poly")
        width, unread = column.values.shape[1:], column.is_unparsed()
        if width == (5,) and self.angle_convention is not None:
            corners = self._turned(column.values)
        elif width == (8,):
            corners = column.values.copy() if unread.any() else column.values
        else:
            corners, unread = np.zeros((len(table), 8)), np.ones(len(table), bool)
        for row in fields.rows_needing_fallback(unread, wanted):
            corners[row] = self._corners_of_row(table, row)
        return corners

    def _corners_of_row(self, table: Table, row: int) -> Floats:
        record = table.record(row)
        field = next(
            (each for each in _FIELDS if record.get(each) is not None and not fields.is_empty(record[each])), ""
        )
        if not field:
            raise MissingFieldError(f"{table.describe(row)} has no 'obb': {_FORM}")
        try:
            numbers = as_numbers(record[field]).astype(np.float64).ravel()
            if field == "bbox" and len(numbers) == 4:
                numbers = self._with_rotation(numbers, record)
            if len(numbers) == 5 and field != "segmentation":
                numbers = self._turned(numbers[None])[0]
        except InputError as error:
            raise InputError(f"{table.describe(row)}, {field}: {error}") from None
        except (TypeError, ValueError):
            numbers = np.empty(0)
        if len(numbers) != 8:
            raise InputError(f"{table.describe(row)}, {field}: {_FORM}, not {reprlib.repr(record[field])}")
        return numbers

    def _with_rotation(self, box: Floats, record: Record) -> Floats:
        """Join a box and its angle, which CVAT's COCO files keep apart."""
        if self.angle_convention != "cvat":
            raise InputError(
                f"it has no angle, and there is no 'obb': {_FORM}. If the angle is CVAT's attributes.rotation, set "
                'angle_convention="cvat"'
            )
        attributes = record.get("attributes")
        angle = float(attributes.get("rotation", 0)) if isinstance(attributes, Mapping) else 0.0
        return np.array([*(box[:2] + box[2:] / 2), *box[2:], angle])
