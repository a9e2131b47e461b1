"""The kinds of shape. Reading, checking, converting and drawing ask these, and list no shapes of their own."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._data import fields
from hotcoco._data.fields import RowSelector
from hotcoco._data.table import Record, Table
from hotcoco._kernels.geometry.quads import rectangle_corners
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import InputError, MissingFieldError
from hotcoco._utils.tensors import as_numbers

Floats: TypeAlias = NDArray[np.float64]

# What one unit of each convention's angle is in radians, clockwise on a screen whose y points down.
ANGLE_CONVENTIONS = {"ultralytics": 1.0, "mmrotate": 1.0, "detectron2": -math.pi / 180, "cvat": math.pi / 180}


class ShapeKind:
    """Where annotations hold a kind of shape, and how to scale, bound and outline it.

    The methods take an array with one shape in each row. They suit a shape that is a fixed number of points, so a
    subclass replaces `scaled` and `outline` only if its numbers mean something else.
    """

    name: ClassVar[str]  # The `iou_type` that stands for this kind.
    field: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # Other tools' names for the field.
    width: ClassVar[int] = 0  # The numbers in one shape, or 0 if that varies.
    numbers_per_point: ClassVar[int] = 2
    plural: ClassVar[str]  # What a message calls them.
    form: ClassVar[str]  # What an error says that the field must hold.

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.field, *self.aliases)

    def is_in(self, record: Mapping[str, Any]) -> bool:
        """Say whether an annotation has such a shape, under any of its names."""
        return any(_holds(record, field) for field in self.spellings)

    def read(self, table: Table, wanted: RowSelector) -> NDArray[Any]:
        """Give a shape for each row of the table. Only those of the wanted rows mean anything."""
        return fields.vectors(table, self.field, self.width, wanted, self.form).values

    def scaled(self, shapes: NDArray[Any], factors: Floats) -> NDArray[Any]:
        """Multiply each shape's x and y by its own two factors."""
        points = self._points(shapes).copy()
        points[..., :2] *= factors[:, None]
        return points.reshape(shapes.shape)

    def outline(self, shapes: NDArray[Any]) -> Floats | None:
        """Give the corners of a polygon around each shape, as (N, K, 2). None if the kind is drawn in its own way."""
        return self._points(shapes)

    def bounds(self, shapes: NDArray[Any]) -> Floats:
        """Give the upright box around each shape, as x, y, width and height."""
        outline = self.outline(shapes)
        points = self._points(shapes)[..., :2] if outline is None else outline
        low = points.min(axis=1)
        high = points.max(axis=1)
        return np.hstack([low, high - low])

    def _points(self, shapes: NDArray[Any]) -> Floats:
        return shapes.reshape(len(shapes), shapes.shape[1] // self.numbers_per_point, self.numbers_per_point)


def _holds(record: Mapping[str, Any], field: str) -> bool:
    value = record.get(field)
    return value is not None and not fields.is_empty(value)


class _Box(ShapeKind):
    name = field = "bbox"
    width = 4
    plural = "boxes"
    form = fields.BOX_FORM

    def outline(self, shapes: Floats) -> Floats:
        """Go clockwise from the top left."""
        return box_corners(shapes).reshape(-1, 4, 2)[:, [0, 3, 2, 1]]

    def bounds(self, shapes: Floats) -> Floats:
        return shapes


class _Mask(ShapeKind):
    """Its arrays hold objects: lists of polygons where it is scaled, and RLEs where it is bounded."""

    name = "segm"
    field = "segmentation"
    plural = "masks"
    form = "a segmentation is a list of polygons or an RLE"

    def scaled(self, shapes: NDArray[Any], factors: Floats) -> NDArray[Any]:
        scaled = np.empty(len(shapes), object)
        for row, polygons in enumerate(shapes):
            if polygons is not None:
                scaled[row] = [(np.reshape(polygon, (-1, 2)) * factors[row]).ravel().tolist() for polygon in polygons]
        return scaled

    def outline(self, shapes: NDArray[Any]) -> None:
        return None

    def bounds(self, shapes: NDArray[Any]) -> Floats:
        return mask.toBbox(shapes.tolist()).reshape(-1, 4)


class _Track(ShapeKind):
    """A mask or None for each frame of a video. Its arrays hold lists of those. No format of images can hold one."""

    name = "tracks"
    field = "segmentations"
    plural = "tracks"
    form = "a track is a list with a mask or null for each frame"

    def outline(self, shapes: NDArray[Any]) -> None:
        return None

    def bounds(self, shapes: NDArray[Any]) -> Floats:
        """Give the box around all of each track's masks."""
        boxes = np.zeros((len(shapes), 4))
        for row, frames in enumerate(shapes):
            if shown := [each for each in frames if each is not None]:
                boxes[row] = mask.toBbox(mask.merge(shown))
        return boxes


class _Pose(ShapeKind):
    name = field = "keypoints"
    numbers_per_point = 3
    plural = "keypoints"
    form = fields.KEYPOINTS_FORM

    def outline(self, shapes: Floats) -> None:
        return None


class _OrientedBox(ShapeKind):
    """Four corners. Every other spelling becomes those in `read`, and nowhere else."""

    name = field = "obb"
    aliases = ("poly", "rbox")
    width = 8
    plural = "oriented boxes"
    form = "an oriented box is four corners, [x1, y1, ... x4, y4]"

    def read(self, table: Table, wanted: RowSelector, angle_convention: str | None = None) -> Floats:
        """Take a whole column where there is one, and read the other annotations one by one."""
        column = table.column(self.field)
        if not column.kinds.any():
            column = table.column("poly")
        width = column.values.shape[1:]
        unread = column.is_unparsed()
        if width == (5,) and angle_convention is not None:
            corners = self.turned(column.values, angle_convention)
        elif width == (8,):
            corners = column.values.copy() if unread.any() else column.values
        else:
            corners = np.zeros((len(table), 8))
            unread = np.ones(len(table), bool)
        for row in fields.rows_needing_fallback(unread, wanted):
            corners[row] = self._read_row(table, row, angle_convention)
        return corners

    def turned(self, boxes: Floats, angle_convention: str | None) -> Floats:
        """Find the corners of boxes that are given as centre, width, height and angle."""
        if angle_convention is None:
            raise InputError(
                "five numbers are [cx, cy, width, height, angle], but tools disagree about the angle. Set "
                f"angle_convention (--angle-convention) to one of {', '.join(ANGLE_CONVENTIONS)}, or give four corners"
            )
        return rectangle_corners(np.ascontiguousarray(boxes, np.float64), ANGLE_CONVENTIONS[angle_convention])

    def _read_row(self, table: Table, row: int, angle_convention: str | None) -> Floats:
        record = table.record(row)
        held = [field for field in (*self.spellings, MASK.field, BOX.field) if _holds(record, field)]
        if not held:
            raise MissingFieldError(f"{table.describe(row)} has no {self.field!r}: {self.form}")
        field = held[0]
        try:
            numbers = as_numbers(record[field]).astype(np.float64).ravel()
            if field == BOX.field and len(numbers) == 4:
                numbers = self._with_rotation(numbers, record, angle_convention)
            if field != MASK.field and len(numbers) == 5:
                numbers = self.turned(numbers[None], angle_convention)[0]
        except InputError as error:
            raise InputError(f"{table.describe(row)}, {field}: {error}") from None
        except (TypeError, ValueError):
            numbers = np.empty(0)
        if len(numbers) != self.width:
            raise InputError(f"{table.describe(row)}, {field}: {self.form}, not {reprlib.repr(record[field])}")
        return numbers

    def _with_rotation(self, box: Floats, record: Record, angle_convention: str | None) -> Floats:
        """Join a box and its angle, which CVAT's COCO files keep apart."""
        if angle_convention != "cvat":
            raise InputError(
                f"it has no angle, and there is no {self.field!r}: {self.form}. If the angle is CVAT's "
                'attributes.rotation, set angle_convention="cvat"'
            )
        attributes = record.get("attributes")
        angle = float(attributes.get("rotation", 0)) if isinstance(attributes, Mapping) else 0.0
        centre = box[:2] + box[2:] / 2
        return np.array([*centre, *box[2:], angle])


BOX = _Box()
MASK = _Mask()
POSE = _Pose()
ORIENTED_BOX = _OrientedBox()
TRACK = _Track()

SHAPE_KINDS: dict[str, ShapeKind] = {kind.name: kind for kind in (BOX, MASK, ORIENTED_BOX, POSE)}
"""An image's kinds by their names, from the one that says least of an object to the one that says most."""


def kinds_in(record: Mapping[str, Any]) -> list[ShapeKind]:
    """List the kinds of shape that an annotation has. The last says most."""
    return [kind for kind in SHAPE_KINDS.values() if kind.is_in(record)]
