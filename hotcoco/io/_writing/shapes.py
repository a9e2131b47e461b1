"""The shapes of the annotations that are written, in one spelling each."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hotcoco import mask, rle
from hotcoco._data.annotations import to_rle
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE, SHAPE_KINDS, Floats, ShapeKind
from hotcoco._data.table import Record, Table, rows_where
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, with_context

_ROUNDING = 0.02  # Pixels. COCO's own boxes and polygons have two decimals.


class Shapes:
    """Gives each row's shapes, and names the annotation whose shape cannot be read."""

    def __init__(
        self, table: Table, records: Sequence[Record], images: Mapping[Any, Record], angle_convention: str | None
    ) -> None:
        self._table = table
        self._records = records
        self._images = images
        self._angle_convention = angle_convention
        self._polygons: dict[int, list[Floats]] = {}
        self._distances: dict[tuple[int, ShapeKind], float] = {}
        fields = set[str]().union(*records)
        possible = [kind for kind in SHAPE_KINDS.values() if not fields.isdisjoint(kind.spellings)]
        self.kinds = [_kinds_in(record, possible) for record in records]  # Each row's, of which the last says most.

    @functools.cached_property
    def boxes(self) -> Floats:
        """Each row's box as x, y, width and height: the one that it states, or else the one around its shape."""
        is_stated = np.array([BOX in kinds for kinds in self.kinds], bool)
        boxes = BOX.read(self._table, lambda: rows_where(is_stated)).copy()
        for row in np.flatnonzero(~is_stated).tolist():
            if not self.kinds[row]:
                raise self._table.missing(row, BOX.field)
            boxes[row] = self.extent(row, self.kinds[row][-1])
        if not (is_finite := np.isfinite(boxes).all(axis=1)).all():
            raise InputError(f"{self._table.describe(int(is_finite.argmin()))} has a box that is not finite")
        return boxes

    @property
    def corners(self) -> Floats:
        return np.hstack([self.boxes[:, :2], self.boxes[:, :2] + self.boxes[:, 2:]])

    def extent(self, row: int, kind: ShapeKind) -> Floats:
        """Give the upright box around one of a row's shapes."""
        if kind is MASK and (runs := self.rle(row)) is not None:
            return mask.toBbox(runs)
        if kind is MASK:
            points = np.concatenate(self.polygons(row) or [np.zeros((1, 2))])
        elif kind is POSE:
            pose = self.pose(row)
            is_shown = pose[:, 2] > 0
            points = pose[is_shown, :2] if is_shown.any() and "score" not in self._records[row] else pose[:, :2]
        elif kind is ORIENTED_BOX:
            points = self.quadrilateral(row)
        else:
            only = np.array([row], np.int32)
            return kind.bounds(kind.read(self._table.take(only), lambda: only * 0)).ravel()
        xs, ys = points.T.tolist()  # For so few, NumPy's reductions cost more than they save.
        left, top = min(xs), min(ys)
        return np.array([left, top, max(xs) - left, max(ys) - top])

    def distance_from_box(self, row: int, kind: ShapeKind) -> float:
        """Say by how many pixels the box that a row states differs from the one around its shape."""
        if (row, kind) not in self._distances:
            has_both = BOX in self.kinds[row] and len(self.kinds[row]) > 1
            if not has_both or _is_turned_by_attribute(self._records[row]):
                return 0.0
            self._distances[row, kind] = float(np.abs(self.extent(row, kind) - self.boxes[row]).max())
        return self._distances[row, kind]

    def has_other_box(self, row: int, kind: ShapeKind) -> bool:
        return self.distance_from_box(row, kind) > _ROUNDING

    def rle(self, row: int) -> mask.RLE | None:
        """Give a row's mask, if it is an RLE."""
        if not hasattr(self._records[row].get(MASK.field), "keys"):
            return None
        with self._naming(row, MASK):
            return to_rle(self._records[row], lambda: self._images)

    def polygons(self, row: int) -> list[Floats]:
        """Give a row's mask as arrays of points. An RLE is traced."""
        if row not in self._polygons:
            self._polygons[row] = self._read_polygons(row) if MASK in self.kinds[row] else []
        return self._polygons[row]

    def _read_polygons(self, row: int) -> list[Floats]:
        runs = self.rle(row)
        with self._naming(row, MASK):
            parts = self._records[row][MASK.field] if runs is None else rle.to_polygons(runs)
            if not all(map(np.iterable, parts)):
                raise ValueError("it is one flat list of numbers, and must be a list of polygons, [[x1, y1, ...]]")
            polygons = [_points(part, 2) for part in parts]
        return [polygon for polygon in polygons if len(polygon) >= 3]

    def pose(self, row: int) -> Floats:
        """Give x, y and the visibility of each keypoint that a row has."""
        with self._naming(row, POSE):
            return _points(self._records[row][POSE.field] if POSE in self.kinds[row] else (), 3)

    def quadrilateral(self, row: int) -> Floats:
        """Give four points: a row's oriented box, or else its polygon if that has four, or else its box."""
        if _is_turned_by_attribute(self._records[row]):
            box = self.boxes[row]
            centred = [*(box[:2] + box[2:] / 2), *box[2:], self._records[row]["attributes"]["rotation"]]
            return ORIENTED_BOX.turned(np.array([centred]), "cvat").reshape(4, 2)
        if ORIENTED_BOX in self.kinds[row]:
            corners = self._oriented_boxes[row]
            with self._naming(row, ORIENTED_BOX):
                return _points(corners, 2)
        if self.mask_is_quadrilateral(row):
            return self.polygons(row)[0]
        return np.asarray(self._box_outlines[row])

    def mask_is_quadrilateral(self, row: int) -> bool:
        """Say whether a row's mask and its oriented box, if it has one, are the same four points."""
        if self.rle(row) is not None or [len(polygon) for polygon in self.polygons(row)] != [4]:
            return False
        return ORIENTED_BOX not in self.kinds[row] or np.array_equal(self.polygons(row)[0], self.quadrilateral(row))

    @functools.cached_property
    def _box_outlines(self) -> Floats:
        return BOX.outline(self.boxes)

    @functools.cached_property
    def _oriented_boxes(self) -> Floats:
        is_stated = [
            ORIENTED_BOX in kinds and not _is_turned_by_attribute(record)
            for kinds, record in zip(self.kinds, self._records, strict=True)
        ]
        return ORIENTED_BOX.read(self._table, lambda: rows_where(np.array(is_stated)), self._angle_convention)

    @contextlib.contextmanager
    def _naming(self, row: int, kind: ShapeKind) -> Iterator[None]:
        try:
            yield
        except CONVERSION_ERRORS as error:
            raise with_context(error, f"{self._table.describe(row)}, {kind.field}") from None


def _kinds_in(record: Record, possible: list[ShapeKind]) -> list[ShapeKind]:
    kinds = [kind for kind in possible if kind.is_in(record)]
    if BOX in kinds and np.size(record[BOX.field]) == 5:  # detectron2 keeps the angle in the box.
        return [*kinds[1:], ORIENTED_BOX]
    return [*kinds, ORIENTED_BOX] if _is_turned_by_attribute(record) else kinds


def _is_turned_by_attribute(record: Record) -> bool:
    """CVAT's exports as COCO and as VOC give the box as if it were upright, and its angle as an attribute."""
    attributes = record.get("attributes")
    if not isinstance(attributes, Mapping) or not isinstance(attributes.get("rotation"), int | float):
        return False
    return attributes["rotation"] != 0 and BOX.is_in(record) and not ORIENTED_BOX.is_in(record)


def _points(values: Any, size: int) -> Floats:
    points = np.array(values, np.float64)
    if points.size % size or not np.isfinite(points).all():
        raise ValueError(f"expected {size} finite numbers for each point")
    return points.reshape(-1, size)
