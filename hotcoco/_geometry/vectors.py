"""The base of the geometries whose shape is a fixed number of values."""

import abc
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._data.arrays import read_rows
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.table import Column, Rows
from hotcoco._kernels.io.columns import Kind

Floats = NDArray[np.float64]


class VectorGeometry(Geometry[Floats]):
    """Shapes as the rows of an array. A subclass gives its `kind`, `area` and `compare`."""

    @abc.abstractmethod
    def area(self, shapes: Floats) -> Floats:
        """Give each shape's area, in square pixels."""

    def fields(self, *, is_truth: bool) -> Sequence[str]:
        return [self.kind.field]

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Floats:
        return self.kind.read(selection.table, selection.rows)

    def columns(self, shapes: Floats, rows: Rows) -> dict[str, Column]:
        return {self.kind.field: Column.of(shapes[rows], Kind.FLOAT)}

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        shapes = image.read(self.batch_key, read_rows, count, self.kind.width)
        return {self.kind.field: shapes, "area": image.read_optional("area", count, lambda: self.area(shapes))}

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        shapes = self.kind.read(selection.table, lambda: np.array(rows, np.int32))
        return self.area(shapes[rows])

    def coordinates(self, shapes: Floats) -> Floats:
        return shapes


def in_cell_order(cells: Cells, gt: Instances, dt: Instances) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Copy both sides' shapes, and the crowd flags, in the order of `cells.gt_rows` and `cells.dt_rows`."""
    assert gt.crowd is not None
    return gt.shapes.take(cells.gt_rows, axis=0), dt.shapes.take(cells.dt_rows, axis=0), gt.crowd[cells.gt_rows]
